"""The thesis' two uses of U S Vᵀ: NSVD's r̂ = r̄_u + (U S Vᵀ)_ui, and SVD-KNN's cosine between rows of V√S."""

import numpy as np
from pydantic import Field

from recexp.core.layout import Array, Layout, floats
from recexp.data.ratings import Pairs, Ratings
from recexp.kernels.similarity import COSINE, Measure
from recexp.models.base import Size
from recexp.models.context import Needs
from recexp.models.factors.decomposition import Decomposition, Matrix, check_rank, decompose
from recexp.models.latent import Rank, with_offsets
from recexp.models.neighbours.knn import NeighbourModel, NeighbourParams
from recexp.models.neighbours.orientation import Orientation, plain_measure
from recexp.models.rating import Explanation, Model, Params

_PAIRS_PER_BLOCK = 1 << 16


class Decomposed(Model):
    """A model that rests on an SVD, which a sweep over K computes once."""

    @property
    def matrix(self) -> Matrix:
        return "filled"

    def needs(self) -> Needs:
        return {("svd", self.matrix): self.params.K, **super().needs()}

    def layout(self) -> Layout:
        rank = self.params.K
        parts = (
            floats(self.train.n_users, rank),
            Array(np.float64, (rank,), -1e-300),
            floats(self.train.n_items, rank),
        )
        return super().layout() | {"svd": Decomposition._make(parts)}

    def check_size(self, size: Size) -> None:
        check_rank(self.params.K, size)

    def memory_bytes(self, size: Size) -> int:
        return super().memory_bytes(size) + 60 * self.params.K * (size.users + size.items)

    def learn_svd(self, train: Ratings) -> None:
        svd, _ = self.context.shared(
            ("svd", self.matrix), self.params.K, lambda ranks: decompose(train, self.matrix, ranks[-1])
        )
        self.svd: Decomposition = svd.first(self.params.K)

    def project(self, newcomer: Ratings, item_means: np.ndarray) -> None:
        """Append the newcomer's row of U: their row of the matrix, times V over S."""
        is_filled = self.matrix == "filled"
        row = item_means.copy() if is_filled else np.zeros(len(item_means))
        row[newcomer.item] = newcomer.value
        users, strengths, items = self.svd
        along = (row - is_filled * newcomer.mean) @ items
        coordinates = np.divide(along, strengths, out=np.zeros_like(along), where=strengths > 0)
        self.svd = Decomposition(np.vstack([users, coordinates]), strengths, items)


class NSVDParams(Params):
    K: Rank = 15


class NSVD(Decomposed):
    """The user's mean plus a rank-K reconstruction of the filled, centred matrix."""

    Params = NSVDParams
    size_parameters = ("K",)

    def learn(self, train: Ratings) -> None:
        self.learn_svd(train)

    def score(self, pairs: Pairs) -> np.ndarray:
        users, strengths, items = self.svd
        scores = self.train.user_means[pairs.user]
        for first in range(0, len(pairs), _PAIRS_PER_BLOCK):
            rows = slice(first, first + _PAIRS_PER_BLOCK)
            scores[rows] += (users[pairs.user[rows]] * items[pairs.item[rows]]) @ strengths
        return scores

    def as_product(self) -> tuple[np.ndarray, np.ndarray]:
        return with_offsets(self.svd.users * self.svd.strengths, self.train.user_means, self.svd.items, 0)

    def explain_scores(self, pairs: Pairs) -> Explanation:
        means = self.train.user_means[pairs.user]
        return Explanation({"baseline": means, "factors": self.score(pairs) - means})

    def learn_new_user(self, newcomer: Ratings) -> None:
        self.project(newcomer, self.train.item_means)


class SVDKNNParams(NeighbourParams):
    K: Rank = 15
    matrix: Matrix = Field("original", description="zeros for missing ratings, or filled as in NSVD")


class SVDKNN(Decomposed, NeighbourModel):
    """KNN whose similarity is the cosine in a rank-K latent space."""

    name, Params = "SVD-KNN", SVDKNNParams
    size_parameters = ("N", "K")

    @property
    def matrix(self) -> Matrix:
        return self.params.matrix

    def learn(self, train: Ratings) -> None:
        super().learn(train)
        self.learn_svd(train)

    def measure(self, side: Orientation) -> tuple[Measure, np.ndarray]:
        latent = self.svd.directions(side.by_user)
        measure = plain_measure(COSINE, len(side.ids))._replace(latent=latent, uses_overlap=False, min_overlap=0.0)
        return measure, self.train.value

    def learn_new_user(self, newcomer: Ratings) -> None:
        super().learn(self.train)
        self.project(newcomer, self.train.item_means)
