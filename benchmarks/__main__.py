"""Runs every benchmark and rewrites the figures in docs/performance.md and the README."""

import warnings
from collections.abc import Iterable
from typing import TypeVar

from . import (
    cliffs,
    factors,
    pairs,
    penalties,
    races,
    report,
    resampling,
    selection,
    splits,
    survey,
)
from .report import seconds, table

Item = TypeVar("Item")
PAGE = "docs/performance.md"
HEADLINES = ("Leave-one-out, 1e6 × 10, binomial", "Degrees 1 to 10, Auto")


def shown(items: Iterable[Item]) -> list[Item]:
    found = []
    for item in items:
        print(item, flush=True)
        found.append(item)
    return found


def main() -> None:
    warnings.simplefilter("ignore")  # separation in rare levels is part of the job
    report.write_section(PAGE, "machine", report.machine())
    results = shown(
        race
        for topic in (races, cliffs, factors, splits, pairs, resampling, selection, penalties)
        for race in topic.races()
    )
    if wrong := [race for race in results if not race.difference <= race.allowed]:
        raise SystemExit(f"The answers disagree: {wrong}")
    header = ["Job", "Peer", "cvglm", "Peer's time", "Ratio", "Target", "Difference"]
    report.write_section(PAGE, "races", table(header, map(report.race_row, results)))
    report.draw_chart(results)
    headlines = [race for race in results if race.job in HEADLINES or race.peer == "boot::cv.glm"]
    rows = [report.race_row(race)[:5] for race in headlines]
    report.write_section("README.md", "headline", table(header[:5], rows))

    header = ["Job", "Time at 1e6 rows over 1e5 (target 13)", "Peak memory in designs (target 4)"]
    rows = [
        [name, f"{growth:.1f}", f"{memory:.1f}"] for name, growth, memory in shown(survey.scaling())
    ]
    report.write_section(PAGE, "scaling", table(header, rows))
    header = ["Leave-one-out, 10 predictors", f"{survey.SMALL:,} rows", "Many rows", "Time"]
    rows = [
        [name, seconds(small), f"{n:,}", seconds(large)]
        for name, small, n, large in shown(survey.other_jobs())
    ]
    report.write_section(PAGE, "others", table(header, rows))
    rows = [[name, seconds(time)] for name, time in shown(selection.large_jobs())]
    report.write_section(PAGE, "selection", table(["Selection in each split", "Time"], rows))
    cliffs.write_tables(PAGE)
    rows = [[name, seconds(time)] for name, time in shown(survey.start_up())]
    report.write_section(PAGE, "start-up", table(["A new process", "Time"], rows))


if __name__ == "__main__":
    main()
