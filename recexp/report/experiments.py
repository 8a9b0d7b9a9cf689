"""Find results folders, and sort their trials into groups: the same data, test rows and estimate.

Rounding alone lowers MAE, so medians never meet means.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recexp.core.errors import InputError
from recexp.core.files import digest
from recexp.core.text import label_from_cell
from recexp.experiment.store import MANIFEST, RESULTS, Store

_TEXT_COLUMNS = ("algorithm", "label", "params", "status", "estimate", "note", "trial")
_MEASURES = (
    "mae",
    "rmse",
    "mse",
    "val_mae",
    "val_rmse",
    "epochs",
    "fit_seconds",
    "predict_seconds",
    "shared_seconds",
    "fallback_share",
)


@dataclass(frozen=True, eq=False)
class Experiment:
    store: Store
    manifest: dict[str, Any]
    results: pd.DataFrame

    @property
    def spec(self) -> dict[str, Any]:
        return self.manifest["spec"]

    def varied(self, label: str) -> dict[str, list[Any]]:
        """The parameters that take several values under a label, with those values."""
        values: dict[str, dict[str, Any]] = {}
        for params in self._params_by_label.get(label, ()):
            for key, value in json.loads(params).items():
                values.setdefault(key, {})[repr(value)] = value
        return {key: list(seen.values()) for key, seen in values.items() if len(seen) > 1}

    @cached_property
    def _params_by_label(self) -> dict[str, Any]:
        return self.results.groupby("label")["params"].unique().to_dict()


@dataclass(eq=False)
class Group:
    """`trials` has the columns of results.csv, and `experiment`: a position in `experiments`."""

    folds: list[dict[str, Any]]
    estimate: str
    experiments: list[Experiment] = field(default_factory=list)
    _parts: list[pd.DataFrame] = field(default_factory=list)

    def add(self, experiment: Experiment, folds: list[dict[str, Any]]) -> None:
        results, spec = experiment.results, experiment.spec
        is_at_fraction = np.isclose(results["train_fraction"], folds[0]["train_fraction"], rtol=1e-8)
        if (rows := results[is_at_fraction & (results["estimate"] == self.estimate)]).empty:
            return
        # Validation errors can be set against each other only under one protocol.
        protocol = digest([(f["validation_digest"], f["scale"]) for f in folds], spec["clip"], spec["select_by"])
        seconds = rows["fit_seconds"] + rows["predict_seconds"] + rows["shared_seconds"]
        choice_error = rows[f"val_{spec['select_by']}"]
        self._parts.append(
            rows.assign(experiment=len(self.experiments), protocol=protocol, seconds=seconds, choice_error=choice_error)
        )
        self.experiments.append(experiment)

    @cached_property
    def trials(self) -> pd.DataFrame:
        trials = pd.concat(self._parts, ignore_index=True)
        succeeded_first = trials.sort_values("status", key=lambda status: status != "ok", kind="stable")
        return succeeded_first.drop_duplicates(["label", "trial"]).sort_index().reset_index(drop=True)

    @property
    def data(self) -> dict[str, Any]:
        return self.experiments[0].manifest["data"]

    @property
    def split(self) -> dict[str, Any]:
        return self.experiments[0].spec["split"]

    @property
    def train_fraction(self) -> float:
        return self.folds[0]["train_fraction"]

    @property
    def n_test(self) -> int:
        return sum(fold["n_test"] for fold in self.folds)

    @property
    def split_words(self) -> str:
        split = self.split
        match split["method"]:
            case "kfold":
                words = f"{split['folds']} {'random' if split['shuffle'] else 'consecutive'} folds"
            case "holdout":
                words = f"a random {split['test'] * 100:g}% held out"
            case "temporal" if "test_from" in split:
                words = f"test from {split['test_from']}" + (
                    f" until {split['test_until']}" if "test_until" in split else ""
                )
            case "temporal":
                words = f"the last {split['test'] * 100:g}% by time held out"
            case "leave_out":
                words = f"each user's {split['pick']} {split['n']} held out"
            case _:
                words = "the given split"
        words += ", cold pairs dropped" if split["cold"] == "drop" else ""
        return words + (f", {self.train_fraction * 100:g}% of training rows" if self.train_fraction < 1 else "")

    @property
    def title(self) -> str:
        return f"{self.data['title']}, {self.split_words}" + (", median estimates" if self.estimate == "median" else "")


def read_experiment(folder: Path) -> Experiment | None:
    store = Store(folder)
    if (manifest := store.manifest()) is None:
        return None
    try:
        results = pd.read_csv(
            folder / RESULTS,
            dtype=dict.fromkeys(_TEXT_COLUMNS, object) | dict.fromkeys((*_MEASURES, "train_fraction"), float),
            keep_default_na=False,
            na_values=dict.fromkeys((*_MEASURES, "N", "K"), ("",)),
        )
        if not results["trial"].str.fullmatch("[0-9a-f]{20}").all():
            raise ValueError("a row is cut short or altered")
        for name in ("label", "note"):
            results[name] = results[name].map(label_from_cell)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{folder / RESULTS}: missing or damaged ({error}). Run its spec again to rewrite it."
        ) from error
    return Experiment(store, manifest, results)


def find_experiments(paths: Iterable[Path]) -> list[Experiment]:
    found: dict[Path, Experiment] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such folder. Give a folder that `recexp run` wrote, or one above it.")
        folders = [path.parent] if path.is_file() else sorted(each.parent for each in path.rglob(MANIFEST))
        experiments = {}
        for folder in folders:
            if experiment := read_experiment(folder):
                experiments[folder.resolve()] = experiment
            elif (folder / "trials").is_dir():
                raise InputError(f"{folder / MANIFEST}: damaged. Run its spec again to rewrite it.")
        if not experiments:
            raise InputError(f"{path}: no results here. Make some with `recexp run SPEC.yaml`.")
        found |= experiments
    return list(found.values())


def groups_of(experiments: Iterable[Experiment]) -> list[Group]:
    groups: dict[tuple[str, ...], Group] = {}
    for experiment in experiments:
        by_fraction: dict[float, list[dict[str, Any]]] = {}
        for fold in experiment.manifest["folds"]:
            by_fraction.setdefault(fold["train_fraction"], []).append(fold)
        for folds, estimate in product(by_fraction.values(), ("mean", "median")):
            key = (estimate, *(fold["digest"] for fold in folds))
            groups.setdefault(key, Group(folds, estimate)).add(experiment, folds)
    return [group for group in groups.values() if group.experiments]
