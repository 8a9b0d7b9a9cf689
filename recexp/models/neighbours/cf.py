"""Ruan and Lin's neighbourhood model, Eq. 2 to 6."""

from typing import Literal

import numpy as np
from pydantic import Field

from recexp.data.ratings import Pairs, Ratings
from recexp.kernels.sgd import Links
from recexp.models.base import Explanation, Model, Size
from recexp.models.context import Needs
from recexp.models.neighbours.orientation import Orientation
from recexp.models.neighbours.table import (
    TableParams,
    links_of,
    name_neighbours,
    neighbour_table,
    residuals_of,
    sum_per_pair,
)


class CFParams(TableParams):
    based_on: Literal["item", "user"] = Field("item", description="what is compared")


class CF(Model):
    """A baseline plus the similarity-weighted residuals of the top-N neighbours."""

    Params = CFParams

    @property
    def side(self) -> Orientation:
        return Orientation(self.train, self.params.based_on == "user")

    def needs(self) -> Needs:
        return self.params.table_needs(self.params.based_on == "user")

    def memory_bytes(self, size: Size) -> int:
        return super().memory_bytes(size) + self.params.table_bytes(size, self.params.based_on == "user")

    def learn(self, train: Ratings) -> None:
        self.biases = self.params.biases(train)
        self.table = neighbour_table(self.side, self.params, self.context)
        self.residuals = residuals_of(self.side, self.biases)

    def score(self, pairs: Pairs) -> np.ndarray:
        return self.biases.predict(pairs) + sum_per_pair(*self._shares(pairs))

    def explain_scores(self, pairs: Pairs) -> Explanation:
        links, shares = self._shares(pairs)
        parts = {"baseline": self.biases.predict(pairs), "neighbours": sum_per_pair(links, shares)}
        return Explanation(parts, neighbours=name_neighbours(links, shares, self.table, self.side.ids))

    def learn_new_user(self, newcomer: Ratings) -> None:
        if self.side.by_user:  # the newcomer needs neighbours of their own
            self.learn(self.train)
        else:
            self.biases = self.params.biases_with(self.biases, newcomer)
            self.residuals = residuals_of(self.side, self.biases)

    def _shares(self, pairs: Pairs) -> tuple[Links, np.ndarray]:
        links = links_of(pairs, self.side, self.table, self.residuals)
        weight = self.table.weight[links.slot].astype(np.float64)
        return links, weight * links.residual / sum_per_pair(links, weight).repeat(np.diff(links.start))
