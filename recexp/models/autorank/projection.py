"""The member that sees what sparse links miss: a history, projected on the data's leading singular vectors.

With A = D_u^−0.3 X D_i^−0.3 and V its first right singular vectors, item j scores (A_u V) · V_j × d_j^0.3.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from recexp.data.histories import Histories
from recexp.data.ratings import Ratings
from recexp.kernels.simd import pad_rows
from recexp.models.ranking.ease.spectral import Operator
from recexp.models.ranking.interactions import Ranker, inverse_powers
from recexp.models.support.norms import squared_row_norms
from recexp.models.support.scorers import ProductScorer
from recexp.models.support.subspace import random_start, subspace_iteration

POWER = 0.3
_LARGEST_RANK = 512
_MOST_NUMBERS = 1 << 26  # in V, so a huge catalogue gets a lower rank
_STEPS = 5


def band_widths(n_items: int) -> list[int]:
    """V is kept in three bands of columns. Together they give the projections of a low, a middle and the full rank."""
    rank = max(min(_LARGEST_RANK, n_items, _MOST_NUMBERS // n_items), 3)
    low = max(rank // 16, 1)
    middle = max(rank // 4, 2)
    return [low, middle - low, rank - middle]


class Projection(Ranker):
    """A truncated SVD, which scores a few candidates at three ranks."""

    def learn(self, train: Ratings) -> None:
        operator, widths = Operator(self.interactions, POWER, POWER), band_widths(train.n_items)

        def multiply(vectors: np.ndarray) -> np.ndarray:
            return operator.gram_times(vectors, self.context)

        vectors = subspace_iteration(multiply, random_start(train.n_items, sum(widths)), _STEPS)
        self.bands = [pad_rows(band) for band in np.split(vectors, np.cumsum(widths[:-1]), axis=1)]

    def scores_by_rank(self, histories: Histories, items: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """At each rank: the candidates' scores, and the cosines between their rows of V and the history's."""
        rows = self.positives(histories.source).items_of.select(histories.source_user)
        weights = inverse_powers(rows.lengths, POWER)[rows.row_of_entry] * self._item_scale[rows.other]
        inputs = rows._replace(value=weights).as_csr(self.train.n_items)
        products, squares = np.zeros(items.shape, np.float32), np.zeros(len(items), np.float32)
        for band, item_squares in zip(self.bands, self._item_squares, strict=True):
            projected = inputs @ band
            products += ProductScorer(projected, band).score_candidates(items)
            squares += squared_row_norms(projected)
            norms = np.sqrt(squares[:, None] * item_squares[items])
            yield products / self._item_scale[items], products / norms.clip(min=1e-12)

    @cached_property
    def _item_scale(self) -> np.ndarray:
        return inverse_powers(self.interactions.item_degrees, POWER)

    @cached_property
    def _item_squares(self) -> np.ndarray:
        """Of each item's row, up to the end of each band."""
        return np.cumsum([squared_row_norms(band) for band in self.bands], axis=0)
