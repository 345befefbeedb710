"""Writes measurements into the manual."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import matplotlib.pyplot as plt
from threadpoolctl import threadpool_info

from .inputs import ROOT
from .races import Race


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.1 else f"{value * 1000:.3g} ms"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.2g}×" if ratio < 1 else f"{ratio:.1f}×"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def write_section(page: str, name: str, text: str) -> None:
    """Replace what stands between ``<!-- name -->`` and ``<!-- end -->``."""
    path = ROOT / page
    pattern = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    path.write_text(pattern.sub(lambda _: f"{text}\n", path.read_text("utf-8"), count=1), "utf-8")


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    packages = ("numpy", "scipy", "pandas", "patsy", "statsmodels", "scikit-learn", "glum")
    script = "cat(sprintf('R %s, boot %s', getRversion(), packageDescription('boot')$Version))"
    r = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}, "
        f"{blas['internal_api']} with its {blas.get('architecture')} kernels, "
        f"Python {platform.python_version()}, "
        f"{', '.join(f'{name} {version(name)}' for name in packages)}, {r}."
    )


def race_row(race: Race) -> list[str]:
    target = (
        ""
        if race.target is None
        else times(race.target) + " **missed**" * (race.ratio < race.target)
    )
    theirs = seconds(race.theirs) + " (extrapolated)" * race.is_extrapolated
    return [
        race.job,
        race.peer,
        seconds(race.ours),
        theirs,
        times(race.ratio),
        target,
        f"{race.difference:.0e}",
    ]


def draw_chart(races: list[Race]) -> None:
    figure, ax = plt.subplots(figsize=(10, 0.33 * len(races) + 1), layout="constrained")
    places = range(len(races))
    bars = ax.barh(places, [race.ratio - 1 for race in races], left=1, color="#1f6fb4")
    ax.bar_label(bars, [times(race.ratio) for race in races], padding=3, fontsize=9)
    ax.plot(
        [race.target for race in races],
        places,
        "|",
        color="#d9641e",
        markersize=14,
        markeredgewidth=2,
        label="Target",
    )
    ax.set_yticks(places, [f"{race.job} ({race.peer})" for race in races], fontsize=9)
    ax.set(xscale="log", xlabel="The peer's time over cvglm's", ylim=(len(races) - 0.5, -0.5))
    ratios = [race.ratio for race in races]
    ax.set_xlim(min(ratios) / 3, 4 * max(ratios))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(ROOT / "docs" / "performance.png", dpi=100)
