"""A group's rows: per label, the configuration that each fold's validation prefers, or every configuration."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recexp.core.text import as_typed, is_number
from recexp.report.experiments import Group

Trial = Any  # a named tuple with the columns of `Group.trials`


@dataclass(eq=False)
class Row:
    """One line of a table. `trials` are those that it is scored on; `tried` all that it was chosen from."""

    label: str
    trials: list[Trial]
    tried: list[Trial]
    varied: list[str]
    status: str = "ok"
    competes: bool = True  # False for one of several configurations among which nothing may choose
    was_chosen: bool = False
    preferred_in_folds: int | None = None  # for one of several configurations
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def algorithm(self) -> str:
        return self.tried[0].algorithm

    @property
    def budget(self) -> int:
        """Configurations tried per fold."""
        return max(Counter(fold for fold, _ in {(t.fold, t.params) for t in self.tried}).values())

    def settings_by_fold(self) -> dict[int, dict[str, Any]]:
        params = {trial.fold: trial.params for trial in self.trials} if self.varied else {}
        return {fold: {k: v for k, v in json.loads(text).items() if k in self.varied} for fold, text in params.items()}

    @property
    def setting(self) -> str:
        """The swept parameters, with their range where the folds chose differently."""
        chosen, words = list(self.settings_by_fold().values()), []
        for key in self.varied if chosen else ():
            values = list({repr(params[key]): params[key] for params in chosen}.values())
            if len(values) > 1 and all(is_number(value) for value in values):
                ends = [end if isinstance(end, int) else float(f"{end:.2g}") for end in (min(values), max(values))]
                words.append(f"{key}={ends[0]:g}..{ends[1]:g}")
            else:
                words.append(f"{key}={'/'.join(map(as_typed, values))}")
        return " ".join(words)


def _grouped(trials: Iterable[Trial], *columns: str) -> dict[tuple, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[tuple(getattr(trial, column) for column in columns)].append(trial)
    return groups


def standings(group: Group, every_configuration: bool) -> list[Row]:
    groups = _grouped(group.trials.itertuples(index=False), "label", "algorithm", "protocol")
    shared_names = Counter(label for label, _, _ in groups)
    rows: dict[frozenset[str], Row] = {}
    for (label, _, _), trials in groups.items():
        if shared_names[label] > 1:
            label = f"{label} [{group.experiments[trials[0].experiment].manifest['name']}]"
        configurations = _grouped(trials, "params")
        resolved = [json.loads(params) for (params,) in configurations]
        varied = [key for key, value in resolved[0].items() if any(other.get(key) != value for other in resolved)]
        chosen = _choose(trials)
        if chosen and not every_configuration:
            new = [Row(label, chosen, trials, varied, was_chosen=len(configurations) > 1)]
        else:
            alone = len(configurations) == 1
            new = [Row(label, own, own, varied, competes=alone) for own in configurations.values()]
            preferred = Counter(params for _, params in {(trial.fold, trial.params) for trial in chosen})
            for row in new if chosen and not alone else ():
                row.preferred_in_folds = preferred[row.trials[0].params]
        for row in new:
            row.status = _status(row, group)
            rows.setdefault(frozenset(trial.trial for trial in row.tried), row)  # found twice, shown once
    return list(rows.values())


def _choose(trials: list[Trial]) -> list[Trial]:
    """Per fold, the seeds of the configuration with the least mean validation error."""
    chosen = []
    for in_fold in _grouped(trials, "fold").values():
        candidates = [
            seeds
            for seeds in _grouped(in_fold, "params").values()
            if all(trial.status == "ok" and not np.isnan(trial.choice_error) for trial in seeds)
        ]
        if candidates:
            # Ties go by the parameters' text, so the order within a spec has no say.
            chosen += min(
                candidates, key=lambda seeds: (sum(t.choice_error for t in seeds) / len(seeds), seeds[0].params)
            )
    return chosen


def _status(row: Row, group: Group) -> str:
    for trial in row.trials:
        if trial.status != "ok":
            return trial.status
    done = len({trial.fold for trial in row.trials})
    return "ok" if done == len(group.folds) else f"{done} of {len(group.folds)} folds"


def mean_and_deviation(values: list[float]) -> tuple[float, float]:
    mean = sum(values) / len(values)
    return mean, (sum((v - mean) ** 2 for v in values) / (len(values) - 1)) ** 0.5 if len(values) > 1 else np.nan
