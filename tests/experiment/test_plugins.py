import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

import recexp
from tests.experiment.test_interruptions import start, wait_until
from tests.helpers import INPUTS, cli, write_spec

MORE = """
import os, pathlib, re
import numpy as np
import recexp
from recexp.models.neighbours.knn import KNN
from unruly import Steady

class Late(Steady):
    def score(self, pairs):
        from helpers_of_mine.levels import LEVEL
        return np.full(len(pairs), LEVEL)

class NoNumber(Steady):
    def score(self, pairs):
        return np.full(len(pairs), np.nan)

class Seeded(Steady):
    class Params(recexp.Params):
        seed: int = 0

class OwnSimilarity(KNN):
    def measure(self, side):
        measure, values = super().measure(side)
        return measure, values**3

class Stuck(Steady):
    def learn(self, train):
        pathlib.Path(f"pid-{os.getpid()}").touch()
        re.match("(a+)+b", "a" * 99)

class Library:
    def __init__(self, means):
        self.means = means

class Wrapper(recexp.Model):
    _model = None

    def learn(self, train):
        self._model = Library(train.item_means)

    def score(self, pairs):
        return self._model.means[pairs.item] if self._model else np.zeros(len(pairs))
"""


@pytest.fixture
def spec(ratings_file):
    Path("mine/helpers_of_mine").mkdir(parents=True)
    Path("mine/helpers_of_mine/levels.py").write_text("LEVEL = 2.0")
    Path("mine/more.py").write_text(MORE)
    for name in ("unruly.py", "unruly_settings.py"):
        shutil.copyfile(INPUTS / "more" / name, Path("mine", name))
    return lambda *algorithms: write_spec(dataset=ratings_file, split={"folds": 2}, algorithms=algorithms)


def maes(spec, out="out", **options):
    return recexp.run(spec, out, figures=False, **options).groupby("label")["mae"].mean()


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_unruly_plugin_harms_only_its_own_trials(spec, jobs):
    causes = {
        "unruly.py:SortsItsInput": "changed the pairs",
        "unruly.py:Exits": "sys.exit",
        "unruly.py:Crashes": "its process ended",
        "unruly.py:GivesOneScore": "shape (1,), where (",
        "more.py:NoNumber": "gave NaN",
    }
    if os.name == "nt":  # where ctypes turns the fault into an exception
        del causes["unruly.py:Crashes"]
    names = [f"mine/{name}" for name in (*causes, "unruly.py:Steady")]
    done = cli("run", spec(*names, "Baseline"), "--jobs", jobs, status=1)
    results = pd.read_csv("results/spec/results.csv").set_index("label")
    for name, cause in causes.items():
        own = results.loc[label := name.split(":")[1]]
        assert f"failed: {label}" in done.stderr and all(cause in note for note in own["note"])
    assert (results.loc["Steady", "status"] == "ok").all() and "learning rates" not in done.stdout
    assert results.loc["Baseline", "mae"].mean() == pytest.approx(maes(spec("Baseline"))["Baseline"], abs=1e-8)


def test_an_edit_to_anything_that_it_imports_is_noticed(spec):
    path = spec("mine/unruly.py:Steady", "mine/more.py:Late")
    first = maes(path)
    Path("mine/helpers_of_mine/levels.py").write_text("LEVEL = 4.0")
    second = maes(path)
    Path("mine/unruly_settings.py").write_text("LEVEL = 4.0\n")
    third = maes(path)
    assert first["Steady"] == second["Steady"] != third["Steady"] == second["Late"] != first["Late"]
    assert (
        recexp.algorithm("mine/more.py:Late")
        .fit(recexp.load_ratings("ratings.csv"))
        .predict("u01", "i01")["prediction"][0]
        == 4
    )


def test_its_helpers_travel_to_a_cluster(spec, monkeypatch):
    from distributed import LocalCluster

    from recexp.experiment.runner import Observer

    path = spec("mine/more.py:Late", "mine/unruly.py:Exits")
    expected = maes(path, "local")
    monkeypatch.setattr(Observer, "started", lambda *_: shutil.rmtree("mine"))
    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        pd.testing.assert_series_equal(maes(path, scheduler=cluster.scheduler_address), expected)
    assert expected.notna().tolist() == [False, True]


def test_a_subclass_shares_nothing_with_its_parent(spec):
    together = maes(spec("KNN", "mine/more.py:OwnSimilarity"))
    assert together["KNN"] != together["OwnSimilarity"] == maes(spec("mine/more.py:OwnSimilarity"), "alone").iloc[0]


def test_a_parameter_named_seed_is_refused_with_the_way_out(spec):
    with pytest.raises(recexp.InputError, match=r"named `seed`.*self\.seed"):
        recexp.run(spec("mine/more.py:Seeded"))


def test_a_class_of_the_running_script_works(ratings_file):
    Path("script.py").write_text(
        "import recexp\nclass Mine(recexp.Model):\n"
        "    class Params(recexp.Params):\n        shift: float = 0\n"
        "    def learn(self, train): pass\n"
        "    def score(self, pairs): return self.train.item_means[pairs.item] + self.params.shift\n"
        "print(*set(recexp.run({'dataset': 'ratings.csv', 'algorithms': ['__main__:Mine']})['status']))"
    )
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stdout == "ok\n"


def test_a_wrapper_is_fitted_again_when_it_is_loaded(spec):
    cli("fit", spec(plugin := "mine/more.py:Wrapper"), "--model", "m")
    expected = recexp.algorithm(plugin).fit(recexp.load_ratings("ratings.csv")).predict("u01", "i01")
    pd.testing.assert_frame_equal(recexp.load_model("m", plugin).predict("u01", "i01"), expected)
    assert "u01,1," in cli("recommend", "m", "--plugin", plugin).stdout
    no_run = ("--set", "split.validation=0")
    assert "sys.exit" in cli("fit", spec("mine/unruly.py:Exits"), "--model", "m", *no_run, status=1).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a process that holds the interpreter")
@pytest.mark.parametrize("signal", [2, 9])
def test_plugins_get_a_process_per_core_and_none_outlives_the_run(spec, signal):
    with start(spec("mine/more.py:Stuck"), "--jobs", "2") as process:
        wait_until(lambda: len(list(Path().glob("pid-*"))) == 2)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal)
        message = process.communicate(timeout=30)[1]
    assert "Traceback" not in message and (signal == 9 or "Warning" not in message)
    wait_until(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in children))
