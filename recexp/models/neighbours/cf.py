"""r̂ = b(u,i) + Σ s(i,j) (r_uj − b(u,j)) / Σ s(i,j), over i's neighbours that u rated: Ruan and Lin's Eq. 2 to 6."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from recexp.core.layout import Layout
from recexp.data.ratings import Pairs, Ratings
from recexp.kernels.sgd import Links
from recexp.models.base import Size
from recexp.models.context import Needs
from recexp.models.neighbours.orientation import Orientation
from recexp.models.neighbours.table import (
    NeighbourTable,
    TableParams,
    links_of,
    name_neighbours,
    neighbour_table,
    residuals_of,
    sum_per_pair,
    table_layout,
)
from recexp.models.rating import Explanation, Model


class CFParams(TableParams):
    based_on: Literal["item", "user"] = Field("item", description="what is compared")


class CF(Model):
    """A baseline plus the similarity-weighted residuals of the top-N neighbours."""

    Params = CFParams
    size_parameters = ("N",)

    @property
    def side(self) -> Orientation:
        return Orientation(self.train, self.params.based_on == "user")

    def needs(self) -> Needs:
        return {("table of the asked", self.params.based_on, self.params.shrinkage): self.params.N}

    def layout(self) -> Layout:
        return table_layout(self.side, self.table)

    def memory_bytes(self, size: Size) -> int:
        return super().memory_bytes(size) + self.params.table_bytes(size, self.params.based_on == "user")

    def learn(self, train: Ratings) -> None:
        self.biases = self.params.biases(train)
        self.residuals = residuals_of(self.side, self.biases)
        vars(self).pop("table", None)

    @cached_property
    def table(self) -> NeighbourTable:
        return neighbour_table(self.side, self.params, self.context, None)

    def _table_for(self, pairs: Pairs) -> NeighbourTable:
        """One heavy user makes every row of the table long, so a test set gets only its own items' rows."""
        if self.context.asked is not None and pairs is self.context.asked.known:
            [key] = CF.needs(self)
            return neighbour_table(self.side, self.params, self.context, key, pairs)
        if "table" in vars(self) or 2 * len(np.unique(self.side.items_of(pairs))) > len(self.side.ids):
            return self.table
        return neighbour_table(self.side, self.params, self.context, None, pairs)

    def score(self, pairs: Pairs) -> np.ndarray:
        return self.biases.predict(pairs) + sum_per_pair(*self._shares(pairs, self._table_for(pairs)))

    def score_users(self, users: np.ndarray) -> np.ndarray:
        _ = self.table  # every block of users would need rows of it
        return super().score_users(users)

    def explain_scores(self, pairs: Pairs) -> Explanation:
        table = self._table_for(pairs)
        links, shares = self._shares(pairs, table)
        parts = {"baseline": self.biases.predict(pairs), "neighbours": sum_per_pair(links, shares)}
        return Explanation(parts, neighbours=name_neighbours(links, shares, table, self.side.ids))

    def learn_new_user(self, newcomer: Ratings) -> None:
        if self.side.by_user:  # the newcomer needs neighbours of their own
            self.learn(self.train)
        else:
            self.biases = self.params.biases_with(self.biases, newcomer)
            self.residuals = residuals_of(self.side, self.biases)

    def _shares(self, pairs: Pairs, table: NeighbourTable) -> tuple[Links, np.ndarray]:
        links = links_of(pairs, self.side, table, self.residuals)
        weight = table.weight[links.slot].astype(np.float64)
        return links, weight * links.residual / sum_per_pair(links, weight).repeat(np.diff(links.start))
