"""Formulas pasted from R. R's values are written by tests/r/functions.R."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
import pytest
from problems import assert_auto_is_naive, assert_same
from test_formulas import matrix

from cvglm import CVGLMError, cv_glm
from cvglm._data.labels import label
from cvglm._formula.functions import restricted_splines
from cvglm._formula.functions.operators import BINARY, UNARY
from cvglm._formula.functions.registry import BUILTINS
from cvglm._formula.functions.training import Training

HERE = Path(__file__).parent


def from_r(name):
    return [json.loads(line) for line in (HERE / f"r/{name}.jsonl").read_text().splitlines()]


@pytest.fixture
def data():
    d = pd.read_csv(HERE / "data/functions.csv")
    f = pd.Categorical.from_codes(d.k - 1, ["lo", "mid", "hi", "top"])
    day = pd.to_datetime(d.iso)
    return d.assign(
        day=day,
        f=f,
        o=f.as_ordered(),
        share=d.tenths / 10,
        noisy=np.where(d.b, d.tenths / 10, d.tenths * 0.1),
        time=(day + pd.to_timedelta(4 * d.k, unit="h")).dt.tz_localize("Asia/Tokyo"),
    )


@pytest.mark.filterwarnings("ignore::cvglm.CVGLMWarning")
@pytest.mark.parametrize(("term", "expected"), from_r("terms"), ids=str)
def test_terms_give_rs_error(data, term, expected):
    result = cv_glm(data, f"y ~ {term}", folds=np.arange(60) % 5)
    assert [result.n, result.delta.raw] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("call", "expected"), from_r("constants"), ids=str)
def test_summaries_and_constants_are_rs(data, call, expected):
    found = []
    matrix(f"y ~ I(x + note({call}))", data, note=lambda value: found.append(value) or 0)
    assert np.ravel(found[0]).tolist() == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.1 + 0.2, "0.3"),
        (1 / 3, "0.333333333333333"),
        (1e5, "1e+05"),
        (100_000, "100000"),
        (1_200_000.0, "1200000"),
        (1.2e8, "1.2e+08"),
        (99999.99999999999, "1e+05"),
        (100000.1, "100000.1"),
        (-1e-4, "-1e-04"),
        (0.0001234, "0.0001234"),
        (-0.0, "0"),
        (1e-300, "1e-300"),
        (123456789012345.6, "123456789012346"),
        (1e15, "1e+15"),
        (1e15 + 2, "1000000000000002"),  # R gives it the label of 1e15
        (2**60 + 1, "1152921504606846977"),
        (-np.inf, "-Inf"),
        (np.nan, "NA"),
        (np.True_, "TRUE"),
        (pd.Timestamp("2020-01-31"), "2020-01-31"),
        (pd.Timestamp("2020-01-31 10:30", tz="Asia/Tokyo"), "2020-01-31 10:30:00"),
        (pd.Timedelta(hours=36), "1.5"),
    ],
)
def test_labels(value, text):
    assert label(value) == text


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("text", ["100000", "1e+05"])
def test_a_round_number_matches_both_of_rs_spellings(data, dtype, text):
    data["v"] = (data.k * 100_000).astype(dtype)
    for term in (f"as.character(v) == '{text}'", f"paste0('id', v) %in% 'id{text}'"):
        assert matrix(f"y ~ I({term})", data).iloc[:, 1].tolist() == (data.k == 1).tolist()


def test_long_identifiers_stay_apart(data):
    data["v"] = data.k + 2**60
    term = f"factor(v, levels=c({2**60 + 1}, {2**60 + 2}))"
    assert_same(cv_glm(data, f"y ~ {term}"), cv_glm(data, "y ~ factor(k, 1:2)"))
    assert_same(cv_glm(data, "y ~ paste(v, b)"), cv_glm(data, "y ~ interaction(k, b)"))


def test_a_date_matches_its_level(data):
    """R 4.2 compares the day's number with the label here, and matches nothing."""
    expected = cv_glm(data, "y ~ factor(iso, c('2020-01-01', '2020-02-01'))")
    assert_same(cv_glm(data, "y ~ factor(day, as.Date(c('2020-01-01', '2020-02-01')))"), expected)
    assert_same(cv_glm(data, "y ~ I(day %in% '2020-01-01')"), cv_glm(data, "y ~ I(day < 18263)"))


