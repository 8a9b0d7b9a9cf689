"""Ratings seen from the items' side or the users', and how two of either are compared."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from recexp.data.ratings import Groups, Pairs, Ratings, group_rows
from recexp.kernels.similarity import PLAIN, Measure, Rated
from recexp.models.context import Block, blocks_of


@dataclass(frozen=True)
class Orientation:
    """Named for item-based models: "items" are compared through their "users". `by_user` swaps the two."""

    train: Ratings
    by_user: bool

    def _pick(self, of_items: str, of_users: str) -> Any:
        return getattr(self.train, of_users if self.by_user else of_items)

    @property
    def ids(self) -> np.ndarray:
        return self._pick("item_ids", "user_ids")

    @property
    def item(self) -> np.ndarray:
        return self._pick("item", "user")

    @property
    def user(self) -> np.ndarray:
        return self._pick("user", "item")

    @property
    def item_means(self) -> np.ndarray:
        return self._pick("item_means", "user_means")

    @property
    def user_means(self) -> np.ndarray:
        return self._pick("user_means", "item_means")

    @property
    def raters(self) -> Groups:
        return self._pick("by_item", "by_user")

    @property
    def rated(self) -> Groups:
        return self._pick("by_user", "by_item")

    def items_of(self, pairs: Pairs | Ratings) -> np.ndarray:
        return pairs.user if self.by_user else pairs.item

    def users_of(self, pairs: Pairs) -> np.ndarray:
        return pairs.item if self.by_user else pairs.user

    def grouped_by_item(self, pairs: Pairs) -> Groups:
        return group_rows(self.items_of(pairs), self.users_of(pairs), len(self.ids))

    def grouped_by_user(self, pairs: Pairs) -> Groups:
        return group_rows(self.users_of(pairs), self.items_of(pairs), len(self.rated.start) - 1)

    def blocks(self, items: np.ndarray | slice = slice(None)) -> list[Block]:
        """Ranges within these items that have about equal numbers of co-ratings."""
        work = np.bincount(self.item, np.diff(self.rated.start)[self.user]) + min(len(self.ids), 5000) * 5
        return blocks_of(np.r_[0, work[items].cumsum()], smallest=1_500_000)

    def centred_on_users(self) -> np.ndarray:
        """Each rating minus its rater's mean, with what is only rounding error set to 0."""
        centred = self.train.value - self.user_means[self.user]
        centred[np.abs(centred) < 1e-10 * max(map(abs, self.train.scale))] = 0
        return centred


def with_values(groups: Groups, values: np.ndarray) -> Rated:
    return Rated(groups.start, groups.other, values.take(groups.row))


def plain_measure(kind: int, n_items: int) -> Measure:
    return Measure(kind, np.zeros(n_items), np.zeros((n_items, 0)), True, 1.0, 0.0, 0.0, PLAIN, 1.0, np.zeros(0))
