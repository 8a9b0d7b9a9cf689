"""Scores p_u·q_i from interactions alone.

iALS (Rendle and others 2021) minimises Σ_observed (1 − p·q)² + α0 Σ_all (p·q)², with a row's penalty
reg × (its count + α0 × the other side's size). BPR (Rendle and others 2009) maximises Σ log σ(p_u·q_i − p_u·q_j)
over items i that u has and j that u lacks.
"""

import operator
from collections.abc import Iterator
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from recexp.core.layout import Layout
from recexp.data.ratings import Members, Pairs, Ratings
from recexp.kernels.pairwise import bpr_epoch, mark_pairs, strike_owned
from recexp.kernels.ridge import solve_toward_ones
from recexp.kernels.simd import aligned_zeros, pad_rows
from recexp.models.base import Size
from recexp.models.context import Block, blocks_of
from recexp.models.latent import Epochs, Rank, factor_bytes, factor_rows, products, random_factors
from recexp.models.ranking.common import Ranker, RankerParams

_START_LENGTH = 0.1
_TYPICAL_PENALTY = 7.0
_MARK_BYTES_PER_PAIR = 4


class Factored(Ranker):
    epochs_parameter, size_parameters = "epochs", ("K",)

    def memory_bytes(self, size: Size) -> int:
        return super().memory_bytes(size) + factor_bytes(size, self.params.K)

    def layout(self) -> Layout:
        sides = {"user_factors": self.train.n_users, "item_factors": self.train.n_items}
        return {name: factor_rows(rows, self.params.K) for name, rows in sides.items()}

    def start_at_random(self, rng: np.random.Generator) -> None:
        rank, train = self.params.K, self.train
        self.user_factors = random_factors(rng, train.n_users, rank, _START_LENGTH / rank**0.5)
        self.item_factors = random_factors(rng, train.n_items, rank, _START_LENGTH / rank**0.5)

    def as_product(self) -> tuple[np.ndarray, np.ndarray]:
        return self.user_factors, self.item_factors

    def scores_at(self, users: np.ndarray, items: np.ndarray, inputs: Members | None = None) -> np.ndarray:
        pairs = Pairs(users.repeat(items.shape[1]), items.ravel())
        return products(pairs, self.user_factors, self.item_factors).astype(np.float32).reshape(items.shape)

    def newcomers_items(self) -> Members:
        start, items = self._interactions.items_of
        return Members(start[-2:] - start[-2], items[start[-2] :])


class IALSParams(RankerParams):
    K: Rank = 64
    unobserved: float = Field(0.1, gt=0, description="α0, the weight toward 0 on all pairs")
    reg: Annotated[float, Field(gt=0)] | None = Field(
        None, description="per unit of a row's weight; default: by the data"
    )
    epochs: Epochs = 12
    cg_steps: int = Field(2, ge=1, le=1000, description="steps per row and epoch, from the last solution")


