"""Ruan and Lin's neighbours (Eq. 2, 3): each item's N most similar items over all items."""

from collections.abc import Hashable
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from recexp.core.layout import Array, Layout, equal_to, positions, singles
from recexp.data.ratings import Pairs, Ratings, group_rows
from recexp.kernels.neighbours import find_links, make_scratch, top_neighbours
from recexp.kernels.sgd import Links
from recexp.kernels.similarity import CORATED_COSINE, Measure, Rated
from recexp.models.base import Size
from recexp.models.biases import DAMPING, Biases, biases_layout, damped_biases, mean_biases, with_newcomer
from recexp.models.context import Block, Context
from recexp.models.neighbours.orientation import Orientation, plain_measure, with_values
from recexp.models.rating import Params


class TableParams(Params):
    N: int = Field(10, ge=1, description="neighbours, chosen over all items")
    shrinkage: float = Field(100.0, ge=0, description="similarity × overlap / (overlap + shrinkage)")
    baseline: Literal["means", "damped"] = Field("means", description="b(u,i): Eq. 6, or Baseline's biases")

    def biases(self, train: Ratings) -> Biases:
        return mean_biases(train) if self.baseline == "means" else damped_biases(train)

    def biases_with(self, biases: Biases, newcomer: Ratings) -> Biases:
        return with_newcomer(biases, newcomer, None if self.baseline == "means" else DAMPING)

    def table_bytes(self, size: Size, by_user: bool) -> int:
        rows = size.users if by_user else size.items
        return 32 * rows * min(self.N, rows) + 4 * size.ratings * min(self.N, size.ratings // rows + 1)


class NeighbourTable(NamedTuple):
    """Item i's neighbours, best first, fill the slots `start[i]:start[i + 1]`."""

    start: np.ndarray
    neighbour: np.ndarray
    weight: np.ndarray

    def by_neighbour(self) -> Rated:
        """For each item, the items that have it as a neighbour, with the weights."""
        counts = np.diff(self.start)
        owners = np.arange(len(counts), dtype=np.int32).repeat(counts)
        return with_values(group_rows(self.neighbour, owners, len(counts)), self.weight)

    def first(self, depth: int) -> "NeighbourTable":
        counts = np.diff(self.start)
        kept = np.arange(len(self.neighbour)) - self.start[:-1].repeat(counts) < depth
        start = np.r_[0, np.minimum(counts, min(depth, len(counts))).cumsum()]
        return NeighbourTable(start, self.neighbour[kept], self.weight[kept])


def table_layout(side: Orientation, table: NeighbourTable) -> Layout:
    n_items, slots = len(side.ids), len(table.neighbour)

    def spans_the_slots(start: np.ndarray) -> bool:
        is_whole = Array(np.int64, (n_items + 1,))(start) and (start[0], start[-1]) == (0, slots)
        return is_whole and bool((np.diff(start) >= 0).all())

    return {
        "biases": biases_layout(side.train),
        "table": NeighbourTable._make((spans_the_slots, positions(slots, n_items), singles(slots))),
        "residuals": Rated._make((equal_to(side.rated.start), equal_to(side.rated.other), singles(len(side.train)))),
    }


def neighbour_table(
    side: Orientation, params: TableParams, context: Context, key: Hashable, only_for: Pairs | None = None
) -> NeighbourTable:
    """`key` names it among the shared parts. With `only_for`, the items of no such pair get no neighbours."""

    def build(depths: list[int]) -> NeighbourTable:
        measure = plain_measure(CORATED_COSINE, len(side.ids))._replace(shrinkage=float(params.shrinkage))
        items = None if only_for is None else np.flatnonzero(np.bincount(side.items_of(only_for)))
        return top_neighbours_of(side, measure, side.centred_on_users(), depths[-1], context, items)

    return context.shared(key, params.N, build)[0].first(params.N)


def top_neighbours_of(
    side: Orientation,
    measure: Measure,
    values: np.ndarray,
    depth: int,
    context: Context,
    items: np.ndarray | None = None,
) -> NeighbourTable:
    n_items, raters, rated = len(side.ids), with_values(side.raters, values), with_values(side.rated, values)
    depth, counts = min(depth, n_items), np.zeros(n_items, np.int64)
    wanted = np.arange(n_items) if items is None else items

    def build_block(block: Block) -> tuple[np.ndarray, np.ndarray]:
        own = wanted[slice(*block)]
        neighbour, weight = np.empty(len(own) * depth, np.int32), np.empty(len(own) * depth, np.float32)
        used = top_neighbours(own, raters, rated, measure, depth, make_scratch(n_items), counts, neighbour, weight)
        return neighbour[:used].copy(), weight[:used].copy()

    neighbours, weights = zip(*context.map(build_block, side.blocks(wanted) or [(0, 0)]), strict=True)
    return NeighbourTable(np.r_[0, counts.cumsum()], np.concatenate(neighbours), np.concatenate(weights))


def residuals_of(side: Orientation, biases: Biases, unit: float = 1.0) -> Rated:
    """r(u,j) − b(u,j) for every training rating, grouped by user."""
    return with_values(side.rated, ((side.train.value - biases.predict(side.train)) / unit).astype(np.float32))


def links_of(pairs: Pairs, side: Orientation, table: NeighbourTable, residuals: Rated) -> Links:
    """The neighbours of each pair's item that its user rated."""
    start = np.zeros(len(pairs) + 1, np.int64)
    lookup = np.full(len(side.ids), np.nan, np.float32)
    inputs = (side.grouped_by_user(pairs), residuals, table.start, table.neighbour, lookup, start)
    find_links(*inputs, np.empty(0, np.uint32), np.empty(0, np.float32))
    np.cumsum(start, out=start)
    links = Links(start, np.empty(start[-1], np.uint32), np.empty(start[-1], np.float32))
    if start[-1]:
        find_links(*inputs, links.slot, links.residual)
    return links


def sum_per_pair(links: Links, terms: np.ndarray) -> np.ndarray:
    count = len(links.start) - 1
    return np.bincount(np.arange(count).repeat(np.diff(links.start)), terms, count).astype(np.float64)


def name_neighbours(
    links: Links, shares: np.ndarray, table: NeighbourTable, ids: np.ndarray
) -> list[list[tuple[str, float]]]:
    named = list(zip(ids[table.neighbour[links.slot]], shares.tolist(), strict=True))
    return [named[first:end] for first, end in zip(links.start, links.start[1:], strict=False)]
