"""Every type of column, in every container and every use, against plain pandas."""

import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from cvglm import CVGLMError, cv_glm

N = 48
GRADES = ["low", "mid", "high", "top"]
LONG = 2**60 + 1
START = pd.Timestamp("2021-03-27 20:00", tz="Europe/Berlin")  # the clocks change that night
DAY = pd.Timestamp("2021-01-01")


def stored(values, dtype):
    return lambda rank: pd.Series(
        [None if pd.isna(k) else values(int(k)) for k in rank], dtype=dtype
    )


NUMBERS = {"v": "rank", "I(v > 1)": "I(rank > 1)", "I(v^9)": "I(rank^9)"}
TENTHS = {
    "v": "rank",
    "I(v > 0.1)": "I(rank > 1)",
    "I(abs(v) <= 0.3 & v != 0.2)": "I(rank != 2)",
    "I(v %in% c(0.1, 0.3))": "I(rank %% 2)",
    "cut(v, c(-1, 0.1, 0.3))": "I(rank > 1)",
    "I(v > median(v, na.rm=TRUE))": "I(rank > median(rank, na.rm=TRUE))",
    "I(factor(v) == 0.2)": "I(rank == 2)",
    "I(as.character(v) == '0.1')": "I(rank == 1)",
    "factor(v, levels=seq(0, 0.3, 0.1))": "factor(rank)",
    "v.between(0.1, 0.2)": "I(rank == 1 | rank == 2)",
    "np.greater(v, 0.1)": "I(rank > 1)",
    "v.pipe(lambda x: (x > 0.1) * 5)": "I(rank > 1)",
    "np.exp(v)": "exp(rank / 10)",
}
ORDERED = {"v": "factor(rank)", "I(v > 'low')": "I(rank > 0)", "as.numeric(v)": "rank"}
TRUTH = {"v": "I(rank > 1)", "I(v + v)": "I(rank > 1)"}
DAYS = {"v": "rank", "I(v > '2021-01-02')": "I(rank > 1)", "v.dt.day": "rank"}
HOURS = {
    "v": "rank",
    "I(v.dt.hour > 12)": "I(rank < 2)",
    "I(v < '2021-03-27 21:00')": "I(rank < 1)",
}
DURATIONS = {"v": "rank", "I(v > 1)": "I(rank > 2)"}


def ids(first):
    return {
        f"I(v == {first} + 1)": "I(rank == 1)",
        f"I(v > {first} + 1)": "I(rank > 1)",
        f"I(v - {first})": "rank",
        "I(v %% 2)": "I(rank %% 2)",
        "v.mod(2)": "I(rank %% 2)",
        f"v.isin([{first}])": "I(rank == 0)",
        "C(v)": "factor(rank)",
        "as.character(v)": "factor(rank)",
        "interaction(v, v)": "factor(rank)",
    }


def tenth(k):
    return k / 10


def grade(k):
    return GRADES[k]


# How a rank from 0 to 3 is stored, and terms in it with what they mean in terms of the rank.
TYPES = {
    "Int8": (stored(int, "Int8"), NUMBERS),
    "UInt64": (stored(int, "UInt64"), NUMBERS),
    "object integers": (stored(int, object), NUMBERS),
    "Float64": (stored(tenth, "Float64"), TENTHS),
    "float32": (stored(tenth, "float32"), TENTHS),
    "Float32": (stored(tenth, "Float32"), TENTHS),
    "decimals": (stored(lambda k: decimal.Decimal(k) / 10, object), TENTHS),
    "long ids": (stored(lambda k: LONG + k, "Int64"), ids("(2^60 + 1)")),
    "unsigned ids": (stored(lambda k: 2**63 + k, "UInt64"), ids("2^63")),
    "object ids": (stored(lambda k: LONG + k, object), ids("(2^60 + 1)")),
    "decimal ids": (stored(lambda k: decimal.Decimal(LONG + k), object), ids("(2^60 + 1)")),
    "boolean": (stored(lambda k: k > 1, "boolean"), TRUTH),
    "string": (stored("aBcD".__getitem__, "string"), {"I(v > 'B')": "I(rank > 1)"}),
    "ordered": (stored(grade, pd.CategoricalDtype(GRADES, ordered=True)), ORDERED),
    "dates": (stored(lambda k: (DAY + pd.Timedelta(days=k)).date(), object), DAYS),
    "seconds": (stored(lambda k: DAY + pd.Timedelta(days=k), "datetime64[ms]"), DAYS),
    "zoned": (stored(lambda k: START + pd.Timedelta(hours=3 * k), None), HOURS),
    "zoned objects": (stored(lambda k: START + pd.Timedelta(hours=3 * k), object), HOURS),
    "durations": (stored(lambda k: pd.Timedelta(hours=12 * k), None), DURATIONS),
}


