import random

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.formula.api as smf
from problems import assert_auto_is_naive, assert_same

from cvglm import CVGLMError, CVGLMWarning, cv_glm
from cvglm._data.frame import Frame
from cvglm._formula import read_formula


def matrix(formula, data, **scope):
    with np.errstate(all="ignore"):
        design = read_formula(formula, Frame(data), scope)
    matrices = design.matrices()
    return pd.DataFrame(matrices.X, columns=matrices.coding.column_names(design.factor_names))


# R's binary operators: the precedence, and the meaning.
OPERATORS = {
    "|": (1, lambda a, b: (a != 0) | (b != 0)),
    "&": (2, lambda a, b: (a != 0) & (b != 0)),
    ">": (4, np.greater),
    "==": (4, np.equal),
    "+": (5, np.add),
    "-": (5, np.subtract),
    "*": (6, np.multiply),
}


def random_expression(rng, columns, depth):
    """Text with only the brackets that R needs, its precedence, and its value."""
    if not depth:
        name = rng.choice(list(columns))
        return (f"`{name}`" if " " in name else name), 99, columns[name].astype(float)

    def operand(least):
        text, precedence, value = random_expression(rng, columns, rng.randrange(depth))
        return (text if precedence >= least else f"({text})"), value

    kind = rng.choice([*OPERATORS, "!", "sign", "^", "%%", "%in%"])
    if kind in OPERATORS:
        level, function = OPERATORS[kind]
        (left, a), (right, b) = operand(level + (level == 4)), operand(level + 1)
        return f"{left} {kind} {right}", level, function(a, b).astype(float)
    template, level, least, function = {
        "!": ("!{}", 3, 3, lambda x: x == 0),
        "sign": ("-{}", 9, 9, np.negative),
        "^": ("{}^2", 10, 11, np.square),
        "%%": ("{} %% 3", 7, 7, lambda x: x % 3),
        "%in%": ("{} %in% 1:4", 7, 7, lambda x: np.isin(x, [1, 2, 3, 4])),
    }[kind]
    text, value = operand(least)
    return template.format(text), level, function(value).astype(float)