def test_the_missing_level_is_not_the_text_na(data):
    data["country"] = data.gaps.replace("a", "NA")
    result = cv_glm(data, "y ~ addNA(country)")
    assert_same(result, cv_glm(data, "y ~ addNA(gaps)"))
    assert cv_glm(data, "y ~ factor(country)").n == 45


def test_the_missing_level_is_predicted_at_new_rows(data):
    fit = cv_glm(data, "y ~ addNA(gaps)").fit
    assert fit.params.index[-1] == "addNA(gaps)[T.<NA>]"
    expected = [data.y[data.gaps.isna()].mean(), data.y[data.gaps == "b"].mean()]
    np.testing.assert_allclose(fit.predict(pd.DataFrame({"gaps": [None, "b"]})), expected)


@pytest.mark.parametrize(
    "term",
    [
        "C(k, None, [4, 3, 2, 1])",
        "C(data=k, contrast=Helmert(), levels=(4, 3, 2, 1))",
        "C(k, [[1], [0], [-1], [0]])",
        "C(k, np.array([[1], [0], [-1], [0]]))",
        "C(k, ContrastMatrix([[1], [0], [-1], [0]], ['a']))",
        "C(k, makes_contrast)",
        "C(k, treatment)",
        "C(b, Treatment(True))",
        "C(noisy)",
    ],
)
def test_patsys_spellings_of_c(data, term):
    scope = {"np": np, "treatment": patsy.Treatment(3), "makes_contrast": lambda: patsy.Sum(1)}
    theirs = patsy.dmatrix(term, data, patsy.EvalEnvironment([scope]))
    np.testing.assert_allclose(matrix(f"y ~ {term}", data, **scope), theirs, atol=1e-12)


def test_a_contrasts_name_is_not_a_column_or_numpys_function(data):
    data["Treatment"] = data.f
    expected = matrix("y ~ C(f, Sum)", data).to_numpy()
    np.testing.assert_array_equal(matrix("y ~ C(f, sum)", data, sum=np.sum), expected)
    np.testing.assert_array_equal(
        matrix("y ~ C(treatment, treatment)", data), matrix("y ~ f", data)
    )


def test_knots_are_placed_as_rms_places_them():
    for count, values, ties, knots in from_r("knots"):
        x = np.repeat(values, ties).astype(float)
        sample = {"x": x, "y": x}
        if not knots:
            with pytest.raises(CVGLMError, match="too few distinct values"):
                matrix(f"y ~ rcs(x, {count})", sample)
            continue
        expected = matrix("y ~ rcs(x, knots)", sample, knots=knots)
        np.testing.assert_allclose(matrix(f"y ~ rcs(x, {count})", sample), expected, atol=1e-9)


def test_the_basis_is_rms():
    found = matrix("y ~ rcs(x, c(3, 9, 20)) - 1", {"x": [3**1.5, 30**1.5], "y": [0, 0]})
    np.testing.assert_allclose(found.iloc[:, 1], [0.0366513177375714, 162.68834179576])


def test_rows_that_are_called_alike_leave_the_same_knots():
    for count, values, ties, knots in from_r("knots"):
        x, training = np.repeat(values, ties).astype(float), Training()
        if not knots:
            continue
        restricted_splines.rcs(training, x, count)
        codes, bases = training.alike[0](), {}
        for row in np.cumsum(ties) - 1:
            without = Training(np.arange(len(x)) != row)
            try:
                basis = restricted_splines.rcs(without, x, count).tolist()
            except CVGLMError:
                basis = None
            assert bases.setdefault(codes[row], basis) == basis


def test_few_sets_of_knots_serve_all_rows():
    training = Training()
    restricted_splines.rcs(training, np.random.default_rng(0).normal(size=2000), 5)
    assert len(set(training.alike[0]())) <= 11  # two places of change for each knot


