"""Our spelling of what people write from habit, after scikit-learn or R."""

from collections.abc import Collection
from typing import Any

from cvglm._common.wording import suggestion
from cvglm.exceptions import CVGLMError

_ONE_TABLE = "data=X.assign(y=y) with the formula 'y ~ .'"
_BY_FORMULA = "a formula and a family, as in cv_glm(data, 'y ~ .', 'binomial')"

# Each argument of theirs, with what to write in its place. The first that a call has is offered.
_ARGUMENTS = {
    "X y x": {"data": _ONE_TABLE},
    "estimator glmfit model": {"formula": f"{_BY_FORMULA}, or a statsmodels fit as the formula"},
    "cv": {"K": "K=10 for a number of folds, or folds= for a splitter"},
    "n_splits nfolds n_folds": {"K": "K=10"},
    "foldid": {"folds": "folds="},
    "random_state": {"seed": "seed="},
    "shuffle": {"folds": "K= for shuffled folds, or folds=KFold(10) for consecutive ones"},
    "stratify": {"strata": "strata="},
    "n_repeats reps": {"repeats": "repeats="},
    "train_size test_size": {"folds": "folds=Holdout(0.7), with the share to train on"},
    "scoring type_measure metric": {"cost": "cost=, such as cost='auc'"},
    "sample_weight": {"weights": "weights= for the fit, or score_weights= for the metrics"},
    "alphas Cs": {"lambdas": "lambdas=, on glmnet's scale"},
    "alpha": {
        "l1_ratio": "l1_ratio= for glmnet's alpha, or lambdas= for scikit-learn's",
        "penalty": "ridge= for Ridge's alpha, or penalty=Penalty(alpha, standardize=False) for "
        "Lasso's",
    },
    "C": {"ridge": "ridge=1 / C"},
    "fit_intercept intercept": {"formula": "'- 1' in the formula, to leave out the intercept"},
    "subset": {"data": "those rows as the data, such as data[data.x > 0]"},
    "nvmax": {"sizes": "sizes=range(1, nvmax + 1)"},
    "verbose trace": {"progress": "progress=True"},
}
_METRICS = {
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "neg_log_loss": "logloss",
    "neg_brier_score": "brier",
    "neg_mean_poisson_deviance": "deviance",
    "neg_mean_gamma_deviance": "deviance",
    "roc_auc": "auc",
    "recall": "sensitivity",
    "class": "misclass",
}


def advice_on_argument(name: str, known: Collection[str]) -> str:
    """A sentence on what to write for an argument that a call with the ``known`` ones lacks."""
    for names, spellings in _ARGUMENTS.items():
        if name in names.split():
            for ours in filter(known.__contains__, spellings):
                return f" Write {spellings[ours]}."
    return suggestion(name, sorted(known))


def refuse_their_metric(name: Any) -> None:
    if isinstance(name, str) and name in _METRICS:
        raise CVGLMError(
            f"Write {_METRICS[name]!r} for {name!r}. No metric is negated: each knows whether "
            "higher is better."
        )


def refuse_arrays_and_estimators(data: Any, formula: Any) -> None:
    """In the places of the data and the formula."""
    if any(hasattr(type(given), "get_params") for given in (data, formula)):
        raise CVGLMError(f"cvglm takes no scikit-learn estimator. Write {_BY_FORMULA}.")
    if isinstance(formula, list) or isinstance(getattr(formula, "shape", None), tuple):
        raise CVGLMError(
            f"The arguments are one table and a formula, not X and y. Write {_ONE_TABLE}. If X is "
            "an array, first make it pd.DataFrame(X).add_prefix('x')."
        )