@pytest.mark.parametrize("seed", range(10))
def test_expressions_have_rs_precedence_and_never_overflow(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    columns = {name: numbers.integers(-9, 100, 20).astype(np.int8) for name in ("a.b", "in", "é x")}
    columns["class"] = numbers.random(20) < 0.5
    for _ in range(40):
        text, _, value = random_expression(rng, columns, 4)
        found = matrix(f"y ~ I(as.numeric({text})) - 1", {**columns, "y": np.zeros(20)})
        np.testing.assert_array_equal(found.iloc[:, 0], value, err_msg=text)


@pytest.mark.parametrize("seed", range(10))
def test_term_algebra_and_coding_are_patsys(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    data = pd.DataFrame(numbers.normal(size=(60, 3)), columns=["y", "a", "b"])
    data["f"], data["g"] = numbers.choice(["u", "v"], 60), numbers.choice(["p", "q", "r"], 60)

    def terms(depth):
        if not depth:
            return rng.choice("abfg")
        left, right = terms(depth - 1), terms(rng.randrange(depth))
        return rng.choice(
            [f"({left} {op} {right})" for op in "++*:/"] + [f"({left} + {right} + a + f)**2"]
        )

    for _ in range(10):
        formula = f"y ~ {terms(3)} {rng.choice(['', '- 1', '- a:f', '+ 0'])}"
        ours, theirs = matrix(formula, data), patsy.dmatrices(formula, data)[1]
        ranks = [np.linalg.matrix_rank(X) for X in (ours, theirs, np.hstack([ours, theirs]))]
        assert ours.shape == theirs.shape, formula
        assert len(set(ranks)) == 1, formula


@pytest.mark.parametrize(
    "terms",
    [
        "np.log(weight) + C(origin) * I(year**2) + Q('cylinders')",
        "C(origin, Treatment(reference=2)) + C(cylinders, Sum) + C(year, Poly)",
        "C(origin, levels=[3, 1, 2]):weight",
        "C(origin, [[1, 0], [0, 1], [1, 1]]) + C(year, levels=range(70, 83))",
        "cr(weight, df=4, constraints='center') + center(year) + standardize(horsepower)",
        "te(cr(weight, df=3), cc(year, df=3)) - 1",
        "bs(weight, df=6, degree=2, include_intercept=True, lower_bound=1000) - 1",
        "origin.map({1: 'a', 2: 'b', 3: 'b'}) + I(weight // 100 if True else year)",
        "I(weight % 7) + I(~(year > 75)) + I((year > 75) & (origin == 1))",
        "np.select([year > 78, year > 74], [1, 2], 0) + np.column_stack([weight, year])",
        "I(origin.astype(str) == '1') + origin.isin([1, 2]) + weight.clip(upper=3000)",
        "own(weight, power=2) + table[origin] + outside",
    ],
)
def test_patsy_formulas_give_patsys_columns(auto, terms):
    scope = {"own": lambda x, power: x**power, "table": np.array([0, 1, 4.0, 2]), "np": np}
    scope["outside"] = auto.displacement.to_numpy()
    theirs = patsy.dmatrix(terms, auto, patsy.EvalEnvironment([scope]))
    np.testing.assert_allclose(matrix(f"mpg ~ {terms}", auto, **scope), theirs, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("seq(3)", [1, 2, 3]),
        ("seq(2, 7, 2)", [2, 4, 6]),
        ("seq(0, 1, length = 3)", [0, 0.5, 1]),
        ("seq(5, by = -2, length.out = 3)", [5, 3, 1]),
        ("seq(to = 10, length.out = 3)", [8, 9, 10]),
    ],
)
def test_seq(call, expected):
    assert matrix(f"y ~ I({call}) - 1", {"y": [0, 0, 0]}).iloc[:, 0].tolist() == expected


def test_lambdas_and_comprehensions(auto):
    found = matrix("mpg ~ weight.apply(lambda v: v^2) + I([v % 7 for v in year])", auto)
    np.testing.assert_array_equal(found, matrix("mpg ~ I(weight^2) + I(year %% 7)", auto))


def test_coefficient_names_are_patsys(auto):
    formula = "mpg ~ np.log(weight) * C(origin) + year"
    assert list(matrix(formula, auto)) == smf.ols(formula, auto).exog_names


@pytest.mark.parametrize(
    ("terms", "learn"),
    [
        ("I(hp > median(hp))", lambda x, known: x > known.median()),
        ("I(hp > np.median(hp))", lambda x, known: x > known.median()),
        ("I((hp - mean(hp))^2)", lambda x, known: (x - known.mean()) ** 2),
        ("I(abs(hp - hp.mean()))", lambda x, known: (x - known.mean()).abs()),
        ("pmin(hp, quantile(hp, 0.8))", lambda x, known: x.clip(upper=known.quantile(0.8))),
        ("I(exp(hp / sd(hp)))", lambda x, known: np.exp(x / known.std())),
        ("I(hp > mean(hp[hp > 100]))", lambda x, known: x > known[known > 100].mean()),
        ("cut(hp, 2)", lambda x, known: x > (known.min() + known.max()) / 2),
    ],
)
def test_summaries_come_from_the_training_rows(mtcars, terms, learn):
    expected = []
    for row in mtcars.index:
        data = mtcars.assign(z=learn(mtcars.hp, mtcars.hp.drop(row)) * 1.0)
        expected.append(
            np.polyval(np.polyfit(data.z.drop(row), data.mpg.drop(row), 1), data.z[row])
        )
    np.testing.assert_allclose(cv_glm(mtcars, f"mpg ~ {terms}").predictions, expected)


@pytest.mark.parametrize("ridge", [0, 2])
@pytest.mark.parametrize(
    "formula",
    [
        "mpg ~ cut(weight, quantile(weight), include.lowest=TRUE)",
        "mpg ~ ns(weight, knots=quantile(weight, c(0.3, 0.6)))",
        "mpg ~ ns(pmin(weight, quantile(weight, 0.9)), 3)",
        "mpg ~ bs(weight, df=5, Boundary.knots=quantile(weight, c(0.1, 0.9)))",
        "mpg ~ poly(year, 2) * ns(horsepower, 2) + scale(weight):year",
        "mpg ~ cr(year, df=3) + offset(weight / max(weight))",
        "scale(mpg) ~ I(1 / (weight - min(weight) + 900)) + scale(year)",
    ],
)
def test_shared_designs_are_naive(auto, formula, ridge):
    assert_auto_is_naive(auto.iloc[::5], formula, ridge=ridge)
    assert_auto_is_naive(auto.iloc[::5], formula, ridge=ridge, folds=np.arange(79) // 3)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("wt.shift(1)", "depends on other rows"),
        ("wt.rank()", "depends on other rows"),
        ("np.cumsum(wt)", "depends on other rows"),
        ("wt.groupby(cyl).transform('mean')", "depends on other rows"),
        ("winsorise(wt)", "depends on other rows"),
        ("pd.qcut(wt, 3)", "depends on other rows"),
        ("rank(wt)", "as a column first"),
        ("mtcars$wt", "bare column name"),
        ("I(wt - mtcars.mean()['wt'])", "whole DataFrame"),
        ("quantile(wt)[2]", "count differently"),
        ("poly(wt, 2)[, 1]", "indexing"),
        ("wt + (1 | cyl)", "Random effects"),
        ("s(wt)", "ns\\(\\) or bs\\(\\)"),
        ("wt && hp", "Use '&'"),
        ("I(1 < wt < 3)", "do not chain"),
        ("2 * wt", "inside I\\(\\)"),
        ("wt +", "missing"),
        ("log(wt", "Expected '\\)'"),
        ("wt:offset(hp)", "offset can only be added"),
        (". - wtt", "Did you mean 'wt'"),
        ("type", "not a column"),
        ("mpg + wt", "also a predictor"),
        ("polly(wt, 2)", "Did you mean 'poly'"),
        ("poly(cyl, 3)", "unique values"),
        ("poly(wt, foo=1)", "'foo' is unknown"),
        ("I(wt / sd(wt, TRUE, 0))", "too many arguments"),
        ("sqrt(wt - 2)", "undefined at 4 rows"),
        ("I(cyl == c(4, 6))", "%in%"),
        ("(" * 500 + "wt" + ")" * 500, "nested too deeply"),
        ("wt + " * 50_000 + "hp", "too long"),
        ("(. + " + " + ".join(f"I(wt^{k})" for k in range(30)) + ")^6", "too many terms"),
        (
            "poly(wt, 20):poly(disp, 20):poly(qsec, 20):poly(hp, 5)",
            "too large",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_refusals(mtcars, terms, words):
    def winsorise(x):
        return x.clip(upper=x.quantile(0.95))

    with pytest.raises(CVGLMError, match=words):
        cv_glm(mtcars, f"mpg ~ {terms}")


def test_errors_point_at_the_users_text(auto):
    with pytest.raises(CVGLMError) as error:
        cv_glm(auto, "mpg ~ I(year^2) + log(wieght)")
    assert str(error.value).splitlines()[1:] == [
        "    mpg ~ I(year^2) + log(wieght)",
        "                          ^^^^^^",
    ]


def test_a_power_outside_i_is_pointed_out(auto):
    with pytest.warns(CVGLMWarning, match=r"I\(weight\^2\)"):
        assert_same(cv_glm(auto, "mpg ~ weight^2"), cv_glm(auto, "mpg ~ weight"))


def test_names_resolve_to_columns_then_to_the_callers_variables(auto):
    weight, cutoff = None, 76  # noqa: F841 (the formula sees these)
    found = [cv_glm(auto, "mpg ~ poly(weight, i) + I(year > cutoff)").delta for i in (1, 2)]
    assert found == [cv_glm(auto, f"mpg ~ poly(weight, {i}) + I(year > 76)").delta for i in (1, 2)]


def test_columns_named_like_functions(auto):
    renamed = auto.rename(columns={"weight": "log", "origin": "C", "year": "np"})
    expected = cv_glm(auto, "mpg ~ log(weight) + C(origin) + log(year)")
    assert_same(cv_glm(renamed, "mpg ~ log(log) + C(C) + np.log(np)"), expected)


def test_a_librarys_function_yields_to_rs_and_the_callers_does_not(auto):
    poly, scale = np.poly, lambda x: x**2  # noqa: F841 (the formula sees these)
    expected = cv_glm(auto, "mpg ~ weight + I(weight^2) + I(year^2)")
    assert_same(cv_glm(auto, "mpg ~ poly(weight, 2) + scale(year)"), expected)


def test_column_names_stay_text(mtcars):
    names = ["__import__('os').abort()", 'a"b', "a`b", "x ~ y", "", ".", 0, "Intercept", "1", "\n"]
    renamed = mtcars.set_axis(["mpg", *names], axis=1)
    assert_same(cv_glm(renamed, "mpg ~ ."), cv_glm(mtcars, "mpg ~ ."))


def test_outside_vectors_are_columns(mtcars):
    z = mtcars.wt.sample(frac=1, random_state=0)  # noqa: F841 (the formula sees it)
    expected = cv_glm(mtcars, "mpg ~ I((wt - mean(wt))^2)")
    assert_same(cv_glm(mtcars, "mpg ~ I((z - z.mean())^2)"), expected)
    assert_same(cv_glm(mtcars, "mpg ~ I((mtcars['wt'] - mean(mtcars.wt))^2)"), expected)


@pytest.mark.parametrize(
    ("terms", "rows"),
    [
        ("np.where(Ozone > 50, 1, 0)", 116),
        ("Ozone.isin([41])", 116),
        ("np.greater(Ozone, 50)", 116),
        ("cr(Ozone, df=3)", 116),
        ("Ozone.fillna(Ozone.mean())", 153),
        ("ifelse(is.na(Ozone), median(Ozone, na.rm=TRUE), Ozone)", 153),
        ("ifelse(Day > 3, log(Day - 3), 0)", 153),
        (". - Ozone", 146),
    ],
)
def test_missing_values_stay_missing(airquality, terms, rows):
    assert cv_glm(airquality, f"Temp ~ {terms}", K=2, seed=1, unseen="skip").n == rows


def test_statsmodels_two_column_response():
    data = pd.read_csv("data/menarche.csv").eval("No = Total - Menarche")
    expected = cv_glm(data, "cbind(Menarche, No) ~ Age", "binomial")
    assert_same(cv_glm(data, "Menarche + No ~ Age", "binomial"), expected)
