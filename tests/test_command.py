import json
import subprocess
import sys

import numpy as np
import pytest

from cvglm import cv_glm
from cvglm._cli import main


@pytest.fixture
def table(mtcars):
    return mtcars[["mpg", "wt"]].assign(kind=np.resize(["None", "é", "null"], 32))


@pytest.fixture
def command(tmp_path, capsys):
    def run(text, *flags, encoding="utf-8"):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode(encoding))
        code = main([str(path), "mpg ~ .", "--json", *flags])
        out, err = capsys.readouterr()
        return json.loads(out)["delta"]["raw"] if code == 0 else err

    return run


def test_main_job_loads_no_slow_library():
    script = (
        "import sys; from cvglm._cli import main;"
        "main(['data/default.csv', 'default ~ .', '--family', 'binomial']);"
        "assert not {'statsmodels', 'matplotlib', 'scipy', 'joblib'} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "0.02139653 raw, 0.02139653 adjusted" in done.stdout


@pytest.mark.parametrize(
    "save",
    [
        lambda t: t.to_csv(),
        lambda t: t.set_axis([f"car {k}" for k in range(32)]).to_csv(index_label=False),
        lambda t: "\ufeff" + t.to_csv(index=False, lineterminator="\r\n"),
        lambda t: t.to_csv(index=False).replace("\n", "\n\n") + ",,\n",
        lambda t: t.to_csv(index=False).replace(",", ", "),
        lambda t: t.to_csv(index=False).replace("\n", ",,\n"),
    ],
)
def test_files_that_need_no_flag(table, command, save):
    assert command(save(table)) == pytest.approx(cv_glm(table, "mpg ~ .").delta.raw)


@pytest.mark.parametrize(
    ("save", "flags", "encoding"),
    [
        (lambda t: t.to_csv(index=False, sep=";"), ["--sep", ";"], "utf-8"),
        (lambda t: t.to_csv(index=False, sep="\t"), ["--sep", "tab"], "utf-8"),
        (lambda t: t.to_csv(index=False, decimal=","), ["--decimal", ","], "utf-8"),
        (lambda t: "Cars\n" + t.to_csv(index=False), ["--skip-rows", "1"], "utf-8"),
        (lambda t: "Cars,,\n" + t.to_csv(index=False), ["--skip-rows", "1"], "utf-8"),
        (lambda t: "Cars, 1974\n" + t.to_csv(index=False), ["--skip-rows", "1"], "utf-8"),
        (lambda t: t.to_csv(index=False) + "20,?,None\n", ["--na", "?"], "utf-8"),
        (lambda t: t.to_csv(index=False), ["--encoding", "cp1252"], "cp1252"),
        (lambda t: t.to_csv(index=False), ["--encoding", "utf-16"], "utf-16"),
    ],
)
def test_one_line_names_the_flag_that_a_file_needs(table, command, save, flags, encoding):
    message = command(save(table), encoding=encoding)
    assert flags[0] in message
    assert message.count("\n") == 1
    found = command(save(table), *flags, encoding=encoding)
    assert found == pytest.approx(cv_glm(table, "mpg ~ .").delta.raw)


def test_files_that_cannot_be_read(table, command, capsys):
    assert "2 columns are named 'wt'" in command(table.to_csv(header=["mpg", "wt", "wt"]))
    assert "Cannot read" in command("")
    assert main(["nowhere.csv", "y ~ x"]) == 1
    assert "nowhere.csv" in capsys.readouterr().err


def test_comparisons(tmp_path, capsys):
    plot = tmp_path / "errors.png"
    formula = "mpg ~ poly(horsepower, {degree})"
    assert main(["data/auto.csv", formula, "--degrees", "1-10", "--json", "--plot", str(plot)]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["best"], answer["best_1se"], len(answer["models"])) == (7, 2, 10)
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert (
        main(["data/auto.csv", "mpg ~ horsepower", "-K", "10", "mpg ~ year", "--seed", "17"]) == 0
    )
    assert "24.27207" in capsys.readouterr().out


def test_missing_matplotlib_is_explained(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    assert main(["data/auto.csv", "mpg ~ weight", "--plot", str(tmp_path / "a.png")]) == 1
    assert "pip install matplotlib" in capsys.readouterr().err
