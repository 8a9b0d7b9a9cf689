"""What the ranking models share: the 0/1 matrix of the rows that count."""

from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from recexp.core.settings import Settings
from recexp.data.ratings import Members, Ratings, members_of
from recexp.models.base import Recommender


class RankerParams(Settings):
    positives: Literal["all", "relevant"] = Field("all", description="which training rows are the 1s of X")


class Interactions(NamedTuple):
    items_of: Members
    users_of: Members

    @property
    def user_degrees(self) -> np.ndarray:
        return np.diff(self.items_of.start)

    @property
    def item_degrees(self) -> np.ndarray:
        return np.diff(self.users_of.start)

    def transposed(self) -> "Interactions":
        return Interactions(self.users_of, self.items_of)


def inverse_powers(degrees: np.ndarray, power: float) -> np.ndarray:
    return (np.maximum(degrees, 1) ** -float(power)).astype(np.float32)


class Ranker(Recommender):
    Params: ClassVar[type[Any]] = RankerParams

    @cached_property
    def _interactions(self) -> Interactions:
        train = self.train
        if self.params.positives == "all":
            return Interactions(train.items_of, train.users_of)
        counts = train.value >= self.least_relevant
        user, item = train.user[counts], train.item[counts]
        return Interactions(members_of(user, item, train.n_users), members_of(item, user, train.n_items))

    def scores_at(self, users: np.ndarray, items: np.ndarray, inputs: Members | None = None) -> np.ndarray:
        """For a row of items per user. Where a model scores a user by their items, `inputs` may stand in for those."""
        raise NotImplementedError

    def strongest_reasons(self, users: np.ndarray, items: np.ndarray) -> dict[str, np.ndarray]:
        """Where a score is a sum of weights at hand: the length of those for the item, and of those against it."""
        return {}

    def learn_new_user(self, newcomer: Ratings) -> None:
        """Unless a model has a row per user, the user's items are all that it needs."""