class IALS(Factored):
    """Factors by alternating least squares, with every unobserved pair pulled toward 0."""

    name, Params = "iALS", IALSParams

    def layout(self) -> Layout:
        return super().layout() | {"reg": float}

    def learn(self, train: Ratings) -> Iterator[float]:
        self.start_at_random(np.random.default_rng(self.seed))
        matrix, cells = self._interactions, train.n_users * train.n_items
        count = max(len(matrix.items_of.other), 1)
        # A fixed `reg` that suits a dense matrix would shrink a large, sparse one to nothing.
        typical_weight = (count + self.params.unobserved * cells) / cells**0.5
        self.reg = self.params.reg or _TYPICAL_PENALTY / typical_weight
        for _ in range(self.params.epochs):
            self._solve(matrix.items_of, self.item_factors, self.user_factors, self.params.cg_steps)
            squared = self._solve(matrix.users_of, self.user_factors, self.item_factors, self.params.cg_steps)
            yield (squared / count) ** 0.5

    def _solve(self, groups: Members, design: np.ndarray, rows: np.ndarray, steps: int) -> float:
        """Half an epoch. Both sides are turned so that the term for all pairs is diagonal; no product changes."""
        params, width = self.params, design.shape[1]
        parts = [design[slice(*block)] for block in blocks_of(np.arange(len(design) + 1) * width, 200_000, most=16)]
        gram = np.sum(self.context.map(lambda part: part.T @ part, parts), axis=0)[: params.K, : params.K]
        strengths, directions = np.linalg.eigh(gram)
        turn = np.eye(width, dtype=np.float32)
        turn[: params.K, : params.K] = directions
        self.context.map(lambda part: np.matmul(part.copy(), turn, out=part), parts)
        diagonal = pad_rows(params.unobserved * np.maximum(strengths, 0)[None])[0]
        reg = (self.reg * (np.diff(groups.start) + params.unobserved * len(design))).astype(np.float32)
        ones = np.ones(len(groups.other), np.float32)

        def solve_block(block: Block) -> float:
            own, start = rows[slice(*block)], groups.start[block[0] : block[1] + 1]
            np.matmul(own.copy(), turn, out=own)
            given = (start, groups.other, ones, design, diagonal, reg[slice(*block)], steps)
            return solve_toward_ones(*given, own, aligned_zeros(5, width))

        work = (groups.start + 8 * np.arange(len(groups.start))) * width
        return sum(self.context.map(solve_block, blocks_of(work, smallest=400_000, most=32)))

    def learn_new_user(self, newcomer: Ratings) -> None:
        items, rank, params = self.newcomers_items().other, self.params.K, self.params
        everything = self.item_factors[:, :rank].astype(np.float64)
        penalty = self.reg * (len(items) + params.unobserved * len(everything))
        system = everything[items].T @ everything[items] + params.unobserved * everything.T @ everything
        row = np.linalg.lstsq(system + penalty * np.eye(rank), everything[items].sum(axis=0))[0]
        self.user_factors = np.concatenate([self.user_factors, pad_rows(row[None])])


class BPRParams(RankerParams):
    K: Rank = 64
    learning_rate: float = Field(0.03, gt=0, description="for users and items")
    reg: float = Field(0.01, ge=0, description="L2 penalty per step")
    epochs: Epochs = 100


class BPR(Factored):
    """Factors by SGD on pairs: an item that the user has should outscore a random one."""

    Params = BPRParams

    def learn(self, train: Ratings) -> Iterator[float]:
        self.start_at_random(rng := np.random.default_rng(self.seed))
        rate, items_of = self.params.learning_rate, self._interactions.items_of
        return self._epochs(items_of, self.user_factors, rate, self.params.epochs, rng)

    def _epochs(
        self, items_of: Members, user_factors: np.ndarray, item_rate: float, count: int, rng: np.random.Generator
    ) -> Iterator[float]:
        """Yields the mean chance of the wrong order."""
        order = rng.permutation(len(items_of.other))
        user = np.arange(len(user_factors), dtype=np.int32).repeat(np.diff(items_of.start))[order]
        item, marks = items_of.other[order], np.zeros(_MARK_BYTES_PER_PAIR * len(order) + 1, np.uint8)
        mark_pairs(user, item, marks)
        rates = np.array([self.params.learning_rate, item_rate, self.params.reg], np.float32)

        def draw() -> np.ndarray:
            lacked = rng.integers(len(self.item_factors), size=len(user), dtype=np.int32)
            strike_owned(user, lacked, marks, items_of)
            return lacked

        lacked = draw()
        for _ in range(count):  # an epoch is sequential, but the next one's items can be drawn meanwhile
            step = partial(bpr_epoch, user, item, lacked, user_factors, self.item_factors, *rates)
            wrong, lacked = self.context.map(operator.call, [step, draw])
            yield wrong / max(len(user), 1)

    def learn_new_user(self, newcomer: Ratings) -> None:
        row, self.item_factors = aligned_zeros(1, self.user_factors.shape[1]), self.item_factors.copy()
        list(self._epochs(self.newcomers_items(), row, 0, len(self.curve), np.random.default_rng(self.seed)))
        self.user_factors = np.concatenate([self.user_factors, row])
