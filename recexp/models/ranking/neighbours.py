"""Scores X W, where each target item j keeps its N best sources i. With c_ij = Σ_u X_ui X_uj w_u:

ItemKNN: W_ij = c_ij / (√(d_i d_j) + shrinkage), with w_u = 1.
RP3beta: W_ij = d_i^−α c_ij d_j^−β, with w_u = d_u^−α (Paudel and others 2016).
"""

import numpy as np
from pydantic import Field

from recexp.core.layout import Array, Layout
from recexp.data.ratings import Members, Ratings
from recexp.kernels.lists import offer_linked, offer_sources, pick_linked, transpose_links
from recexp.kernels.simd import aligned_zeros, padded
from recexp.models.base import Size
from recexp.models.context import Needs
from recexp.models.ranking.common import Ranker, RankerParams, inverse_powers
from recexp.serving.lists import Lists, Ranked

_ROWS_PER_BLOCK = 256


class Linked(Ranker):
    """`sources` and `weights` have a row per target item; a short row ends in -1 and 0."""

    size_parameters = ("N",)
    _by_source: tuple[np.ndarray, ...] | None = None

    def powers(self) -> tuple[float, float, float, float]:
        """Of the degrees of users, sources and targets; and the shrinkage."""
        raise NotImplementedError

    def needs(self) -> Needs:
        return {("sources", self.powers(), self.params.positives): self.params.N}

    def memory_bytes(self, size: Size) -> int:
        return super().memory_bytes(size) + 60 * size.items * min(self.params.N, size.items)

    def layout(self) -> Layout:
        shape = (self.train.n_items, min(self.params.N, self.train.n_items))
        return {"sources": Array(np.int32, shape, -2, self.train.n_items), "weights": Array(np.float32, shape, -1e-30)}

    def learn(self, train: Ratings) -> None:
        [(key, depth)] = self.needs().items()
        best, _ = self.context.shared(key, depth, lambda depths: self._best_sources(min(depths[-1], train.n_items)))
        self.sources, weights = (np.ascontiguousarray(part[:, : min(depth, train.n_items)]) for part in best)
        self.weights, self._by_source = np.maximum(weights, 0), None

    def _best_sources(self, depth: int) -> Ranked:
        matrix, (*powers, shrinkage) = self._interactions, self.powers()
        degrees = (matrix.user_degrees, matrix.item_degrees, matrix.item_degrees)
        weights = tuple(map(inverse_powers, degrees, (powers[0], -powers[1], -powers[2])))
        lists = Lists(self.train, np.arange(self.train.n_items), depth)

        def fill(block: Lists) -> None:
            offer_sources(block.heaps, matrix.users_of, matrix.items_of, weights, np.float32(shrinkage), self._zeros())

        self.context.map(fill, lists.blocks(_ROWS_PER_BLOCK))
        return lists.ranked()

    def _zeros(self) -> np.ndarray:
        return aligned_zeros(1, padded(self.train.n_items))[0]

    def _links(self) -> tuple[np.ndarray, ...]:
        """W by source: where each one's run starts, the targets, and the weights."""
        if self._by_source is None:
            counts = np.zeros(self.train.n_items + 2, np.int64)
            target, weight = np.empty(self.sources.size, np.int32), np.empty(self.sources.size, np.float32)
            transpose_links(self.sources, self.weights, counts, target, weight)
            self._by_source = counts[:-1], target, weight
        return self._by_source

    def fill_lists(self, lists: Lists) -> None:
        given = (self._interactions.items_of, self._links())
        self.context.map(lambda block: offer_linked(block.heaps, *given, self._zeros()), lists.blocks(_ROWS_PER_BLOCK))
        lists.fill_up_with_popular_items()

    def scores_at(self, users: np.ndarray, items: np.ndarray, inputs: Members | None = None) -> np.ndarray:
        given, scores = (inputs or self._interactions.items_of, self._links()), np.empty(items.shape, np.float32)
        blocks = [slice(first, first + _ROWS_PER_BLOCK) for first in range(0, len(users), _ROWS_PER_BLOCK)]
        self.context.map(
            lambda rows: pick_linked(users[rows], items[rows], *given, self._zeros(), scores[rows]), blocks
        )
        return scores


class ItemKNNParams(RankerParams):
    N: int = Field(100, ge=1, description="sources that each target item keeps")
    shrinkage: float = Field(50.0, ge=0, description="added to the cosine's denominator")


class ItemKNN(Linked):
    """The sum of an item's cosine similarities to the user's items."""

    Params = ItemKNNParams

    def powers(self) -> tuple[float, float, float, float]:
        return 0, 0.5, 0.5, self.params.shrinkage


class RP3betaParams(RankerParams):
    N: int = Field(100, ge=1, description="sources that each target item keeps")
    alpha: float = Field(0.6, ge=0, le=3, description="the power of each step's probability")
    beta: float = Field(0.25, ge=0, le=3, description="the power of the target's popularity, which divides")


class RP3beta(Linked):
    """A random walk of three steps from the user, with popular items marked down."""

    Params = RP3betaParams

    def powers(self) -> tuple[float, float, float, float]:
        return self.params.alpha, self.params.alpha, self.params.beta, 0
