"""r̂ = μ + p_u·q_i, by alternating least squares on Σe² + λ(‖P‖² + ‖Q‖²): Ruan and Lin's Eq. 7 to 10."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from recexp.core.layout import Layout
from recexp.data.ratings import Groups, Pairs, Ratings
from recexp.kernels.ridge import exact_scratch, solve_by_conjugate_gradient, solve_exactly
from recexp.kernels.simd import aligned_zeros
from recexp.models.base import Size
from recexp.models.context import Block, blocks_of
from recexp.models.latent import (
    Epochs,
    Rank,
    Tolerance,
    factor_bytes,
    factor_rows,
    products,
    random_factors,
    squared_norm,
    until_converged,
    with_offsets,
)
from recexp.models.rating import Explanation, Model, Params

_START_DEVIATION = 0.1


class ALSParams(Params):
    K: Rank = 20
    reg: float = Field(10.0, gt=0, description="λ of Eq. 8")
    epochs: Epochs = 20
    tolerance: Tolerance = 1e-4
    solver: Literal["cg", "exact"] = Field("cg", description="Eq. 9 and 10 by conjugate gradient, or by Cholesky")
    cg_steps: int = Field(3, ge=1, le=1000, description="steps per row and epoch, from the last solution")


class ALS(Model):
    """The mean plus a product of factors, with no biases."""

    name = "MF-ALS"
    Params = ALSParams
    epochs_parameter, size_parameters = "epochs", ("K",)

    def memory_bytes(self, size: Size) -> int:
        return super().memory_bytes(size) + factor_bytes(size, self.params.K)

    def layout(self) -> Layout:
        width = self.params.K + (self.params.solver == "exact")
        users, items = factor_rows(self.train.n_users, width), factor_rows(self.train.n_items, width)
        return {"mean": float, "user_factors": users, "item_factors": items}

    def learn(self, train: Ratings) -> Iterator[float]:
        rng = np.random.default_rng(self.seed)
        spare = int(self.params.solver == "exact")
        self.mean = train.mean
        self.item_factors = random_factors(rng, train.n_items, self.params.K, _START_DEVIATION, spare)
        self.user_factors = aligned_zeros(train.n_users, self.item_factors.shape[1])
        return until_converged(self._epochs(train), self.params.tolerance)

    def _epochs(self, train: Ratings) -> Iterator[tuple[float, float]]:
        target, reg, steps = self._target(train), self.params.reg, self.params.cg_steps
        of_users, of_items = target.take(train.by_user.row), target.take(train.by_item.row)
        for _ in range(self.params.epochs):
            self._solve(train.by_user, of_users, self.item_factors, self.user_factors, steps)
            loss = self._solve(train.by_item, of_items, self.user_factors, self.item_factors, steps)
            squared_error = max(loss - reg * squared_norm(self.item_factors), 0)
            yield (self.unit * np.sqrt(squared_error / len(train)), loss + reg * squared_norm(self.user_factors))

    def _target(self, ratings: Ratings) -> np.ndarray:
        return ((ratings.value - self.mean) / self.unit).astype(np.float32)

    def _solve(self, groups: Groups, target: np.ndarray, design: np.ndarray, rows: np.ndarray, steps: int) -> float:
        """Half an epoch. Returns the squared errors plus the penalty on `rows`."""
        width, reg, is_exact = design.shape[1], np.float32(self.params.reg), self.params.solver == "exact"

        def solve_block(block: Block) -> float:
            data, own = (groups.start[block[0] : block[1] + 1], groups.other, target), rows[slice(*block)]
            if is_exact:
                own[:] = 0
                solve_exactly(*data, None, design, self.params.K, reg, None, own, exact_scratch(width))
            return solve_by_conjugate_gradient(
                *data, design, reg, 0 if is_exact else steps, own, aligned_zeros(3, width)
            )

        work = (groups.start + 8 * np.arange(len(groups.start))) * width
        return sum(self.context.map(solve_block, blocks_of(work, smallest=400_000, most=16)))

    def score(self, pairs: Pairs) -> np.ndarray:
        return self.mean + self.unit * products(pairs, self.user_factors, self.item_factors)

    def as_product(self) -> tuple[np.ndarray, np.ndarray]:
        rank = self.params.K
        return with_offsets(self.user_factors[:, :rank] * self.unit, self.mean, self.item_factors[:, :rank], 0)

    def explain_scores(self, pairs: Pairs) -> Explanation:
        return Explanation({"baseline": np.full(len(pairs), self.mean), "factors": self.score(pairs) - self.mean})

    def learn_new_user(self, newcomer: Ratings) -> None:
        row = aligned_zeros(1, self.item_factors.shape[1])
        self._solve(newcomer.by_user, self._target(newcomer), self.item_factors, row, steps=2 * self.params.K)
        self.user_factors = np.concatenate([self.user_factors, row])
