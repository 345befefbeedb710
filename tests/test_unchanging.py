"""A result never changes after the call, whatever the caller then edits."""

import functools
import pickle
import threading
import types

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pyarrow as pa
import pytest
from problems import assert_same

from cvglm import CVGLMError, compare_models, cv_glm
from cvglm._formula import frozen

CAP = 3500.0
NEW = pd.DataFrame({"weight": [1700.0, 3600, 9000], "origin": [1, 2, 3], "year": [70.0, 75, 90]})


def capped(x):
    return _at_most(x)


def _at_most(x):
    return x.apply(lambda value: min(value, CAP))


def capped_by_name(x):
    return x.clip(upper=globals()["CAP"])


@functools.cache
def cached_cap(value):
    return min(value, CAP)


def lazy_parts(result, new=NEW):
    fits = [result.fit, result.fold_fit(2)]
    parts = [part for fit in fits for part in (fit.params, fit.predict(new), fit.fittedvalues)]
    return np.concatenate([*parts, result.to_frame().observed, [result.score("mae"), result.se]])


def assert_unmoved(call, edit, new=NEW):
    expected, result = lazy_parts(call(), new), call()
    edit()
    np.testing.assert_allclose(lazy_parts(result, new), expected, rtol=1e-10)
    np.testing.assert_allclose(lazy_parts(pickle.loads(pickle.dumps(result)), new), expected)
    assert call().delta != result.delta  # the edit does matter


