"""Top-N lists from `left @ right.T`, without most of the product.

No score exceeds the product of its two rows' norms. So the items are taken in order of falling norm, and a list
is finished as soon as no later item could enter it.
"""

from typing import NamedTuple, Self

import numpy as np

from recexp.data.sparse_rows import SparseRows, binary_rows
from recexp.kernels.lists import Heaps, flipped, push_tile
from recexp.models.support.norms import row_norms
from recexp.models.support.top_lists import TopLists, heaps_of

_ITEMS_PER_TILE = 512  # its scores stay in the cache
_ROUNDING = np.float32(1.001)


class ItemsByNorm(NamedTuple):
    factors: np.ndarray
    norms: np.ndarray
    items: np.ndarray  # in that order
    place: np.ndarray  # of each item in that order

    @classmethod
    def of(cls, factors: np.ndarray) -> Self:
        norms = row_norms(factors)
        items = np.argsort(-norms, kind="stable")
        place = np.empty(len(items), np.int32)
        place[items] = np.arange(len(items))
        return cls(factors.take(items, axis=0), norms[items], items, place)


def push_product(lists: TopLists, left: np.ndarray, right: ItemsByNorm) -> None:
    heaps = _renumbered(lists.heaps, right)
    cursor, left_norms = heaps.start[:-1].copy(), row_norms(left) * _ROUNDING
    scores = np.empty(len(lists) * _ITEMS_PER_TILE, np.float32)
    for first in range(0, len(right.items), _ITEMS_PER_TILE):
        is_open = left_norms * right.norms[first] >= _least_scores(heaps)
        if not is_open.all():
            lists.heaps.keys[heaps.rows] = heaps.keys
            heaps, cursor = heaps_of(heaps, is_open), cursor[is_open]
            left, left_norms = left[is_open], left_norms[is_open]
        if not len(left):
            return
        tile = right.factors[first : first + _ITEMS_PER_TILE]
        np.matmul(left, tile.T, out=scores[: len(left) * len(tile)].reshape(len(left), -1))
        push_tile(heaps, scores, len(tile), first, cursor)
    lists.heaps.keys[heaps.rows] = heaps.keys


def _renumbered(heaps: Heaps, right: ItemsByNorm) -> Heaps:
    """The same lists, for items numbered by their norm. A key names its item by popularity, so the keys stay valid."""
    own = SparseRows(heaps.start, heaps.owned).select(heaps.rows)
    start, owned, _ = binary_rows(own.row_of_entry, right.place[own.other], own.n_rows)
    rows = np.arange(own.n_rows, dtype=np.int32)
    return Heaps(heaps.keys, rows, start, owned, heaps.popularity_rank[right.items], heaps.by_popularity)


def _least_scores(heaps: Heaps) -> np.ndarray:
    """Minus infinity for a list that is not yet full."""
    return flipped((heaps.keys[:, 0] >> 32).astype(np.int32)).view(np.float32)
