import json
from pathlib import Path

import pandas as pd
import pytest

import recexp
from recexp.experiment.runner import Runner
from tests.helpers import SCORES, cli, random_frame, write_spec

ALGORITHMS = ["Baseline", {"name": "KNN", "N": [3, 9]}]
DATASETS = ["z.csv", {"path": "a.csv", "title": "The A", "split": {"method": "holdout"}}]


@pytest.fixture(autouse=True)
def files(isolated):
    for seed, name in enumerate(("z.csv", "a.csv")):
        random_frame(seed=seed).to_csv(name, index=False)


def spec(datasets=DATASETS, **keys):
    return write_spec(**{"datasets": datasets, "split": {"folds": 2}, "algorithms": ALGORITHMS} | keys)


def test_each_dataset_gets_the_results_of_a_spec_of_its_own():
    both = recexp.run(spec(), figures=False)
    assert both["dataset"].unique().tolist() == ["z.csv", "The A"]
    for title, keys in {
        "z.csv": {"dataset": "z.csv", "split": {"folds": 2}},
        "The A": {"dataset": "a.csv", "split": "holdout"},
    }.items():
        alone = recexp.run(keys | {"algorithms": ALGORITHMS}, f"alone/{title}", figures=False)
        pd.testing.assert_frame_equal(both[both["dataset"] == title][SCORES].reset_index(drop=True), alone[SCORES])
    assert recexp.compare("results")["dataset"].unique().tolist() == ["z.csv", "The A"]


def test_a_spec_that_grows_is_reordered_or_retitled_computes_only_what_is_new():
    cli("run", write_spec(dataset="z.csv", split={"folds": 2}, algorithms=ALGORITHMS), "--no-figures")
    assert "3 ran, 6 reused" in cli("run", spec(), "--no-figures").stderr
    assert "0 ran, 9 reused" in cli("run", spec([DATASETS[1] | {"title": "B"}, "z.csv"]), "--no-figures").stderr
    assert recexp.compare("results")["dataset"].unique().tolist() == ["B", "z.csv"]
    assert "0 ran, 3 reused" in cli("run", "spec.yaml", "--dataset", "b", "--no-figures").stderr
    assert "Name one with --dataset: B, z" in cli("fit", "spec.yaml", "--model", "m", status=2).stderr
    assert "trained on all 260" in cli("fit", "spec.yaml", "--model", "m", "--dataset", "z.csv").stderr


def test_one_dataset_with_two_splits_has_two_columns():
    twice = spec(["z.csv", {"path": "z.csv", "split": "holdout"}])
    first, again = (recexp.run(twice, figures=False) for _ in range(2))
    assert first["fit_seconds"].equals(again["fit_seconds"])
    assert {"z.csv (2 random folds) mae", "z.csv (a random 20% held out) mae"} < set(
        recexp.compare("results", main=True)
    )


def test_set_reaches_every_dataset_or_the_one_that_it_names():
    cli("run", spec(), "--no-figures", "--set", "split.seed=4", "--set", "datasets.0.split.folds=3")
    splits = [json.loads(path.read_text())["spec"]["split"] for path in sorted(Path("results").rglob("manifest.json"))]
    assert [(split["seed"], split.get("folds")) for split in splits] == [(4, None), (4, 3)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("datasets:\n - z.csv\n - nowhere.csv\n", r"line 3 \(on nowhere\): no such file"),
        ("datasets:\n - z.csv\n - path: a.csv\n   split:\n    fold: 2\n", "line 5 .*Did you mean 'folds'"),
        ("datasets:\n - z.csv\n - {path: a.csv, titel: A}\n", "line 3: .*Did you mean 'title'"),
        ("datasets: [z.csv, z.csv]\n", "twice"),
        ("datasets: z.csv\n", "is a list"),
        ("dataset: a.csv\ndatasets: [z.csv]\n", "line 2: .*both"),
    ],
)
def test_a_bad_dataset_is_refused_before_any_runs(text, words):
    Path("spec.yaml").write_text(text + "algorithms: [Mean]\n")
    with pytest.raises(recexp.InputError, match=words):
        recexp.run("spec.yaml")
    assert not Path("results").exists()


def test_a_dataset_that_a_stopped_run_did_not_reach_is_named(monkeypatch):
    run = Runner.run
    monkeypatch.setattr(Runner, "run", lambda runner: (run(runner), 1 / 0))
    with pytest.raises(ZeroDivisionError):
        recexp.run(spec())
    assert "No results here on The-A, which the spec also lists." in recexp.compare("results").attrs["audit"]
