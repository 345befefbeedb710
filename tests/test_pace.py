"""Long work is announced once, early. The clock is a stand-in, so nothing here waits."""

import itertools
import warnings

import pytest
from awkward_problems import awkward

from cvglm import CVGLMError, RollingOrigin, cv_glm
from cvglm._common.workers import Stage
from cvglm._procedures.plain import Plain
from cvglm._validation import pace
from cvglm._validation.runner import SERIAL

pytestmark = pytest.mark.filterwarnings("error::cvglm.CVGLMWarning")  # those of pace too


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(pace, "monotonic", lambda: now[0])
    return now


def warnings_of(clock, repeats, tasks, seconds):
    """Each warning's time and text, for repeats of some tasks that take ``seconds`` each."""

    def task(*_):
        clock[0] += seconds

    def repeat(*_):
        return list(SERIAL.map(task, None, range(tasks), Stage.SINGLE_FITS))

    heard = []
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *_, **__: heard.append((clock[0], str(message)))
        list(SERIAL.map(repeat, None, range(repeats), Stage.REPEATS))
    return heard


@pytest.mark.parametrize(
    ("repeats", "tasks", "seconds", "duration"),
    [(1, 80, 0.5, "40 seconds"), (30, 20, 0.5, "5 minutes"), (7200, 2, 0.5, "2 hours")],
)
def test_long_work_is_announced_once_in_its_first_seconds(clock, repeats, tasks, seconds, duration):
    [(when, message)] = warnings_of(clock, repeats, tasks, seconds)
    assert when == 2
    assert f"take a while: about {duration}." in message


@pytest.mark.parametrize(("repeats", "tasks", "seconds"), [(1, 50, 0.5), (5, 10, 0.5), (1, 1, 99)])
def test_short_or_finished_work_is_not_announced(clock, repeats, tasks, seconds):
    assert not warnings_of(clock, repeats, tasks, seconds)


def test_one_long_run_of_windows_is_announced(monkeypatch):
    ticks = itertools.count(step=5)
    monkeypatch.setattr(pace, "monotonic", lambda: next(ticks))
    data = awkward("poisson", 3000)
    with pytest.warns(match="take a while: about") as heard:
        cv_glm(data, "y ~ a", "poisson", folds=RollingOrigin(200, window=200, step=2))
    assert len(heard) == 1


def test_an_auc_of_single_rows_is_refused_before_any_fit(monkeypatch):
    monkeypatch.setattr(Plain, "fit_all_rows", None)
    with pytest.raises(CVGLMError, match="longer horizon"):
        cv_glm(awkward("binomial", 50), "y ~ a", "binomial", folds=RollingOrigin(20), cost="auc")


def test_the_start_of_the_workers_says_nothing_of_the_pace(clock):
    def answers():
        for seconds in [5] + [0.1] * 99:
            clock[0] += seconds
            yield seconds

    assert len(list(pace.Pace(100, "", has_start_up=True).follow(answers()))) == 100
