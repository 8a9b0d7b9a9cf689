"""What the factor models share: their start, their scores and their stopping rule."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from recexp.core.layout import Array, singles
from recexp.data.ratings import Pairs
from recexp.kernels.factors import pair_products
from recexp.kernels.simd import pad_rows, padded
from recexp.models.base import MAX_EPOCHS, MAX_FACTORS, Size

Rank = Annotated[int, Field(ge=1, le=MAX_FACTORS, description="latent factors")]
Epochs = Annotated[int, Field(ge=1, le=MAX_EPOCHS, description="the most passes over the ratings")]
Tolerance = Annotated[float, Field(ge=0, description="stop when the objective changes by a smaller share")]


def random_factors(rng: np.random.Generator, rows: int, rank: int, deviation: float, spare: int = 0) -> np.ndarray:
    return pad_rows(rng.standard_normal((rows, rank), np.float32) * np.float32(deviation), spare)


def factor_bytes(size: Size, rank: int) -> int:
    return 12 * rank * (size.users + size.items)


def factor_rows(rows: int, rank: int) -> Array:
    return singles(rows, padded(rank))


def products(pairs: Pairs, user_factors: np.ndarray, item_factors: np.ndarray) -> np.ndarray:
    out = np.empty(len(pairs))
    pair_products(pairs.user, pairs.item, user_factors, item_factors, out)
    return out


def with_offsets(
    users: np.ndarray, of_user: Any, items: np.ndarray, of_item: Any, item_weight: Any = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Two matrices whose product is that of the factors, plus the user's offset and the weighted item's."""
    left, right = (np.empty((len(side), side.shape[1] + 2), np.float32) for side in (users, items))
    left[:, :-2], left[:, -2], left[:, -1] = users, of_user, item_weight
    right[:, :-2], right[:, -2], right[:, -1] = items, 1, of_item
    return left, right


def squared_norm(*arrays: np.ndarray) -> float:
    return sum(float(np.vdot(array, array)) for array in arrays)


def until_converged(epochs: Iterable[tuple[float, float]], tolerance: float) -> Iterator[float]:
    """From (training RMSE, objective) per epoch, the RMSEs until the objective settles."""
    previous = np.nan
    for error, objective in epochs:
        yield error
        if abs(objective - previous) < tolerance * previous:
            return
        previous = objective