def to_polars(data):
    table = pl.from_arrow(pa.Table.from_pandas(data))
    if isinstance(data.v.dtype, pd.CategoricalDtype):
        return table.with_columns(pl.col("v").cast(pl.String).cast(pl.Enum(GRADES)))
    return table


def in_chunks(data):
    return pa.concat_tables([pa.Table.from_pandas(data)[start:][:20] for start in (0, 20, 40)])


CONTAINERS = {
    "pandas": lambda data: data,
    "arrow-backed": lambda data: in_chunks(data).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": in_chunks,
    "polars": to_polars,
    "dict of polars": lambda data: to_polars(data).to_dict(),
}


def cases(kind, seed, has_gaps):
    """The plain frame and the typed one, and pairs of arguments that mean the same for them."""
    rng = np.random.default_rng(seed)
    store, terms = TYPES[kind]
    rank = rng.permutation(np.arange(N) % 4).astype(float)
    plain = pd.DataFrame({"rank": rank, "x": rng.normal(size=N), "y": rng.normal(size=N) + rank})
    if has_gaps:
        plain.loc[rng.choice(N, 3, replace=False), ["rank", "x"]] = np.nan
    typed = plain[["x", "y"]].assign(v=store(plain["rank"]))
    label = "truth" if terms is TRUTH else "rank"
    plain["truth"] = np.where(plain["rank"] > 1, 1.0, 0.0)
    uses = [({"formula": f"y ~ x + {a}"}, {"formula": f"y ~ x + {b}"}) for a, b in terms.items()]
    uses.append(({"formula": "y ~ x + factor(v)"}, {"formula": f"y ~ x + factor({label})"}))
    for role, options in {"folds": {}, "groups": {"K": 2}, "strata": {"K": 3}}.items():
        common = {"formula": "y ~ x", "seed": 1, **options}
        uses.append(({**common, role: "v"}, {**common, role: label}))
    if terms in (NUMBERS, TENTHS, TRUTH):
        plain["number"] = plain[label] / (10 if terms is TENTHS else 1)
        uses.append(({"formula": "v ~ x"}, {"formula": "number ~ x"}))
        for role in ("weights", "offset"):
            uses.append(({"formula": "y ~ x", role: "v"}, {"formula": "y ~ x", role: "number"}))
    return plain, typed, uses


def assert_keeps_its_meaning(kind, container, seed, has_gaps):
    plain, typed, uses = cases(kind, seed, has_gaps)
    data = CONTAINERS[container](typed)
    for ours, theirs in uses:
        expected = cv_glm(plain, **theirs)
        as_vectors = {key: data["v"] if value == "v" else value for key, value in ours.items()}
        for arguments in [ours, as_vectors] if "v" in ours.values() else [ours]:
            found = cv_glm(data, **arguments)
            tolerance = 1e-5 if "32" in kind else 1e-9
            np.testing.assert_allclose(
                found.predictions, expected.predictions, atol=tolerance, err_msg=str(ours)
            )


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", TYPES)
def test_a_column_keeps_its_meaning(kind, container):
    seed = list(TYPES).index(kind) + list(CONTAINERS).index(container)
    assert_keeps_its_meaning(kind, container, seed, has_gaps=seed % 2)


@pytest.fixture
def ranks():
    return cases("Int8", 0, has_gaps=False)[0]


def assert_predicts_alike(found, expected):
    np.testing.assert_allclose(found.predictions, expected.predictions, atol=1e-9)


@pytest.mark.parametrize(
    "store",
    [
        lambda rank: rank.astype("float16"),
        lambda rank: pa.array(rank.to_numpy(np.float16)),
        lambda rank: rank.astype(np.longdouble),
        lambda rank: rank.to_numpy().astype(">i4"),
        lambda rank: rank.astype("Sparse[float]"),
        lambda rank: [decimal.Decimal(k) if k % 2 else k for k in rank],
        lambda rank: [pd.Period("2020-01-01") + int(k) for k in rank],
        lambda rank: np.array([pd.Period("2020-01-01") + int(k) for k in rank], dtype=object),
        lambda rank: [pd.Timestamp(9999, 1, int(k) + 1).date() for k in rank],
        lambda rank: pl.Series(rank.to_numpy()).cast(pl.Int128),
    ],
)
def test_rarer_types(ranks, store):
    data = {"y": ranks.y.to_numpy(), "x": ranks.x.to_numpy(), "v": store(ranks["rank"])}
    assert_predicts_alike(
        cv_glm(data, "y ~ x + v", folds="v"), cv_glm(ranks, "y ~ x + rank", folds="rank")
    )


