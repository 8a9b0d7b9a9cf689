"""Earlier formats of a results folder, read as the current one. Their files are never rewritten for it."""

import csv
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recexp.core.files import digest

LARGEST_OLD_COUNT = np.iinfo(np.uint16).max
# As they were in format 1, whatever they are now.
_BUILT_IN = "Mean Baseline CF MF-ALS CF_MF1.0 CF_MF2.0 KNN CP-KNN NG-KNN CR-KNN NSVD SVD-KNN BiasedMF SVD++ BayesMF"
_UNTUNED = ("Mean", "Baseline", "Blend")
_EQUAL_FACTORS = "`init: constant` makes all K factors equal, so K matters little."
_WITHDRAWN_ADVICE = "the constant start keeps the model at rank 1 for any K. Set `init: random`."
# Parameters that came after format 2, in the order of their fields, each with the value that the model had before.
_ADDED_PARAMETERS: dict[str, dict[str, Any]] = {
    "MF-ALS": {"reg_per_rating": False, "init_std": 0.1},
    "iALS": {"alpha": 0.0},
}


def with_added_parameters(algorithm: str, params: dict[str, Any]) -> dict[str, Any]:
    """What an older folder would say today, so that it shares a table's row with a new run of the same model."""
    added = _ADDED_PARAMETERS.get(algorithm, {})
    return params | {key: value for key, value in added.items() if key not in params}


def without_added_parameters(algorithm: str, params: dict[str, Any]) -> dict[str, Any]:
    """What a trial's id is made from. A new parameter at its old value leaves the id as it was."""
    added = _ADDED_PARAMETERS.get(algorithm, {})
    return {key: value for key, value in params.items() if (key, value) not in added.items()}


def without_withdrawn_advice(inert: dict[str, str]) -> dict[str, str]:
    """Folders of format 2 may hold advice that often raised the error."""
    return {key: _EQUAL_FACTORS if advice == _WITHDRAWN_ADVICE else advice for key, advice in inert.items()}


def with_all_counts(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A fold's file once had two counts of 16 bits. No pair could repeat, and a history was its training rows."""
    user_rows, item_rows = arrays.get("user_training_ratings"), arrays.get("item_training_ratings")
    if user_rows is None or item_rows is None or not user_rows.dtype == item_rows.dtype == np.uint16:
        return arrays
    of_users = dict.fromkeys(("user_training_ratings", "history_lengths"), user_rows.astype(np.int32))
    of_items = dict.fromkeys(("item_training_ratings", "item_training_users"), item_rows.astype(np.int32))
    return arrays | of_users | of_items


def record_from_1(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a field per error."""
    test = {name: record[name] for name in ("mae", "rmse", "mse") if record[name] is not None}
    validation = {name: record[f"val_{name}"] for name in ("mae", "rmse") if record[f"val_{name}"] is not None}
    return record | {"test": test, "validation": validation}


def manifest_from_1(manifest: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Format 1 did not say which code ran, which figures were drawn, or what results.csv held."""
    entries, results, labels = manifest["spec"]["algorithms"], _rows(folder / "results.csv"), {}
    for entry in entries:
        # A plug-in's code and a blend's members show only in the trials' ids, so only equal trials are pooled.
        own = sorted({row["trial"] for row in results if row["algorithm"] == entry["name"] and row["trial"]})
        has_equal_factors = entry["name"].startswith("CF_MF") and entry.get("init") == "constant"
        labels[entry["label"]] = {
            "revision": "1" if entry["name"] in _BUILT_IN.split() else f"1-{digest(own)}",
            "is_tunable": entry["name"] not in _UNTUNED,
            "limits": {"weight_prior": [1]},
            "inert": {"K": _EQUAL_FACTORS} if has_equal_factors else {},
        }
    swept = {"train_fraction", *(re.sub(r"\W", "_", key) for entry in entries for key in entry)}
    figures = ["learning_curves.png", *(f"error_and_time_vs_{key}.png" for key in sorted(swept))]
    counted = sum(int(row["trials"] or 0) for row in _rows(folder / "summary.csv"))
    is_cut = manifest["complete"] and len(results) < counted
    return manifest | {
        "labels": labels,
        "figures": [name for name in figures if (folder / name).exists()],
        "results_digest": "of more rows" if is_cut else None,
    }


def manifest_from_2(manifest: dict[str, Any]) -> dict[str, Any]:
    entries = [with_added_parameters(entry["name"], entry) for entry in manifest["spec"]["algorithms"]]
    return manifest | {"spec": manifest["spec"] | {"algorithms": entries}}


def results_from_2(results: pd.DataFrame) -> pd.DataFrame:
    trials = zip(results["algorithm"], results["params"], strict=True)
    return results.assign(params=[json.dumps(with_added_parameters(name, json.loads(text))) for name, text in trials])


def _rows(path: Path) -> list[dict[str, str]]:
    with suppress(OSError, ValueError, csv.Error), path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))
    return []  # reading the results will say what is wrong
