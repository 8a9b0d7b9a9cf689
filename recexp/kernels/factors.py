"""Scores from factors, and the best items among scores."""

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


@kernel
def best_columns(scores: np.ndarray, columns: np.ndarray, best: np.ndarray) -> None:
    """Fill `columns` and `best`, which starts at -inf, with each row's top scores. Ties go to the left."""
    last = best.shape[1] - 1
    for row in range(scores.shape[0]):
        floor = best[row, last]
        for column in range(scores.shape[1]):
            score = scores[row, column]
            if score > floor:
                place = last
                while place and best[row, place - 1] < score:
                    best[row, place], columns[row, place] = best[row, place - 1], columns[row, place - 1]
                    place -= 1
                best[row, place], columns[row, place] = score, column
                floor = best[row, last]
