"""Damped user and item biases."""

import numpy as np

from recexp.kernels.jit import kernel


@kernel
def add_residuals(
    key: np.ndarray, other: np.ndarray, value: np.ndarray, offset_of_other: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(value)):
        sums[np.uint32(key[row])] += value[row] - offset_of_other[np.uint32(other[row])]