@pytest.mark.parametrize(
    "terms",
    [
        "rcs(weight, 4)",
        "rcs(pmax(weight, 2500)) + ns(year, 2)",
        "rcs(weight, quantile(weight, c(0.1, 0.5, 0.9)))",
        "rcs(scale(weight), 3)",
        "I(log(year - 70) > median(log(year - 70))) + I(weight > quantile(weight, 0.3, type=6))",
    ],
)
@pytest.mark.parametrize("rows", [100, 131])
def test_shared_designs_are_naive(auto, terms, rows):
    assert_auto_is_naive(auto.iloc[::3][:rows], f"mpg ~ {terms}")
    assert_auto_is_naive(auto.iloc[::3][:rows], f"mpg ~ {terms}", folds=np.arange(rows) // 3)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("x | 1", r"pscl's zero-inflation.*I\(a \| b\)"),
        ("x + z | log(x)", "zero-inflation"),
        ("x | .", "zero-inflation"),
        ("x | z > 1", "zero-inflation"),
        ("x + (1 | k)", r"lme4's \(1 \| g\).*I\(a \| b\)"),
        ("(x | factor(k))", "lme4"),
        ("x + (x || k)", "lme4"),
        ("bs(x, d=4)", "'d' could be degree or df"),
        ("ns(x, df=3, df=4)", "'df' is given twice"),
        ("cut(x)", "'breaks' is missing"),
        ("I(x / max(x, na=TRUE))", "'na' is unknown"),
        ("rcs(x, nk=4)", "'nk' is unknown; it takes 'x', 'parms'"),
        ("rcs(x, 2)", "parms must be a whole number from 3"),
        ("rcs(x, c(1, 2))", "three or more knots"),
        ("poly(x, 2, coefs=1)", "coefs is not supported"),
        ("poly(x, NULL)", "degree must be one number, not NULL"),
        ("poly(x, 2, raw=NA)", "raw must be TRUE or FALSE, not NA"),
        ("poly(x, z, 2)", "named settings"),
        ("ns(x, 2.5)", "df must be a whole number"),
        ("ns(x, knots=c(2, NA))", r"knots must be numbers, not c\(2, NA\)"),
        ("ns(x, Boundary.knots=c(0, Inf))", "Boundary.knots must be two finite"),
        ("bs(x, degree=0)", "needs knots or df"),
        ("scale(x, c(1, 2))", "center must be TRUE, FALSE or one number"),
        ("factor(k, c(1, 2, 1))", "levels has '1' twice"),
        ("factor(b, 0:1)", r"none of these levels occurs; the values are c\(FALSE, TRUE\)"),
        ("factor(k, labels=1:3)", "4 levels but 3 labels"),
        ("factor(cbind(x, z))", "one column"),
        ("relevel(factor(k + 4), 6)", "write ref='6'"),
        ("relevel(f, 'x')", "not among its levels"),
        ("relevel(f, c('lo', 'hi'))", "ref must be one level"),
        ("interaction(ifelse(b, 1, 1.5), ifelse(b, 5.5, 5))", "choose another sep"),
        ("interaction(x, z, y, p)", "drop=TRUE"),
        ("cut(x, c(1, 1, 2))", "not distinct"),
        ("cut(x, NULL)", "breaks must be a count"),
        ("cut(x * 0, 2)", "nothing to cut"),
        ("cut(day, '2 weeks')", "breaks must be dates"),
        ("cut(day, 'month', right=TRUE)", "right=TRUE is not supported"),
        ("C(f, 3)", "the contrast must be a name such as"),
        ("C(f, 'total')", "the contrast must be"),
        ("C(f, len)", "the contrast must be"),
        ("C(f, {'a': 1})", "the contrast must be"),
        ("C(f, [[1, 0], [1]])", "the contrast must be"),
        ("C(f, contr.sum(3))", "each of the 4 levels"),
        ("C(f, c(1, 1, 1, 1))", "constant or depend"),
        ("C(f, Treatment('x'))", "does not fit its levels"),
        ("C(f, Poly([1, 2]))", "does not fit its levels"),
        ("C(f, sum, base=2)", "base is only for contr.treatment"),
        ("C(f, poly, scores=1:3)", "scores must be 4 different"),
        ("C(f, contr.sum(4, FALSE))", "contrasts=FALSE"),
        ("C(k, levels=[1, 2])", "not among the levels given"),
        ("C(k, levels=[[1], [2]])", "single values"),
        ("paste(s, collapse='')", "joins different rows"),
        ("paste(s, 1:2)", "not recycled"),
        ("as.logical(s)", "needs TRUE or FALSE"),
        ("as.vector(x, 'list')", "mode='list'"),
        ("as.numeric(x, units='days')", "difference of dates"),
        ("as.Date(european)", "give as.Date\\(\\) its format"),
        ("as.Date(iso, '%Q')", "format='%Q'"),
        ("as.Date(k + 20200100)", "count days"),
        ("as.Date(k, origin=3)", "origin must be one date"),
        ("as.Date(time, tz='Nowhere')", "tz must be a time zone"),
        ("I(day > '01/02/2020')", "not a date of the form"),
        ("I(day + day)", "only be subtracted"),
        ("I(x < '10')", "leave out the quotes"),
        ("I(s < 2)", "numbers are needed"),
        ("I(x == 'a')", "numbers cannot be compared"),
        ("I(b == 'yes')", "TRUE and FALSE cannot be compared"),
        ("I(f > 'lo')", "ordered factor"),
        ("I(x * max)", "not a function"),
        ("I(cbind(x, z) + cbind(x, z, p))", "different numbers of rows or columns"),
        ("I(contr.sum(2) ^ x)", "different numbers of rows or columns"),
        ("cut(x, c([[1], [2, 3]]))", "nested lists"),
        ("x[]", "value is missing"),
        ("np.clip(x, , 1)", "value is missing"),
        ("I(x - [[1], [2, 3]])", "it needs numbers"),
        ("I(cbind(x, z) %*% 1:3)", "a constant for each"),
        ("I(x > mean(log(share)))", "infinite"),
        ("I(x > quantile(x, 50))", "probs must be between 0 and 1"),
        ("I(x / mad(x, low=TRUE, high=TRUE))", "cannot both"),
        ("cut(x, seq(9, 0, 1))", "by=1 does not lead from 9 to 0"),
        ("cut(x, seq(0, 9, 1, 10))", "at most three"),
        ("cut(x, seq(0, 9, 1e-9))", "too long"),
        ("cut(day, seq(as.Date('2020-01-01'), by='month', length=3))", "write dates out"),
    ],
)
def test_refusals_name_the_cause(data, terms, words):
    with pytest.raises(CVGLMError, match=words):
        cv_glm(data, f"y ~ {terms}")


