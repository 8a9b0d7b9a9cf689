"""What the factor models share: their start, their scores and their stopping rule."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from recexp.data.sparse_rows import SparseRows
from recexp.kernels.ridge import solve_by_conjugate_gradient
from recexp.kernels.simd import aligned_zeros, pad_rows
from recexp.models.support.context import Block, Context, blocks_of
from recexp.models.support.scorers import ProductScorer

MAX_FACTORS = 2048
MAX_EPOCHS = 100_000
FOLD_IN_STEPS = 10  # of conjugate gradient, for a new user

Rank = Annotated[int, Field(ge=1, le=MAX_FACTORS, description="The number of latent factors.")]
Epochs = Annotated[
    int,
    Field(
        ge=1,
        le=MAX_EPOCHS,
        description="The most passes over the training rows. Validation picks how many of them count, and without "
        "validation all do.",
    ),
]
Tolerance = Annotated[
    float, Field(ge=0, description="The relative change of the objective below which training stops.")
]


def random_factors(rng: np.random.Generator, rows: int, rank: int, deviation: float, spare: int = 0) -> np.ndarray:
    return pad_rows(rng.standard_normal((rows, rank), np.float32) * np.float32(deviation), spare)


def product_with_offsets(
    users: np.ndarray, of_user: Any, items: np.ndarray, of_item: Any, item_weight: Any = 1
) -> ProductScorer:
    """Scores that are the product of the factors, plus the user's offset and the weighted item's."""
    left, right = (np.empty((len(side), side.shape[1] + 2), np.float32) for side in (users, items))
    left[:, :-2], left[:, -2], left[:, -1] = users, of_user, item_weight
    right[:, :-2], right[:, -2], right[:, -1] = items, 1, of_item
    return ProductScorer(left, right)


def until_converged(epochs: Iterable[tuple[float, float]], tolerance: float) -> Iterator[float]:
    """From (training RMSE, objective) per epoch, the RMSEs until the objective settles."""
    previous = np.nan
    for error, objective in epochs:
        yield error
        if abs(objective - previous) < tolerance * previous:
            return
        previous = objective


def solve_rows(
    ratings: SparseRows, design: np.ndarray, penalties: np.ndarray, steps: int, rows: np.ndarray, context: Context
) -> float:
    """Move each of `rows` toward its ridge regression of its ratings on `design`, by steps of conjugate gradient.

    Returns the squared errors plus the penalties.
    """

    def solve_block(block: Block) -> float:
        own, start = slice(*block), ratings.start[block[0] : block[1] + 1]
        scratch = aligned_zeros(3, design.shape[1])
        return solve_by_conjugate_gradient(
            start, ratings.other, ratings.value, design, penalties[own], steps, rows[own], scratch
        )

    return sum(context.map(solve_block, row_blocks(ratings, design.shape[1])))


def row_blocks(ratings: SparseRows, width: int) -> list[Block]:
    """Ranges of rows that take about equally long to solve."""
    return blocks_of((ratings.start + 8 * np.arange(len(ratings.start))) * width, smallest=400_000, most=16)
