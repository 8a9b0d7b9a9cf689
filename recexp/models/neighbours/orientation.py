"""Ratings seen from the items' side or the users', and how two of either are compared."""

import numpy as np

from recexp.data.ratings import Groups, Pairs, Ratings, group_rows
from recexp.kernels.similarity import Measure, Rated
from recexp.models.context import Block, blocks_of


class Orientation:
    """Named for item-based models: "items" are compared through their "users". `by_user` swaps the two."""

    def __init__(self, train: Ratings, by_user: bool) -> None:
        self.train, self.by_user = train, by_user
        items = (train.item_ids, train.item, train.item_means, train.by_item)
        users = (train.user_ids, train.user, train.user_means, train.by_user)
        self.ids, self.item, self.item_means, self.raters = users if by_user else items
        _, self.user, self.user_means, self.rated = items if by_user else users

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
    return Measure(kind, inverse_norm=np.zeros(n_items), latent=np.zeros((n_items, 0)), grade_bounds=np.zeros(0))
