"""A model of ratings, and what all of them have in common: the fallback, clipping and the median."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from recexp.core.errors import DivergedError, InputError, ModelError
from recexp.core.settings import Settings
from recexp.data.ratings import Pairs
from recexp.models.base import Recommender
from recexp.models.biases import Biases, damped_biases
from recexp.models.context import one_blas_thread
from recexp.models.ranking.liking import Liking
from recexp.serving.lists import Lists
from recexp.serving.predict import predict
from recexp.serving.recommend import fewest_trusted_ratings

_DIVERGED_SPANS = 2


class Params(Settings):
    """A model's parameters. Subclass it with a typed field, and a default, for each."""

    estimate: Literal["mean", "median"] = Field("mean", description="median: the best guess under MAE")


@dataclass
class Explanation:
    """Parts that add up to the unclipped score, other figures, and each pair's neighbours with their shares."""

    parts: dict[str, np.ndarray]
    figures: dict[str, np.ndarray] = field(default_factory=dict)
    neighbours: list[list[tuple[str, float]]] | None = None


def nearest_level(levels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, scores, side="right")]


class Model(Recommender):
    """Subclasses write `learn` and `score`. With epochs, `learn` yields the training RMSE."""

    Params: ClassVar[type[Any]] = Params
    needs_ratings = True

    def score(self, pairs: Pairs) -> np.ndarray:
        """Unclipped scores for pairs whose user and item are both in the training ratings."""
        raise NotImplementedError

    def score_cold(self, pairs: Pairs) -> np.ndarray:
        """The same for pairs with an unseen user or item, whose position is -1."""
        return self.fallback.predict(pairs)

    def score_users(self, users: np.ndarray) -> np.ndarray:
        items = np.arange(self.train.n_items, dtype=np.int32)
        pairs = Pairs(users.repeat(len(items)), np.tile(items, len(users)))
        return np.reshape(self._checked_shape(self.score(pairs), len(pairs)), (len(users), -1))

    def explain_scores(self, pairs: Pairs) -> Explanation:
        return Explanation({"score": self.score(pairs)})

    def median(self, pairs: Pairs, scores: np.ndarray) -> np.ndarray:
        """With noise that is symmetric around the score, the median is the nearest rating in use."""
        return nearest_level(self.train.levels, scores)

    def interval(self, pairs: Pairs, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """Bounds that should hold this share of the ratings."""
        raise InputError(f"{self.name} gives no intervals. BayesMF does.")

    @cached_property
    def fallback(self) -> Biases:
        return damped_biases(self.train)

    @property
    def span(self) -> float:
        return self.train.scale[1] - self.train.scale[0]

    @property
    def unit(self) -> float:
        """Rates and penalties are meant for scales such as 1..5 and 0..10; others are fitted in quarters."""
        return 1.0 if 3 <= self.span <= 10 or not self.span else self.span / 4

    @property
    def largest_sound_error(self) -> float:
        return _DIVERGED_SPANS * max(self.span, self.unit)

    def unclipped(self, pairs: Pairs) -> np.ndarray:
        known = pairs.is_known
        scores = np.empty(len(pairs))
        if known.any():
            with np.errstate(over="ignore", invalid="ignore"):
                scores[known] = self._checked_shape(self.score(pairs.known), len(pairs.known))
        if not known.all():
            scores[~known] = self._checked_shape(self.score_cold(cold := pairs.take(~known)), len(cold))
        if bad := np.count_nonzero(~np.isfinite(scores)):
            if self.is_built_in():
                raise DivergedError("some predictions are not finite")
            raise ModelError(f"`score` of {self.name} gave NaN or infinity for {bad:,} of {len(pairs):,} pairs")
        return scores

    def predict_pairs(self, pairs: Pairs) -> np.ndarray:
        scores = self.unclipped(pairs)
        if self.params.estimate == "median":
            return self.median(pairs, scores)
        return scores.clip(*self.train.scale) if self.clip else scores

    def predict(
        self,
        users: Any,
        items: Any,
        times: Any = None,
        *,
        explain: bool = False,
        interval: float | None = None,
        user_features: Any = None,
        item_features: Any = None,
    ) -> pd.DataFrame:
        """A row per pair of ids, in order: `user, item, prediction, fallback`, and `low, high` with `interval`.

        The features, a DataFrame or a path each, are for ids that the model has no ratings of.
        """
        features = {"user": user_features, "item": item_features}
        with one_blas_thread():
            return predict(self.require_fitted(), users, items, times, explain, interval, features)

    def recommend(
        self,
        users: Any = None,
        top: int = 10,
        *,
        ratings: Any = None,
        min_ratings: int | None = None,
        by: Literal["liked", "rating"] | None = None,
    ) -> pd.DataFrame:
        """`by` defaults to `liked`, unless a ranking spec scored this model's own order."""
        if by not in ("liked", "rating", None):
            raise InputError(f"`by` is {by!r}. Choose from: liked, rating.")
        by = by or ("liked" if self.require_fitted().purpose.needs_ratings else "rating")
        ranker = self if by == "rating" else self.require_fitted()._liking
        frame = Recommender.recommend(ranker, users, top, ratings=ratings, min_ratings=min_ratings)
        frame.attrs["by"] = by
        return frame

    @cached_property
    def _liking(self) -> Liking:
        with one_blas_thread():
            return Liking.around(self)

    @property
    def rating_model(self) -> Any:
        return self

    @property
    def default_min_ratings(self) -> int:
        """An item with few ratings can have a high prediction by luck."""
        return fewest_trusted_ratings(self.train) if self.purpose.needs_ratings else 1

    def fill_lists_of_strangers(self, lists: Lists) -> None:
        if not self.purpose.needs_ratings:
            return super().fill_lists_of_strangers(lists)
        first, *_ = lists.blocks(1)
        first.heaps = first.heaps._replace(start=np.zeros_like(first.heaps.start))  # a stranger has no items
        first.offer((self.fallback.mean + self.fallback.item)[None])
        lists.heaps.keys[:] = first.heaps.keys
