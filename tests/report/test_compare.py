import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recexp
from tests.helpers import ROOT, random_frame


@pytest.fixture
def run(ratings_file):
    def run(algorithms, name="a", **keys):
        spec = {"name": name, "dataset": str(ratings_file), "split": {"folds": 3}, "algorithms": algorithms} | keys
        return recexp.run(spec, figures=False)

    return run


def audit():
    return "\n".join(recexp.compare("results").attrs["audit"])


def test_each_fold_takes_what_its_validation_prefers(run):
    results = run(["Baseline", {"name": "KNN", "N": list(range(3, 15))}])
    knn = results[results["label"] == "KNN"]
    chosen, peeked = (knn.loc[knn.groupby("fold")[column].idxmin()] for column in ("val_mae", "mae"))
    assert chosen["N"].nunique() > 1 and chosen["N"].tolist() != peeked["N"].tolist()
    table = recexp.compare("results").set_index("label")
    assert table.loc["KNN", ["mae", "mae_std"]].tolist() == pytest.approx([chosen["mae"].mean(), chosen["mae"].std()])
    assert table.loc["KNN", "gain_over_baseline"] == pytest.approx(1 - table["mae"]["KNN"] / table["mae"]["Baseline"])
    assert table["difference"].iloc[1] == pytest.approx(np.ptp(table["mae"]), abs=1e-7)
    everything = recexp.compare("results", every_configuration=True)
    assert len(everything) == 13 and everything["rank"].isna().all() and everything["preferred_in_folds"].sum() == 3


def test_without_validation_no_winner_is_picked(run):
    run(["Baseline", {"name": "KNN", "N": [1, 9, 3]}], split={"validation": 0})
    table = recexp.compare("results")
    assert table["setting"].tolist() == ["", "N=1", "N=9", "N=3"] and table["rank"].isna().all()


def test_only_the_same_test_rows_are_ranked_together_and_a_trial_shows_once(run, ratings_file):
    run(["Mean", "Baseline"])
    run([{"name": "Baseline", "label": "again"}, "KNN"], "b")
    run(["Mean", "CF"], "c", split={"folds": 3, "seed": 1})
    shutil.copytree("results/a", "results/copy of a")
    ratings_file.unlink()
    table = recexp.compare("results", "results/a")
    assert table["rank"].tolist() == [1, 2, 3, 1, 2] and set(table["label"][:3]) == {"Mean", "Baseline", "KNN"}


def test_a_trial_under_two_labels_is_listed_once(run):
    run([{"name": "KNN", "N": [2, 3]}, {"name": "KNN", "label": "other", "N": [3, 4]}])
    assert len(recexp.compare("results", every_configuration=True)) == 3


def test_a_folder_without_per_rating_files_still_ranks(run):
    run(["Mean", "Baseline"])
    shutil.rmtree("results/a/trials")
    table = recexp.compare("results")
    assert table["label"].tolist() == ["Baseline", "Mean"] and table["p_holm"].isna().all()
    with pytest.raises(recexp.InputError, match="per-rating files"):
        recexp.compare("results", metric="fcp")


def test_a_median_meets_only_medians(run):
    run(["Baseline", {"name": "KNN", "estimate": ["mean", "median"]}])
    table = recexp.compare("results")
    assert table[["estimate", "rank"]].values.tolist() == [["mean", 1], ["mean", 2], ["median", 1]]
    assert table[["gain_over_baseline", "difference"]].iloc[-1].isna().all()


def test_the_audit_is_silent_when_all_is_well(run):
    run([{"name": "Baseline", "damping": [0, 2, 500]}, "Mean"])
    assert audit() == ""


@pytest.mark.parametrize(
    ("algorithms", "words"),
    [
        ([{"name": "KNN", "N": [1, 2]}], "best N lies at the upper edge of its grid (2)"),
        ([{"name": "Baseline", "damping": {"low": 50, "high": 60}}], "damping lies at the lower edge of its range"),
        (["Baseline", {"name": "KNN", "N": 1}], "Nothing beats Baseline"),
        ([{"name": "BiasedMF", "epochs": 3}], "Still improving at the epoch limit: BiasedMF"),
        ([{"name": "KNN", "N": [1, 5, 9]}, "CF"], "3 configurations for KNN, 1 for CF"),
    ],
)
def test_the_audit_finds(run, algorithms, words):
    run(algorithms)
    assert words in audit()


def test_the_audit_finds_leaks_and_fallbacks(run):
    frame = random_frame()
    frame[:200].to_csv("train.csv", index=False)
    pd.concat([frame[:7], frame[200:].assign(user="new " + frame["user"])]).to_csv("test.csv", index=False)
    run(["Mean"], dataset={"path": "train.csv", "test_path": "test.csv"}, split={})
    assert "7 of 67 test pairs are also in training" in audit() and "90% of test pairs" in audit()


def test_damaged_and_newer_folders_are_named(run):
    run(["Mean"])
    results, manifest = Path("results/a/results.csv"), Path("results/a/manifest.json")
    results.write_text(results.read_text()[:-30])
    with pytest.raises(recexp.InputError, match=r"results\.csv: missing or damaged"):
        recexp.compare("results")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(recexp.InputError, match="Upgrade recexp"):
        recexp.compare("results")


def test_a_stored_folder_of_format_1_opens_whole_and_resumes():
    shutil.copytree(ROOT / "tests" / "stored" / "results_v1", "stored")
    table, expected = recexp.compare("stored/out", metric="fcp"), pd.read_csv("stored/expected.csv")
    for column in ("mae", "fcp", "difference", "p_holm"):
        np.testing.assert_allclose(table[column], expected[column], rtol=1e-6)
    before = pd.read_csv("stored/out/results.csv")
    assert recexp.run("stored/spec.yaml", "stored/out")["fit_seconds"].tolist() == pytest.approx(
        before["fit_seconds"].tolist()
    )
