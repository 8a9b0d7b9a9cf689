"""The chance that a user takes an item, times the chance that they then give it a relevant rating.

    score = take × Φ((r̂ − the midpoint below the least relevant rating) / (0.8 × the ratings' deviation))

A rating model knows how much a user would like an item, and nothing of whether they would ever pick it up.
"""

from typing import Any, Self

import numpy as np

from recexp.data.ratings import Pairs, Ratings
from recexp.models.base import Recommender
from recexp.models.ranking.ease import EASE
from recexp.models.ranking.inverses import LARGEST_INVERSE
from recexp.models.ranking.neighbours import RP3beta
from recexp.serving.lists import Lists, Ranked

CANDIDATES = 200
_NOISE_SHARE = 0.8
_PAIRS_PER_BLOCK = 1 << 22
_MOST_SERIES_WORK = 3e10  # users × ratings


def is_quick_for_ease(train: Ratings) -> bool:
    return min(train.n_users, train.n_items) <= LARGEST_INVERSE or train.n_users * len(train) <= _MOST_SERIES_WORK


def chance_of_liking(rater: Any, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """For a row of items per user."""
    from scipy.special import ndtr

    levels = rater.train.levels
    first = int(np.searchsorted(levels, rater.least_relevant))
    if not 0 < first < len(levels):
        return np.ones(items.shape, np.float32)
    predicted = rater.unclipped(Pairs(users.repeat(items.shape[1]), items.clip(min=0).ravel())).reshape(items.shape)
    bar, noise = levels[first - 1 : first + 1].mean(), _NOISE_SHARE * rater.train.value.std()
    return ndtr(((predicted - bar) / noise).astype(np.float32))


def below_the_candidates(scores: np.ndarray, count: int) -> np.ndarray:
    """A list longer than the candidates goes on in the order that found them, so its start is a shorter one's."""
    if scores.shape[1] > count:
        least = scores[:, :count].min(axis=1, keepdims=True)
        scores[:, count:] = least - np.arange(1, scores.shape[1] - count + 1) * np.float32(1e-3)
    return scores


class Liking(Recommender):
    """The lists of a fitted `rater`. Only a user's likeliest items are rated, so any model is quick enough."""

    needs_ratings = True
    rater: Any
    taker: Recommender

    @classmethod
    def around(cls, rater: Any) -> Self:
        ranker = cls()
        ranker.name, ranker.purpose = rater.name, rater.purpose  # type: ignore[misc]
        ranker.train, ranker.context, ranker.rater = rater.train, rater.context, rater
        ranker.learn_what_is_taken()
        return ranker

    def learn_what_is_taken(self) -> None:
        taker = EASE(user_power=0.2, item_power=0.1) if is_quick_for_ease(self.train) else RP3beta()
        self.taker = self.fitted_member(taker)

    @property
    def rating_model(self) -> Any:
        return self.rater

    def fill_lists(self, lists: Lists) -> None:
        depth = min(max(CANDIDATES, lists.top), self.train.n_items)
        for block in lists.blocks(max(_PAIRS_PER_BLOCK // depth, 1)):
            self.taker.fill_lists(likeliest := block.emptied(depth))
            items, take = likeliest.ranked()
            chance = np.ones(items.shape, np.float32)
            chance[:, :CANDIDATES] = chance_of_liking(self.rater, block.users, items[:, :CANDIDATES])
            scores = np.where(take > 0, take.clip(min=0) * chance, take)
            block.set(Ranked(items, below_the_candidates(scores, CANDIDATES)))

    def learn_new_user(self, newcomer: Ratings) -> None:
        rated = (newcomer.user_ids[0], newcomer.item, newcomer.value)
        self.rater, self.taker = self.rater.with_new_user(*rated), self.taker.with_new_user(*rated)