@pytest.mark.parametrize("terms", ["weight + year", "ns(weight, 2) + origin"])
@pytest.mark.parametrize(
    "as_frame",
    [
        dict,
        lambda columns: pd.DataFrame(columns, copy=False),
        pl.DataFrame,
        pa.table,
        lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_the_arrays_behind_the_data(auto, terms, as_frame):
    arrays = {name: auto[name].to_numpy(float, copy=True) for name in ("mpg", "weight", "year")}
    arrays["origin"] = auto.origin.to_numpy(copy=True)
    data = as_frame(arrays)

    def edit():
        for array in arrays.values():
            array[:50] += 1

    assert_unmoved(lambda: cv_glm(data, f"mpg ~ {terms}", K=4, seed=1), edit)


def test_the_arrays_behind_categories_times_and_row_labels(auto):
    codes, labels = auto.origin.to_numpy(np.int8) - 1, np.arange(392)
    days = np.datetime64("2020-01-01", "ns") + np.arange(392).astype("m8[D]")
    columns = {"mpg": auto.mpg.to_numpy(), "f": pd.Categorical.from_codes(codes, list("abc"))}
    data = pd.DataFrame({**columns, "day": days}, pd.Index(labels, copy=False), copy=False)
    new, result = data.head().copy(), cv_glm(data, "mpg ~ f")

    def edit():
        codes[:40], days[:40], labels[:] = 2, days[-1], labels + 1000

    assert_unmoved(lambda: cv_glm(data, "mpg ~ f + day.dt.month", K=4, seed=1), edit, new)
    assert result.predictions.index.tolist() == list(range(392))


@pytest.mark.parametrize("wrap", [np.asarray, lambda a: pd.Series(a, copy=False), pd.array])
def test_weights_offset_and_folds(auto, wrap):
    given = {"weights": 1.0 * auto.cylinders, "offset": auto.year / 9, "folds": auto.origin}
    given = {name: wrap(column.to_numpy(copy=True)) for name, column in given.items()}

    def edit():
        for vector in given.values():
            vector[:100] = 3

    assert_unmoved(lambda: cv_glm(auto, "mpg ~ weight", **given), edit, None)


@pytest.mark.parametrize(
    "terms",
    [
        "ns(weight, knots=knots)",
        "ns(weight, knots=np.asarray(array))",
        "ns(weight, knots=settings['knots'])",
        "cr(weight, knots=knots, constraints='center')",
        "weight + I(year %in% years)",
        "weight + year.isin(years)",
        "origin.map(table)",
        "origin.map(series)",
        "origin.map(table.get)",
        "I([table[k] for k in origin])",
        "C(origin, contrast)",
        "capped(weight)",
        "ns(capped(weight), 2)",
        "weight.pipe(lambda x: capped(x))",
        "closure(weight)",
        "default(weight)",
        "partial(weight)",
        "box(weight)",
        "box.apply(weight)",
        "settings['function'](weight)",
        "vectorized(weight)",
        "recursive(weight)",
        "I(weight > summary(weight))",
        "I(weight > shifted(mean(weight)))",
    ],
)
def test_what_the_formula_reads(auto, terms, monkeypatch):
    cell = 3000.0

    class Box:
        def __init__(self):
            self.limits = [3000.0]

        def apply(self, x):
            return x.clip(upper=self.limits[0])

        __call__ = apply

    def recursive(x, depth=2):
        return recursive(x, depth - 1) if depth else x.clip(upper=cell)

    knots, years, table = [2500, 3500], [70, 71, 72], {1: 0.0, 2: 1.0, 3: 5.0}
    array, series, box = np.array([2500.0, 3500]), pd.Series(table), Box()
    contrast = patsy.ContrastMatrix(np.array([[0.0], [1], [5]]), ["[score]"])
    settings = {"knots": knots, "function": capped}  # noqa: F841 (the formula sees these)
    closure, default = lambda x: x.clip(upper=cell), lambda x, ends=knots: x.clip(*ends)  # noqa: F841
    summary, shifted = lambda x: x.quantile(cell / 5000), lambda mean: mean + cell / 10  # noqa: F841
    partial = functools.partial(np.digitize, bins=array)  # noqa: F841
    vectorized = np.vectorize(lambda value: min(value, cell))  # noqa: F841

    def edit():
        nonlocal cell
        cell = knots[0] = array[0] = box.limits[0] = 2100
        years[0] = table[2] = series[2] = contrast.matrix[1] = 80
        monkeypatch.setitem(globals(), "CAP", 2200.0)

    assert_unmoved(lambda: cv_glm(auto, f"mpg ~ {terms}", K=4, seed=1), edit)


def test_an_edit_that_only_new_rows_would_show(auto, monkeypatch):
    monkeypatch.setitem(globals(), "CAP", 6000.0)
    result = cv_glm(auto, "mpg ~ capped(weight)")
    monkeypatch.setitem(globals(), "CAP", 8000.0)
    assert result.fit.predict(NEW)[2] == pytest.approx(result.fit.params @ [1, 6000])


def test_nested_cross_validation_after_an_edit(auto):
    knots, data = [2500, 3500], auto.copy()
    models = {1: "mpg ~ ns(weight, knots=knots)", 2: "mpg ~ weight"}
    expected = compare_models(data, models, K=4, seed=1).nested(K=4, seed=2)
    comparison = compare_models(data, models, K=4, seed=1)
    knots[0], data.iloc[:99, 0] = 1700, 0
    assert_same(comparison.nested(K=4, seed=2), expected)


@pytest.mark.parametrize(
    "name", ["in_class", "in_module", "locked", "capped_by_name", "ufunc", "cached"]
)
def test_what_cannot_be_copied_is_refused_once_it_changes(auto, name, monkeypatch):
    class Settings:
        cap = 3500.0

    module, lock, limits = types.ModuleType("settings"), threading.Lock(), [3500.0]
    module.cap = 3500.0

    def in_class(x):
        return x.clip(upper=Settings.cap)

    def in_module(x):
        return x.clip(upper=module.cap)

    def locked(x):
        with lock:
            return x.clip(upper=limits[0])

    cached = np.vectorize(cached_cap)  # noqa: F841 (in the formula)
    cached_cap.cache_clear()
    ufunc = np.frompyfunc(lambda value: min(value, limits[0]), 1, 1)  # noqa: F841 (in the formula)
    result = cv_glm(auto, f"mpg ~ {name}(weight)")
    expected = cv_glm(auto, "mpg ~ pmin(weight, 3500)").fit
    np.testing.assert_allclose(result.fold_fit(1).predict(NEW), expected.predict(NEW), rtol=1e-2)
    Settings.cap = module.cap = limits[0] = 3400.0
    monkeypatch.setitem(globals(), "CAP", 3400.0)
    cached_cap.cache_clear()
    np.testing.assert_allclose(result.fit.params, expected.params)  # from the values that it gave
    with pytest.raises(CVGLMError, match=rf"{name}\(weight\).*no longer gives"):
        result.fit.predict(NEW)


def test_a_summary_that_cannot_be_copied_is_refused_once_it_changes(auto):
    lock, knots = threading.Lock(), [2500, 3500]

    def knots_for(x):
        with lock:
            return knots

    result = cv_glm(auto, "mpg ~ ns(weight, knots=knots_for(weight))", K=4, seed=1)
    knots[0] = 2100
    with pytest.raises(CVGLMError, match=r"knots_for\(weight\).*no longer gives"):
        result.fold_fit(1)


def test_an_object_with_a_finaliser_is_not_copied(auto):
    class Connection:
        closed = 0

        def __del__(self):
            Connection.closed += 1

    connection = Connection()

    def looked_up(x):
        return x * bool(connection)

    assert frozen(looked_up).__closure__[0].cell_contents is connection
    assert_same(cv_glm(auto, "mpg ~ looked_up(weight)"), cv_glm(auto, "mpg ~ weight"))
    assert Connection.closed == 0
