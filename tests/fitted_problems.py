"""Seeded random statsmodels fits, and their cross-validation by a plain loop in statsmodels."""

import contextlib
import copy
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from scipy.optimize import minimize_scalar

from cvglm import cv_glm

HAS_FORMULAIC = hasattr(statsmodels.formula, "options")
FOLDS = 4
LINKS = sm.families.links

FIXED_TERMS = [
    "a",
    "b",
    "g",
    "flag",
    "code",
    "a:b",
    "a * g",
    "g:b",
    "g / b",
    "flag:g",
    "(a + b + flag)**2",
    "C(k)",
    "C(k, Sum)",
    "C(g, Treatment('b'))",
    "C(k, Poly)",
    "ordered",
    "np.log(w)",
    "I(b**power)",
    "I((a > 0) + (b > 0))",
    "I((a > 0) * (k > 0))",
    "I(k ^ 1)",
    "I(k // 2)",
    "np.where(a > 0, 'high', 'low')",
    "np.exp(single)",
    "shrink(b)",
    "Q('odd name')",
    "g.isin(['b'])",
]
LEARNED_TERMS = [
    "center(b)",
    "standardize(a)",
    "np.exp(scale(b))",
    "center(b):flag",
    "bs(a, df=4, lower_bound=-9, upper_bound=9)",
    "bs(single, df=4, lower_bound=-1, upper_bound=1)",
    "cr(b, df=3, constraints='center')",
]
# The model, its responses, and a new family for it.
KINDS = [
    (smf.ols, ["y", "np.log(y)", "I(y**power)"], None),
    (smf.wls, ["y"], None),
    (smf.logit, ["event", "share"], None),
    (smf.probit, ["event"], None),
    (smf.poisson, ["count"], None),
    (smf.negativebinomial, ["count"], None),
    (smf.glm, ["y"], sm.families.Gaussian),
    (smf.glm, ["y"], lambda: sm.families.Gamma(LINKS.Log())),
    (smf.glm, ["count"], sm.families.Poisson),
    (smf.glm, ["count"], lambda: sm.families.NegativeBinomial(alpha=0.4)),
    (smf.glm, ["count"], lambda: sm.families.Tweedie(var_power=1.4)),
    (smf.glm, ["event", "answer", "I(event > 0)", "C(event)"], sm.families.Binomial),
    (smf.glm, ["event + other", "event + I(1 - event)"], sm.families.Binomial),
    (smf.glm, ["answer", "share"], lambda: sm.families.Binomial(LINKS.CLogLog())),
]


@contextlib.contextmanager
def engine(name):
    """Make statsmodels read formulas with ``"patsy"`` or ``"formulaic"``."""
    if name == "patsy":
        yield
        return
    statsmodels.formula.options.formula_engine = name
    try:
        yield
    finally:
        statsmodels.formula.options.formula_engine = "patsy"


def shrink(x):
    return x / (1 + abs(x))


def simulate(rng, n=160):
    a, b = rng.normal(size=n), rng.uniform(-1, 1, n)
    mean, event = np.exp(1 + 0.3 * np.tanh(a) - 0.3 * b), rng.random(n) < 0.5 + 0.15 * b
    columns = {
        "a": a,
        "b": b,
        "single": rng.uniform(-1, 1, n).astype(np.float32),
        "odd name": rng.normal(size=n),
        "g": rng.choice(["b", "C", "_d"], n),  # R and Python sort these differently
        "code": rng.choice(["10", "9"], n),
        "ordered": pd.Categorical(rng.choice(["lo", "hi"], n), ["lo", "never", "hi"], ordered=True),
        "k": rng.integers(0, 3, n),
        "flag": rng.random(n) < 0.5,
        "w": rng.integers(1, 4, n) * 1.0,
        "o": rng.uniform(0, 0.3, n),
        "y": mean * rng.gamma(8, 1 / 8, n),
        "count": rng.poisson(mean * rng.gamma(1.5, 1 / 1.5, n)) * 1.0,
        "event": event * 1.0,
        "other": rng.integers(1, 3, n) * 1.0,
        "share": rng.beta(2, 2, n),
        "answer": np.where(event, "no", "Yes"),
        "fold": np.arange(n) % FOLDS,
    }
    return pd.DataFrame(columns).astype({"g": object, "code": object, "answer": object})


@dataclass
class Case:
    description: str
    data: Any  # what is passed to cv_glm
    folds: Any
    fitted: Any
    expected: pd.Series  # held-out predictions, by each row's position in the simulated data
    order: np.ndarray  # those positions, for the rows of the result

    def cross_validate(self):
        power = 3  # noqa: F841 (the formula must not take this for the one that it was fitted with)
        return cv_glm(self.data, self.fitted, folds=self.folds)