def test_a_bar_between_conditions_is_a_logical_or(data):
    expected = cv_glm(data, "y ~ I(x > 7 | is.na(m) | k %in% 1)")
    assert_same(cv_glm(data, "y ~ (x > 7 | is.na(m) | k %in% 1)"), expected)


@pytest.mark.filterwarnings("ignore::cvglm.CVGLMWarning")
@pytest.mark.parametrize("name", BUILTINS)
def test_no_argument_ends_in_a_python_error(data, name):
    odd = ["NULL", "NA", "'a'", "2.5", "c(1, 2)", "len", "f", "day", "cbind(x, z)", "{1: 2}"]
    calls = ["", *odd, *(f"{first}, {value}" for first in ("x", "f") for value in odd)]
    messages = []
    for arguments in calls:
        try:
            cv_glm(data, f"y ~ {name}({arguments})", K=2, seed=1)
        except CVGLMError as error:
            messages.append(str(error))
    assert messages
    assert [message for message in messages if re.search(r"\w+Error", message)] == []


def test_functions_can_be_sent_to_workers():
    functions = [
        *(entry.function for entry in BUILTINS.values()),
        *BINARY.values(),
        *UNARY.values(),
    ]
    assert len(pickle.loads(pickle.dumps(functions))) == len(functions)
