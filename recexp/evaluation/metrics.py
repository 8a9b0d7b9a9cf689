"""Every metric as a ratio of per-user sums, which is what lets one paired test serve them all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from recexp.core.errors import InputError, suggest

STORED = ("mae", "rmse", "mse")
RANKING = ("precision", "recall", "ndcg")
METRICS = (*STORED, "nmae", "fcp", *RANKING)


class Predicted(NamedTuple):
    user: np.ndarray
    rating: np.ndarray
    prediction: np.ndarray
    n_users: int
    scale: tuple[float, float]


@dataclass(frozen=True)
class Metric:
    name: str
    cutoff: int = 10
    relevant: float | None = None

    def __post_init__(self) -> None:
        if self.name not in METRICS:
            raise InputError(f"unknown metric {self.name!r}. {suggest(self.name, METRICS)}")
        if self.cutoff < 1:
            raise InputError("the cut-off must be at least 1.")

    @property
    def title(self) -> str:
        words = {"precision": "precision", "recall": "recall", "ndcg": "nDCG"}
        return f"test-item {words[self.name]}@{self.cutoff}" if self.name in RANKING else self.name.upper()

    @property
    def sign(self) -> int:
        """+1 where less is better."""
        return -1 if self.name in ("fcp", *RANKING) else 1

    def threshold(self, scale: tuple[float, float]) -> float:
        """A rating is relevant from three quarters of the way up the scale: 4 on 1..5."""
        return scale[0] + 0.75 * (scale[1] - scale[0]) if self.relevant is None else self.relevant

    def value(self, total: np.ndarray | float, count: np.ndarray | float) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = np.divide(total, count)
            return np.sqrt(np.maximum(ratio, 0)) if self.name == "rmse" else ratio

    def per_user(self, rows: Predicted) -> np.ndarray:
        """Two rows, totals and counts, with a column per user."""
        if self.name == "fcp":
            return _concordant_pairs(rows)
        if self.name in RANKING:
            return self._ranking_quality(rows)
        error = rows.prediction - rows.rating
        loss = error**2 if self.name in ("rmse", "mse") else np.abs(error)
        if self.name == "nmae":
            loss = loss / (rows.scale[1] - rows.scale[0] or 1)
        return np.array([_sum(rows, loss), _sum(rows, None)])

    def _ranking_quality(self, rows: Predicted) -> np.ndarray:
        if self.name == "ndcg":
            gain = rows.rating - min(rows.scale[0], rows.rating.min())
            reached, possible = (
                _sum(rows, gain * self._exposure(rows.user, by, discounted=True))
                for by in (rows.prediction, rows.rating)
            )
        else:
            is_relevant = rows.rating >= self.threshold(rows.scale)
            reached = _sum(rows, is_relevant * self._exposure(rows.user, rows.prediction, discounted=False))
            possible = _sum(rows, is_relevant) if self.name == "recall" else np.minimum(_sum(rows, None), self.cutoff)
        return np.array([np.divide(reached, possible, out=np.zeros(rows.n_users), where=possible > 0), possible > 0])

    def _exposure(self, user: np.ndarray, score: np.ndarray, discounted: bool) -> np.ndarray:
        """The weight of each row's place in its user's list. Tied rows share their places' weights equally."""
        order = np.lexsort((-score, user))
        user, score = user[order], score[order]
        place = np.arange(len(user)) - np.searchsorted(user, user)
        weight = (place < self.cutoff) / (np.log2(place + 2) if discounted else 1)
        tie = np.r_[0, (user[1:] != user[:-1]) | (score[1:] != score[:-1])].cumsum()
        exposure = np.empty(len(user))
        exposure[order] = (np.bincount(tie, weight) / np.bincount(tie))[tie]
        return exposure


def _sum(rows: Predicted, values: np.ndarray | None) -> np.ndarray:
    return np.bincount(rows.user, values, rows.n_users).astype(float)


def _concordant_pairs(rows: Predicted) -> np.ndarray:
    """Among a user's pairs of unequal ratings, those predicted in order; a predicted tie counts half.

    Two unequal ratings first differ at one bit of their ranks, so a rank sum per bit counts every pair once.
    """
    level = np.unique(rows.rating, return_inverse=True)[1]
    sums = np.zeros((2, rows.n_users))
    for bit in range(int(level.max()).bit_length()):
        group = pd.factorize(rows.user.astype(np.int64) << 32 | level >> (bit + 1))[0]
        is_high = level >> bit & 1
        rank = pd.Series(rows.prediction).groupby(group).rank().to_numpy()
        high, low = np.bincount(group, is_high)[group], np.bincount(group, 1 - is_high)[group]
        sums += [_sum(rows, is_high * (rank - (high + 1) / 2)), _sum(rows, is_high * low)]
    return sums