def random_case(seed):
    rng = np.random.default_rng(seed)

    def pick(options):
        return options[rng.integers(len(options))]

    def sometimes(chance):
        return rng.random() < chance

    data = simulate(rng).assign(row=np.arange(160))
    make, responses, family = pick(KINDS)
    is_formulaic = sometimes(0.25) and HAS_FORMULAIC
    terms = list(rng.choice(FIXED_TERMS, rng.integers(1, 4), replace=False))
    learns = sometimes(0.3)
    terms += [pick(LEARNED_TERMS)] * learns + ["0"] * sometimes(0.15)
    formula = f"{pick(responses)} ~ {' + '.join(terms)}"
    if sometimes(0.4):
        for column in rng.choice(["y", "count", "event", "share", "g"], 3):
            data.loc[rng.choice(160, 4), column] = np.nan
    data.index = pick([data.index, data.index[::-1], "r" + data.row.astype(str), data.index // 2])
    data.index.name = None
    subset = (data.o > 0.04).to_numpy() if sometimes(0.3) else None
    used = data if subset is None else data[subset]
    vectors = {smf.wls: {"weights": "w"}}.get(make, {})
    choices = {
        smf.glm: {"var_weights": "w", "freq_weights": "other", "offset": "o"},
        smf.logit: {"offset": "o"},
        smf.poisson: {"offset": "o", "exposure": "w"},
        smf.negativebinomial: {"offset": "o", "exposure": "w"},
    }
    vectors |= {key: name for key, name in choices.get(make, {}).items() if sometimes(0.3)}
    names = {"power": 2, "shrink": shrink, "np": np}

    def model_on(rows, **options):
        options |= {key: used[name].to_numpy()[rows] for key, name in vectors.items()}
        options |= {"family": family()} if family else {}
        power = names["power"]  # noqa: F841 (the formula sees it)
        return make(formula, options.pop("data", used[rows]), **options)

    everything = np.ones(len(used), dtype=bool)
    with warnings.catch_warnings(action="ignore"), engine("formulaic" if is_formulaic else "patsy"):
        model = model_on(everything, data=data, subset=subset)
        dropped = [pick(model.exog_names[: model.exog.shape[1]])]
        if sometimes(0.15) and not learns and model.exog.shape[1] > 1:
            model = model_on(everything, data=data, subset=subset, drop_cols=dropped)
        kept = used.iloc[np.delete(np.arange(len(used)), model.data.missing_row_idx)]
        expected = np.empty(len(kept))
        for fold in range(FOLDS):
            is_held = (kept.fold == fold).to_numpy()
            if learns:
                refit = model_on(~used.row.isin(kept.row[is_held]).to_numpy())
                X = refit.fit(**_loosely(refit))._transform_predict_exog(kept[is_held])[0]
                expected[is_held] = _predict(refit, slice(None), X, _offset(model)[is_held])
            else:
                X, offset = model.exog[is_held], _offset(model)[is_held]
                expected[is_held] = _predict(model, ~is_held, X, offset)
        is_arrays = sometimes(0.15) and not learns and make in (smf.ols, smf.logit, smf.poisson)
        if is_arrays:
            arrays = {key: kept[name] for key, name in vectors.items()}
            model = type(model)(model.data.orig_endog, model.data.orig_exog, **arrays)
        fitted = model if sometimes(0.1) else model.fit(**_loosely(model))

    how = pick(["same", "same", "none", "shuffled", "complete", "reset", "edited"])
    passed = {
        "none": None,
        "shuffled": data.sample(frac=1, random_state=seed),
        "complete": kept,
        "reset": kept.reset_index(drop=True),
    }.get(how, data)
    if is_arrays and not data.index.is_unique and passed is not None:
        passed = kept
    if how == "edited" and not learns and subset is None:
        data["b"] = data.b**3
    rows = (kept if is_arrays else used) if passed is None else passed
    description = f"{make.__self__.__name__}: {formula}, {vectors}, {how}, {is_formulaic=}"
    order = rows.row[rows.row.isin(kept.row)].to_numpy()
    expected = pd.Series(expected, index=kept.row.to_numpy())
    return Case(description, passed, rows.fold.to_numpy(), fitted, expected, order)


def _loosely(model):
    """Options with which any of these models is fitted, aliased columns or not."""
    return {"disp": 0, "method": "bfgs"} if "discrete" in type(model).__module__ else {}


def _offset(model):
    parts = [getattr(model, name, None) for name in ("offset", "exposure")]
    return np.zeros(len(model.endog)) + sum(part for part in parts if part is not None)


def _predict(model, rows, X, offset):
    """Refit the model's own arrays at ``rows`` as a GLM, to convergence, and predict at ``X``."""
    kind, weights = type(model).__name__, np.ones(len(model.endog))
    if kind == "GLM":
        weights = model.iweights * model.n_trials
    elif kind == "WLS":
        weights = model.weights

    def fit(family):
        family.n = 1
        arrays = {"offset": _offset(model)[rows], "var_weights": weights[rows]}
        # An orthonormal basis, since statsmodels does not converge on aliased columns.
        _, values, right = np.linalg.svd(model.exog[rows], full_matrices=False)
        basis = right[values > 1e-9 * values[0]].T
        glm = sm.GLM(model.endog[rows], model.exog[rows] @ basis, family, **arrays)
        result = glm.fit(tol=1e-11, tol_criterion="params", maxiter=300)
        return result, result.predict(X @ basis, offset=offset)

    if kind == "NegativeBinomial":

        def at(log_alpha):
            return fit(sm.families.NegativeBinomial(alpha=np.exp(log_alpha)))

        return at(minimize_scalar(lambda x: -at(x)[0].llf, (-1, 0), tol=1e-7).x)[1]
    families = {
        "Logit": sm.families.Binomial(),
        "Probit": sm.families.Binomial(LINKS.Probit()),
        "Poisson": sm.families.Poisson(),
    }
    family = model.family if kind == "GLM" else families.get(kind, sm.families.Gaussian())
    return fit(copy.copy(family))[1]
