"""What a run writes about itself: `results.csv`, `manifest.json` and the test rows of each fold."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from recexp.core import machine
from recexp.core.files import write_text
from recexp.core.text import csv_text
from recexp.data.splits import make_fold
from recexp.experiment.plan import Plan, Trial
from recexp.experiment.record import Record
from recexp.experiment.store import RESULTS, Store

COLUMNS = [
    *("algorithm", "label", "N", "K", "params", "fold", "seed", "status", "mae", "rmse", "mse", "val_mae", "val_rmse"),
    *("epochs", "n_train", "n_test", "fallback_share", "fit_seconds", "predict_seconds", "shared_seconds"),
    *("train_fraction", "estimate", "still_improving", "note", "trial"),
]
_LARGEST_COUNT = np.iinfo(np.uint16).max


def results_frame(trials: Iterable[Trial], records: Mapping[str, Record]) -> pd.DataFrame:
    """A row per finished trial and label, in the spec's order."""
    rows = {
        (t.label, t.id): _row(t, records[t.id]) for t in sorted(trials, key=lambda t: t.position) if t.id in records
    }
    frame = pd.DataFrame(list(rows.values()), columns=COLUMNS)
    measures = [name for name in COLUMNS if name.endswith(("ae", "se", "_share", "_seconds"))]
    for name in ("N", "K", "epochs"):
        with suppress(TypeError, ValueError):  # a plug-in's N or K may be anything
            frame[name] = frame[name].astype("Int64")
    return frame.astype(dict.fromkeys(measures, float))


def _row(trial: Trial, record: Record) -> dict[str, Any]:
    weights = ", ".join(f"{member['weight']:.3f} {member['label']}" for member in record.members)
    return vars(record) | {
        "algorithm": trial.algorithm.model.name,
        "label": trial.label,
        "N": trial.params.get("N"),
        "K": trial.params.get("K"),
        "params": json.dumps(trial.params),
        "fold": trial.fold.number,
        "seed": trial.seed,
        "n_train": trial.fold.n_train,
        "n_test": trial.fold.n_test,
        "train_fraction": trial.fold.train_fraction,
        "estimate": trial.params["estimate"],
        "note": record.message or weights,
        "trial": trial.id,
    }


def write_results(store: Store, plan: Plan, results: pd.DataFrame, jobs: int, is_complete: bool) -> None:
    """The manifest claims the folder, and counts as complete only while the CSV beside it is its own."""
    store.write_manifest(manifest := _manifest(store, plan, jobs) | {"complete": False})
    write_text(store.folder / RESULTS, csv_text(results))
    if is_complete:
        store.write_manifest(manifest | {"complete": True})


def _manifest(store: Store, plan: Plan, jobs: int) -> dict[str, Any]:
    spec, data, ratings = plan.spec, plan.data, plan.data.ratings
    spec_file = None
    if spec.path and spec.is_named_by_file:
        with suppress(ValueError):  # on another drive
            spec_file = os.path.relpath(spec.path.resolve(), store.folder.resolve())
    return {
        "name": spec.name,
        "spec_file": spec_file,
        "spec": spec.resolved(),
        "data": {
            "title": data.title,
            "digest": data.digest,
            "ratings": len(ratings),
            "users": ratings.n_users,
            "items": ratings.n_items,
            "notes": data.notes,
        },
        "folds": [{k: v for k, v in fold._asdict().items() if k != "smallest_fit"} for fold in plan.folds],
        "versions": machine.versions(),
        "hardware": machine.hardware() | {"jobs": jobs},
    }


def write_test_rows(store: Store, plan: Plan) -> None:
    """Enough for `compare` to test, slice and export predictions with no dataset at hand."""
    ratings = plan.data.ratings
    if not store.fold_file(plan.data.digest):
        ids = {"user_ids": ratings.user_ids.tolist(), "item_ids": ratings.item_ids.tolist()}
        store.save_fold_file(plan.data.digest, ids, {})
    for planned in plan.folds:
        if store.fold_file(planned.digest):
            continue
        fold = make_fold(plan.data, plan.spec.split, planned.number, planned.train_fraction)
        arrays = {"rating": ratings.value[fold.test]}
        for name, side, size in (("user", ratings.user, ratings.n_users), ("item", ratings.item, ratings.n_items)):
            arrays[name] = side[fold.test]
            counts = np.bincount(side[fold.train], minlength=size)
            arrays[f"{name}_training_ratings"] = counts.clip(max=_LARGEST_COUNT).astype(np.uint16)
        store.save_fold_file(planned.digest, {}, arrays)
