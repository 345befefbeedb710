"""Sweeps, shortlists and short names, in the plot and in print."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from cvglm import CVGLMError, compare_degrees, compare_models

COLUMNS = ["cylinders", "displacement", "horsepower", "weight", "acceleration", "year", "origin"]


def drawn(comparison):
    return comparison.plot(Figure().subplots())


def names(ax):
    return [text.get_text().replace("\n", " ") for text in ax.get_yticklabels()]


def marked(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xydata()[0]


def test_any_placeholder_names_the_table_and_the_axis(auto):
    comparison = compare_degrees(auto, "mpg ~ ns(weight, {df}) + poly(year, {df})", [3, 1, 2])
    same = compare_models(auto, [f"mpg ~ ns(weight, {k}) + poly(year, {k})" for k in (3, 1, 2)])
    assert comparison.table.index.name == "df"
    np.testing.assert_array_equal(comparison.table.raw, same.table.raw)
    ax = drawn(comparison)
    assert (ax.get_xlabel(), ax.get_xscale()) == ("df", "linear")
    x, y = ax.lines[0].get_xydata().T
    np.testing.assert_array_equal([x, y], [[1, 2, 3], comparison.table.raw.sort_index()])


@pytest.mark.parametrize(
    ("template", "second"),
    [
        ("mpg ~ I(weight^{degree}) + year.isin({k})", "mpg ~ I(weight^2) + year.isin({k})"),
        ("mpg ~ poly(`a{b}`, {k})", "mpg ~ poly(`a{b}`, 2)"),
        ("mpg ~ `lag {k}`", "mpg ~ `lag 2`"),
    ],
)
def test_other_braces_keep_their_meaning(auto, template, second):
    data = auto.assign(**{"a{b}": auto.weight, "lag 1": auto.year, "lag 2": auto.weight})
    assert compare_degrees(data, template, [1, 2], context={"k": 70}).results[2].formula == second


@pytest.mark.parametrize(
    ("template", "message"),
    [("mpg ~ poly(weight, 2)", "f-string"), ("mpg ~ ns(weight, {a}) + ns(year, {b})", "'a', 'b'")],
)
def test_a_template_has_one_placeholder(auto, template, message):
    with pytest.raises(CVGLMError, match=message):
        compare_degrees(auto, template, [1, 2])


@pytest.mark.parametrize(
    ("ridges", "scale"),
    [
        ([10, 0.1, 1, 100], "log"),
        ([0, 0.1, 1, 10], "symlog"),
        (range(1, 41), "linear"),
        ([1, 2, 4], "linear"),
    ],
)
def test_a_dict_of_ridges_is_a_curve(mtcars, ridges, scale):
    models = {f"r = {ridge}": {"formula": "mpg ~ wt + hp", "ridge": ridge} for ridge in ridges}
    comparison = compare_models(mtcars, models)
    ax = drawn(comparison)
    assert (ax.get_xlabel(), ax.get_xscale()) == ("ridge", scale)
    np.testing.assert_array_equal(ax.lines[0].get_xdata().astype(float), sorted(ridges))
    assert marked(ax, "Best")[0] == models[comparison.best]["ridge"]


def test_many_candidates_show_their_best(auto):
    subsets = [own for k in (1, 2, 3) for own in itertools.combinations(COLUMNS, k)]
    comparison = compare_models(auto, {"+".join(s): "mpg ~ " + " + ".join(s) for s in subsets})
    lines = repr(comparison).splitlines()
    assert len(comparison.table) == 63
    best = list(dict.fromkeys([*comparison.table.raw.nsmallest(10).index, comparison.best_1se]))
    assert [line.split()[0] for line in lines[-len(best) :]] == best
    assert len(lines) < 22 and "the best 10 of 63" in repr(comparison)
    assert names(drawn(comparison)) == best


def test_the_simplest_pick_is_shown_however_low_it_ranks(auto):
    models = {k: f"mpg ~ poly(horsepower, {3 + k % 5})" for k in range(30)}
    models = {f"m{k}": formula for k, formula in models.items()} | {
        "quadratic": "mpg ~ poly(horsepower, 2)"
    }
    comparison = compare_models(auto, models)
    assert names(drawn(comparison))[10:] == ["quadratic"]
    assert repr(comparison).splitlines()[-1].startswith("quadratic")


def test_long_formulas_are_named_by_their_differences(auto):
    shared = "mpg ~ cylinders + displacement + horsepower + weight + acceleration"
    adding = compare_models(auto, [shared, f"{shared} + year", f"{shared} + origin * year"])
    ax = drawn(adding)
    assert names(ax) == ["base", "+ year", "+ origin + year + origin:year"]
    assert ax.get_xlabel().replace("\n", " ") == f"mse base: {shared}"
    assert repr(adding).splitlines()[-2].startswith("+ year ")
    assert adding.table.index[0] == shared

    dropping = ["mpg ~ " + " + ".join(c for c in COLUMNS if c != gone) for gone in COLUMNS]
    assert names(drawn(compare_models(auto, dropping))) == [f"− {gone}" for gone in COLUMNS]


def test_two_spellings_of_one_model_keep_their_text(auto):
    formulas = [
        "mpg ~ horsepower * weight + displacement",
        "mpg ~ displacement + weight*horsepower",
    ]
    assert names(drawn(compare_models(auto, formulas))) == formulas


def test_higher_is_better(auto):
    models = {"weight": "mpg ~ weight", "none": "mpg ~ 0", "both": "mpg ~ weight + year"}
    comparison = compare_models(auto, models, cost="r2")
    ax, table = drawn(comparison), comparison.table
    assert ax.get_xlabel() == "r2 (higher is better)"
    np.testing.assert_array_equal(marked(ax, "Best"), [table.raw.max(), 2])
    limit = next(line for line in ax.lines if line.get_linestyle() == ":").get_xdata()[0]
    assert limit == pytest.approx(table.raw["both"] - table.se["both"])
    assert ax.get_xlim()[0] > 0
    assert [text.get_text() for text in ax.texts] == ["← −9.05"]


def test_users_text_is_not_mathematics():
    name = r"$\nonsense$ and a long tail, so that the formula is long"
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=[name, "$^^$", "y"])
    ax = compare_models(data, [f"y ~ `{name}`", f"y ~ `{name}` + `$^^$`"]).plot()
    ax.figure.canvas.draw()  # matplotlib would fail here on the bad mathematics
    plt.close("all")
    assert r"\$^^\$" in names(ax)[1]


def test_huge_errors_in_a_sweep_do_not_flatten_it():
    tracts = pd.read_csv("data/hedonic.csv")
    few = compare_degrees(tracts, "age ~ dis + poly(crim, {degree})", range(1, 8))
    ax = drawn(few)
    assert ax.get_ylim()[1] < few.table.raw[7] and f"{few.table.raw[7]:.3g} ↑" in [
        text.get_text() for text in ax.texts
    ]
    many = compare_degrees(tracts, "age ~ dis + poly(crim, {degree})", range(1, 13))
    assert drawn(many).get_yscale() == "log"


@pytest.mark.parametrize("labels", [[3], [(1, "a"), (2, "b")], [1.0, np.inf], [True, False]])
def test_any_labels_can_be_drawn_and_printed(mtcars, labels):
    comparison = compare_models(mtcars, dict(zip(labels, ["mpg ~ wt", "mpg ~ hp"], strict=False)))
    ax = drawn(comparison)
    assert str(labels[0]) in [*names(ax), *(text.get_text() for text in ax.get_xticklabels())]
    assert str(comparison.best) in repr(comparison)
