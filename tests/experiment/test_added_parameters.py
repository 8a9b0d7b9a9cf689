"""A parameter that a released model gained must not set its old results apart from new ones."""

import json
import shutil
from pathlib import Path

import pytest

import recexp
from recexp.experiment import migrations
from recexp.experiment.store import Store
from recexp.models import registry
from tests.helpers import ROOT


@pytest.mark.parametrize("name", list(migrations._ADDED_PARAMETERS))
def test_they_come_last_and_their_defaults_are_the_old_values(name):
    params = recexp.algorithm(name).params.model_dump()
    old = migrations.without_added_parameters(name, params)
    assert len(old) < len(params)
    assert list(migrations.with_added_parameters(name, old).items()) == list(params.items())


def test_an_old_folder_shares_a_row_with_a_new_run_unless_that_sets_the_parameter(monkeypatch):
    monkeypatch.setattr(registry, "unsealed_edits", lambda: "")
    shutil.copytree(ROOT / "tests" / "stored" / "results_v2", "stored")
    # The sample's folds have different scales. Without one threshold for hits, no new run would share its table.
    manifest = json.loads((path := Path("stored/out/manifest.json")).read_text())
    manifest["spec"]["relevant"] = 4
    path.write_text(json.dumps(manifest))

    def rows_beside(folder, **params):
        entry = {"name": "MF-ALS", "K": [2, 3], "epochs": 3, **params}
        spec = {"dataset": "stored/ratings.csv", "split": {"folds": 2}, "algorithms": [entry]}
        recexp.run(spec, folder, figures=False)
        table = recexp.compare("stored/out", folder)
        return sorted(label for label in table["label"] if "MF-ALS" in label)

    assert rows_beside("same") == ["MF-ALS"]
    assert rows_beside("other", init_std=0.01) == ["MF-ALS [init_std: 0.01]", "MF-ALS [init_std: 0.1]"]


def test_a_stored_trial_may_lack_an_added_parameter_but_no_other():
    spec = {"dataset": {"name": "synthetic", "ratings": 2000}, "split": "holdout", "algorithms": ["MF-ALS"]}
    trial = recexp.run(spec, "out", figures=False)["trial"].iloc[0]
    store, params = Store(Path("out")), recexp.algorithm("MF-ALS").params.model_dump()
    outcome = store.load(trial)

    def is_found_without(parameter, **wanted):
        stored = {key: value for key, value in params.items() if key != parameter}
        store.save(outcome, {"algorithm": "MF-ALS", "params": stored})
        return store.load(trial, {"params": params | wanted}) is not None

    assert is_found_without("init_std")
    assert not is_found_without("init_std", init_std=0.01)
    assert not is_found_without("reg")
