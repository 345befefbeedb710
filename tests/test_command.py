import json
import subprocess
import sys

import pytest

from cvglm._cli import main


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


def test_a_falling_range_is_not_taken_for_all_sizes(capsys):
    with pytest.raises(SystemExit):
        main(["data/auto.csv", "mpg ~ weight + year", "--select", "forward", "--sizes", "2-1"])
    assert "a range in '2-1' falls" in capsys.readouterr().err
