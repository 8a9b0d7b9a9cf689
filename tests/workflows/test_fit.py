import json
from pathlib import Path

import pandas as pd
import pytest

import recexp
from recexp.experiment.runner import Observer
from recexp.experiment.spec.load import load_spec
from recexp.workflows.fit import fit_winner

SEARCH = {"name": "CP-KNN", "N": {"low": 2, "high": 11}, "trials": 4}


@pytest.mark.parametrize("seed", range(4))
def test_the_winner_has_the_best_mean_over_folds_of_its_chosen_scores(ratings_file, seed):
    spec = load_spec({"dataset": str(ratings_file), "seed": seed, "algorithms": [{"name": "KNN", "N": 30}, SEARCH]})
    winner = fit_winner(spec, None, Path("out"), 2, Observer())
    results = pd.read_csv("out/results.csv")
    expected = results.groupby(["label", "fold"])["val_mae"].min().groupby("label").mean()
    assert results.groupby(["label", "fold"]).size().max() <= 4  # the finalists' further trials are in no table
    assert (winner.label, winner.validation_score) == (expected.idxmin(), pytest.approx(expected.min()))


def test_a_searched_configuration_must_hold_up_in_every_fold(ratings_file):
    spec = {"dataset": str(ratings_file), "algorithms": [SEARCH]}
    winner = fit_winner(load_spec(spec), None, Path("out"), 2, Observer())
    results = pd.read_csv("out/results.csv")
    finalists = results.loc[results.groupby("fold")["val_mae"].idxmin(), "N"].unique().tolist()
    grid = recexp.run(spec | {"algorithms": [{"name": "CP-KNN", "N": finalists}]}, "grid", figures=False)
    assert len(finalists) > 1
    assert winner.model.params.model_dump() == json.loads(grid.groupby("params")["val_mae"].mean().idxmin())
