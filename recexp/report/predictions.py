"""A group's stored per-rating predictions: metrics, slices and export."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from recexp.core.errors import InputError
from recexp.data.ratings import RARE_BELOW
from recexp.evaluation.metrics import Metric, Predicted
from recexp.report.experiments import Group
from recexp.report.rows import Row, Trial

HEAVY_FROM = 100
SLICES = {"cold": (0, 1), "rare": (1, RARE_BELOW), "middle": (RARE_BELOW, HEAVY_FROM), "heavy": (HEAVY_FROM, np.inf)}


class NoPredictionsError(InputError):
    def __init__(self, group: Group, trial: Trial) -> None:
        folder = group.experiments[trial.experiment].store.folder
        super().__init__(
            f"{folder} lacks its per-rating files (trials/ and folds/). Copy them too, or run its spec again."
        )


@dataclass
class StoredPredictions:
    group: Group
    _files: dict[str, tuple[dict[str, Any], dict[str, np.ndarray]]] = field(default_factory=dict)

    def _fold_file(self, name: str, trial: Trial) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        if name not in self._files:
            found = (experiment.store.fold_file(name) for experiment in self.group.experiments)
            if (content := next(filter(None, found), None)) is None:
                raise NoPredictionsError(self.group, trial)
            self._files[name] = content
        return self._files[name]

    def test_rows(self, trial: Trial) -> dict[str, np.ndarray]:
        return self._fold_file(self.group.folds[trial.fold - 1]["digest"], trial)[1]

    def of(self, trial: Trial) -> Predicted:
        rows, experiments = self.test_rows(trial), self.group.experiments
        found = (each.store.load(trial.trial) for each in (experiments[trial.experiment], *experiments))
        if (outcome := next(filter(None, found), None)) is None:
            raise NoPredictionsError(self.group, trial)
        scale = self.group.folds[trial.fold - 1]["scale"]
        return Predicted(rows["user"], rows["rating"], outcome.predictions["test"], self.group.data["users"], scale)

    def values(self, row: Row, metric: Metric) -> list[float]:
        return [float(metric.value(*metric.per_user(self.of(trial)).sum(axis=1))) for trial in row.trials]

    def per_user(self, row: Row, metric: Metric) -> np.ndarray:
        """Sums over the folds, averaged over each fold's seeds."""
        return sum(metric.per_user(self.of(trial)) * share for trial, share in _seed_shares(row))  # type: ignore[return-value]

    def slices(self, rows: Iterable[Row], metric: Metric) -> pd.DataFrame:
        """The error by how many training ratings a pair's user, or item, has."""
        lines = []
        bounds = [low for low, _ in SLICES.values()]
        for row in rows:
            for side in ("user", "item"):
                sums = np.zeros((2, len(SLICES)))
                for trial, share in _seed_shares(row):
                    test = self.test_rows(trial)
                    slice_of = np.searchsorted(bounds, test[f"{side}_training_ratings"], side="right") - 1
                    sums += share * metric.per_user(
                        self.of(trial)._replace(user=slice_of[test[side]], n_users=len(SLICES))
                    )
                for name, total, count in zip(SLICES, *sums, strict=True):
                    if count:
                        lines.append((row, f"{name} {side}s", round(count), float(metric.value(total, count))))
        return pd.DataFrame(lines, columns=["row", "slice", "ratings", "error"])

    def export(self, row: Row, trial: Trial) -> pd.DataFrame:
        ids, test = self._fold_file(self.group.data["digest"], trial)[0], self.test_rows(trial)
        columns: dict[str, Any] = {"dataset": self.group.title, "label": row.label, "params": trial.params}
        columns |= {"fold": trial.fold, "seed": trial.seed}
        for side in ("user", "item"):
            columns[side] = pd.Series(np.array(ids[f"{side}_ids"], object)[test[side]], dtype=object)
        is_cold = (test["user_training_ratings"][test["user"]] == 0) | (
            test["item_training_ratings"][test["item"]] == 0
        )
        return pd.DataFrame(
            columns | {"rating": test["rating"], "prediction": self.of(trial).prediction, "fallback": is_cold}
        )


def _seed_shares(row: Row) -> list[tuple[Trial, float]]:
    folds = [trial.fold for trial in row.trials]
    return [(trial, 1 / folds.count(trial.fold)) for trial in row.trials]
