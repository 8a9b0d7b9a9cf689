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
def best_columns(
    scores: np.ndarray,
    user: np.ndarray,
    start: np.ndarray,
    rated: np.ndarray,
    is_barred: np.ndarray,
    columns: np.ndarray,
    best: np.ndarray,
) -> None:
    """Each row's top scores among the columns that are neither barred nor rated. Ties go to the left.

    `best` starts at -inf, and stays so where there are too few.
    """
    last = best.shape[1] - 1
    for row in range(scores.shape[0]):
        if user[row] >= 0:
            for k in range(start[user[row]], start[user[row] + 1]):
                scores[row, rated[k]] = -np.inf
        floor = best[row, last]
        for column in range(scores.shape[1]):
            score = scores[row, column]
            if score > floor and not is_barred[column]:
                place = last
                while place and best[row, place - 1] < score:
                    best[row, place], columns[row, place] = best[row, place - 1], columns[row, place - 1]
                    place -= 1
                best[row, place], columns[row, place] = score, column
                floor = best[row, last]
