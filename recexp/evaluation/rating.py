"""Rating prediction, and its metrics."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recexp.core.layout import singles
from recexp.evaluation.task import HeldOut, Metric, Stage, Task, shares


class Predicted(NamedTuple):
    user: np.ndarray
    rating: np.ndarray
    prediction: np.ndarray
    n_users: int
    scale: tuple[float, float]
    cutoff: int
    least_relevant: float

    def sum(self, values: np.ndarray | None = None) -> np.ndarray:
        """Per user; with no values, the number of ratings."""
        return np.bincount(self.user, values, self.n_users).astype(float)

    def exposure(self, score: np.ndarray, discounted: bool = False) -> np.ndarray:
        """The weight of each row's place in its user's list. Tied rows share their places' weights equally."""
        order = np.lexsort((-score, self.user))
        user, score = self.user[order], score[order]
        place = np.arange(len(user)) - np.searchsorted(user, user)
        weight = (place < self.cutoff) / (np.log2(place + 2) if discounted else 1)
        tie = np.r_[0, (user[1:] != user[:-1]) | (score[1:] != score[:-1])].cumsum()
        exposure = np.empty(len(user))
        exposure[order] = (np.bincount(tie, weight) / np.bincount(tie))[tie]
        return exposure


def _absolute_error(rows: Predicted) -> np.ndarray:
    return np.array([rows.sum(np.abs(rows.prediction - rows.rating)), rows.sum()])


def _squared_error(rows: Predicted) -> np.ndarray:
    return np.array([rows.sum(np.square(rows.prediction - rows.rating)), rows.sum()])


def _normalised_error(rows: Predicted) -> np.ndarray:
    return _absolute_error(rows) / [[np.ptp(rows.scale) or 1], [1]]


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
        sums += [rows.sum(is_high * (rank - (high + 1) / 2)), rows.sum(is_high * low)]
    return sums


def _hits(rows: Predicted) -> np.ndarray:
    return rows.sum((rows.rating >= rows.least_relevant) * rows.exposure(rows.prediction))


def _precision(rows: Predicted) -> np.ndarray:
    return shares(_hits(rows), np.minimum(rows.sum(), rows.cutoff))


def _recall(rows: Predicted) -> np.ndarray:
    return shares(_hits(rows), rows.sum(rows.rating >= rows.least_relevant))


def _ndcg(rows: Predicted) -> np.ndarray:
    gain = rows.rating - min(rows.scale[0], rows.rating.min())
    reached, possible = (rows.sum(gain * rows.exposure(by, discounted=True)) for by in (rows.prediction, rows.rating))
    return shares(reached, possible)


def _among_test_items(name: str, title: str, per_user: Any, note: str = "") -> Metric:
    """Named so that no table lets it pass for the ranking task's metric."""
    return Metric(
        name,
        f"test-item {title}@{{cutoff}}",
        per_user,
        higher_is_better=True,
        column=f"test_item_{name}_at_{{cutoff}}",
        note=f"Only each user's test items are ranked, not the catalogue. {note}".strip(),
    )


_RELEVANCE = "Relevant means a rating of {relevant:g} or more."


class RatingTask(Task):
    """The answer is a float32 prediction per held-out row."""

    name = "rating"
    baseline = "Baseline"
    metrics = (
        Metric("mae", "MAE", _absolute_error, is_stored=True, selects=True),
        Metric("rmse", "RMSE", _squared_error, is_root=True, is_stored=True, selects=True),
        Metric("mse", "MSE", _squared_error, is_stored=True),
        Metric("nmae", "NMAE", _normalised_error, from_stored=lambda scores, width: scores["mae"] / width),
        Metric("fcp", "FCP", _concordant_pairs, higher_is_better=True),
        _among_test_items("precision", "precision", _precision, _RELEVANCE),
        _among_test_items("recall", "recall", _recall, _RELEVANCE),
        _among_test_items("ndcg", "nDCG", _ndcg),
    )

    def ask(self, model: Any, stage: Stage, is_test: bool = True) -> np.ndarray:
        return model.predict_pairs(stage.asked).astype(np.float32)

    def is_answer(self, stored: Any, rows: int, users: int, n_items: int) -> bool:
        return singles(rows)(stored)

    def grade(self, answer: np.ndarray, held_out: HeldOut, rows: np.ndarray | slice = slice(None)) -> Predicted:
        columns = (held_out.user[rows], held_out.rating[rows], answer[rows])
        cutoff = min(self.cutoff, len(answer))
        return Predicted(*columns, held_out.n_users, held_out.scale, cutoff, self.least_relevant(held_out.scale))

    def columns_of(self, answer: np.ndarray, held_out: HeldOut, is_cold: np.ndarray) -> dict[str, Any]:
        pairs = {"user": held_out.user, "item": held_out.item}
        return pairs | {"rating": held_out.rating, "prediction": answer, "fallback": is_cold}
