"""Scores from factors."""

import numpy as np

from recexp.kernels.jit import kernel
from recexp.kernels.simd import dot


@kernel
def pair_products(
    user: np.ndarray, item: np.ndarray, user_factors: np.ndarray, item_factors: np.ndarray, out: np.ndarray
) -> None:
    width = user_factors.shape[1]
    for row in range(len(user)):
        out[row] = dot(user_factors, user[row] * width, item_factors, item[row] * width, width)
