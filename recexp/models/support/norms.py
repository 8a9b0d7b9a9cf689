"""Euclidean norms that make no squared copy of their arrays."""

import numpy as np


def squared_norm(*arrays: np.ndarray) -> float:
    """Of all the arrays' numbers together."""
    return sum(float(np.vdot(array, array)) for array in arrays)


def squared_row_norms(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ik,ik->i", rows, rows)


def row_norms(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(squared_row_norms(rows))
