"""r̂ = μ + p_u·q_i, by alternating least squares on Σe² + λ(‖P‖² + ‖Q‖²): Ruan and Lin's Eq. 7 to 10."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from recexp.data.histories import Histories
from recexp.data.ratings import Pairs, Ratings
from recexp.data.sparse_rows import SparseRows
from recexp.kernels.ridge import exact_scratch, solve_exactly
from recexp.kernels.simd import aligned_zeros
from recexp.models.rating_model import Model, Params
from recexp.models.support.context import Block
from recexp.models.support.latent import (
    FOLD_IN_STEPS,
    Epochs,
    Rank,
    Tolerance,
    product_with_offsets,
    random_factors,
    row_blocks,
    solve_rows,
    until_converged,
)
from recexp.models.support.norms import squared_row_norms
from recexp.models.support.scorers import ProductScorer, Scorer, products
from recexp.serving.protocols import Explanation


class ALSParams(Params):
    K: Rank = 20
    reg: float = Field(10.0, gt=0, description="The L2 penalty on the factors. It is λ in the paper's Eq. 8.")
    epochs: Epochs = 20
    tolerance: Tolerance = 1e-4
    solver: Literal["cg", "exact"] = Field(
        "cg",
        description="How each user's and item's factors are solved for. `exact` solves Eq. 9 and 10 by Cholesky. `cg` "
        "takes a few conjugate-gradient steps from the last solution, which minimises the same objective "
        "and is several times quicker at a large `K`.",
    )
    cg_steps: int = Field(
        3, ge=1, le=1000, description="The number of conjugate-gradient steps for each user and item in an epoch."
    )
    reg_per_rating: bool = Field(
        False,
        description="Multiply each user's and item's penalty by its number of ratings, as Zhou et al. (2008) and "
        "LensKit do. It then wants a far smaller `reg`, such as 0.1.",
    )
    init_std: float = Field(
        0.1,
        gt=0,
        description="The standard deviation of the item factors' random start. From a smaller start, the strongest "
        "patterns are learned first, so that stopping early can give a lower error.",
    )


class ALS(Model):
    """The mean plus a product of factors, fitted by alternating least squares.

        r̂_ui = μ + p_u·q_i
        loss = Σ (r_ui − r̂_ui)² + reg (‖P‖² + ‖Q‖²)

    This is Ruan and Lin's Eq. 7 to 10, which has no biases. The item factors Q start as normal draws. Each epoch
    solves for the user factors P, and then for Q.

    >>> import recexp
    >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
    >>> model = recexp.algorithm("MF-ALS", K=5).fit(ratings)
    >>> model.predict(["u001"], ["i050"])["prediction"].round(1).tolist()
    [3.7]
    """

    name = "MF-ALS"
    Params = ALSParams
    epochs_parameter, size_parameters = "epochs", ("K",)

    def learn(self, train: Ratings) -> Iterator[float]:
        rng = np.random.default_rng(self.seed)
        spare = int(self.params.solver == "exact")
        self.mean = train.mean
        self.item_factors = random_factors(rng, train.n_items, self.params.K, self.params.init_std, spare)
        self.user_factors = aligned_zeros(train.n_users, self.item_factors.shape[1])
        return until_converged(self._epochs(train), self.params.tolerance)

    def _epochs(self, train: Ratings) -> Iterator[tuple[float, float]]:
        target, steps = self._target(train), self.params.cg_steps
        of_users, of_items = train.by_user.with_column(target), train.by_item.with_column(target)
        user_weights, item_weights = self._penalty_weights(of_users), self._penalty_weights(of_items)
        for _ in range(self.params.epochs):
            self._solve(of_users, self.item_factors, self.user_factors, user_weights, steps)
            loss = self._solve(of_items, self.user_factors, self.item_factors, item_weights, steps)
            squared_error = max(loss - self._penalty(self.item_factors, item_weights), 0)
            objective = loss + self._penalty(self.user_factors, user_weights)
            yield self.unit * np.sqrt(squared_error / len(train)), objective

    def _penalty_weights(self, ratings: SparseRows) -> np.ndarray:
        """How many times `reg` counts for each row."""
        counts = ratings.lengths.astype(np.float32)
        return counts.clip(min=1) if self.params.reg_per_rating else np.ones_like(counts)

    def _penalty(self, rows: np.ndarray, weights: np.ndarray) -> float:
        return self.params.reg * float(weights @ squared_row_norms(rows))

    def _target(self, ratings: Ratings) -> np.ndarray:
        return ((ratings.value - self.mean) / self.unit).astype(np.float32)

    def _solve(
        self, ratings: SparseRows, design: np.ndarray, rows: np.ndarray, weights: np.ndarray, steps: int
    ) -> float:
        """Half an epoch. Returns the squared errors plus the penalty on `rows`, of which each has a weight."""
        if self.params.solver == "exact":
            self._solve_exactly(ratings, design, rows, weights)
            steps = 0  # which only measures the loss
        return solve_rows(ratings, design, np.float32(self.params.reg) * weights, steps, rows, self.context)

    def _solve_exactly(self, ratings: SparseRows, design: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
        reg, width = np.float32(self.params.reg), design.shape[1]
        # The kernel has one penalty for all rows. To divide a row's errors is the same as to multiply its penalty.
        error_weights = np.repeat(1 / weights, ratings.lengths) if self.params.reg_per_rating else None

        def solve_block(block: Block) -> None:
            start, own = ratings.start[block[0] : block[1] + 1], rows[slice(*block)]
            own[:] = 0
            given = (start, ratings.other, ratings.value, error_weights, design, self.params.K, reg, None)
            solve_exactly(*given, own, exact_scratch(width))

        self.context.map(solve_block, row_blocks(ratings, width))

    def score(self, pairs: Pairs) -> np.ndarray:
        return self.mean + self.unit * products(pairs, self.user_factors, self.item_factors)

    def item_vectors(self) -> np.ndarray:
        return self.item_factors[:, : self.params.K]

    def row_scorer(self, users: np.ndarray) -> Scorer:
        return self._product(self.user_factors[users])

    def fold_in(self, histories: Histories) -> Scorer:
        new, rows = histories.as_ratings(), aligned_zeros(len(histories), self.item_factors.shape[1])
        ratings = new.by_user.with_column(self._target(new))
        self._solve(ratings, self.item_factors, rows, self._penalty_weights(ratings), FOLD_IN_STEPS)
        return self._product(rows)

    def _product(self, user_factors: np.ndarray) -> ProductScorer:
        rank = self.params.K
        return product_with_offsets(user_factors[:, :rank] * self.unit, self.mean, self.item_factors[:, :rank], 0)

    def explain_scores(self, pairs: Pairs) -> Explanation:
        return Explanation({"baseline": np.full(len(pairs), self.mean), "factors": self.score(pairs) - self.mean})