def test_a_lazy_frame_is_collected(ranks):
    assert_predicts_alike(cv_glm(pl.from_pandas(ranks).lazy(), "y ~ x"), cv_glm(ranks, "y ~ x"))


@pytest.mark.parametrize(
    "store",
    [
        lambda words: pl.Series(words, dtype=pl.Enum(["yes", "no"])),
        lambda words: pa.DictionaryArray.from_arrays(
            [int(word == "no") * 2 for word in words], ["yes", None, "no", "yes"]
        ),
    ],
)
def test_declared_levels_decide_which_is_success(ranks, store):
    words = np.where(ranks.y > 1, "yes", "no").tolist()
    assert cv_glm({"x": ranks.x, "y": store(words)}, "y ~ x", "binomial").success == "no"


def test_long_ids_in_lists_with_gaps(ranks):
    ranks.loc[0, "x"] = np.nan
    labels = [None, *(LONG + int(k) for k in ranks["rank"][1:])]
    result = cv_glm(ranks, "y ~ x", folds=labels)
    assert result.folds.tolist() == labels[1:]
    data = {"y": ranks.y, "x": ranks.x, "id": labels}
    expected = cv_glm(ranks, "y ~ x + I(rank == 1)")
    for term in ("I(id == 2^60 + 2)", f"I(id == {LONG + 1})", f"I(id %in% c({LONG + 1}, 5))"):
        assert_predicts_alike(cv_glm(data, f"y ~ x + {term}"), expected)
    fit = cv_glm(data, "y ~ x + factor(id)").fit
    np.testing.assert_allclose(fit.predict(data)[1:], fit.fittedvalues)
    with pytest.raises(CVGLMError, match="lack their last digits"):
        cv_glm(data, "y ~ I(id == 1.152921504606847e18)")


@pytest.mark.parametrize(("dtype", "size"), [("int64", 2**60), ("float32", 1e30)])
def test_a_function_does_not_overflow_in_the_stored_type(ranks, dtype, size):
    data = ranks.assign(v=(ranks["rank"] * size).astype(dtype))
    found, expected = cv_glm(data, "y ~ np.square(v)"), cv_glm(ranks, "y ~ I(rank^2)")
    np.testing.assert_allclose(found.predictions, expected.predictions, atol=1e-5)


@pytest.mark.parametrize("options", [{"folds": 0}, {"groups": 0, "K": 3}, {"strata": 0, "K": 3}])
@pytest.mark.parametrize("wrap", [lambda index: index, list, pd.MultiIndex.to_series])
def test_a_multiindex_gives_labels(ranks, options, wrap):
    data = ranks.set_index([ranks["rank"].astype(int) * 5, np.tile(["a", "b"], N // 2)])
    numbers = data.groupby(level=[0, 1]).ngroup().to_numpy()
    found, expected = (
        cv_glm(data, "y ~ x", seed=1, **{key: value or labels for key, value in options.items()})
        for labels in (wrap(data.index), numbers)
    )
    assert_predicts_alike(found, expected)
    if "folds" in options:
        assert found.folds.tolist() == data.index.tolist()
        assert found.fold_fit((10, "a")).nobs == (data.index != (10, "a")).sum()


def test_a_label_that_lacks_a_part_is_missing(ranks):
    index = pd.MultiIndex.from_arrays([ranks["rank"], ranks.truth.where(ranks.index != 5)])
    with pytest.raises(CVGLMError, match="groups has no value at row 5"):
        cv_glm(ranks, "y ~ x", groups=index)


def test_times_with_and_without_a_zone_are_refused(ranks):
    with pytest.raises(CVGLMError, match="'t'.*time zone"):
        cv_glm(ranks.assign(t=pd.Series([START, DAY] * (N // 2), dtype=object)), "y ~ t")


def test_a_message_shows_a_date_without_its_midnight():
    days = pd.to_datetime(["2020-01-01"] * 4 + ["2020-02-01"] * 4 + ["2020-03-01"])
    with pytest.raises(CVGLMError, match="day is 2020-03-01, and"):
        cv_glm({"y": np.arange(9.0), "day": days}, "y ~ factor(day)")
