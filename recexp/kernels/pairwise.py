"""BPR's stochastic gradient descent, on an item that a user has against one that they lack."""

import numpy as np

from recexp.kernels.jit import inlined, kernel
from recexp.kernels.lists import owns
from recexp.kernels.simd import LANES, load, prefetch, store, total, zero

_AHEAD = 8


@inlined
def _slot(user: int, item: int, marks: np.ndarray) -> int:
    mixed = (np.uint64(user) << np.uint64(32) | np.uint64(item)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)) * np.uint64(8 * len(marks)) >> np.uint64(32)


@kernel
def mark_pairs(user: np.ndarray, item: np.ndarray, marks: np.ndarray) -> None:
    """Set a hashed bit for each pair. A pair whose bit is clear is certainly not among them."""
    for row in range(len(user)):
        slot = _slot(user[row], item[row], marks)
        marks[slot >> np.uint64(3)] |= 1 << (slot & np.uint64(7))


@kernel
def strike_owned(user: np.ndarray, drawn: np.ndarray, marks: np.ndarray, items_of: tuple) -> None:
    """Turn into -1 each drawn item that its user has."""
    for row in range(len(user)):
        slot = _slot(user[row], drawn[row], marks)
        is_marked = marks[slot >> np.uint64(3)] >> (slot & np.uint64(7)) & 1
        if is_marked and owns(items_of[0], items_of[1], user[row], drawn[row]):
            drawn[row] = -1


@kernel
def bpr_epoch(
    user: np.ndarray,
    item: np.ndarray,
    lacked: np.ndarray,
    user_factors: np.ndarray,
    item_factors: np.ndarray,
    user_rate: float,
    item_rate: float,
    reg: float,
) -> float:
    """One step for each row whose `lacked` is not -1. Returns the sum of the chances of the wrong order."""
    width, last, wrong = user_factors.shape[1], len(user) - 1, 0.0
    user_keep, item_keep = np.float32(1) - user_rate * reg, np.float32(1) - item_rate * reg
    for row in range(len(user)):
        coming = np.uint64(min(row + _AHEAD, last))
        coming_p, coming_i, coming_j = user[coming] * width, item[coming] * width, max(lacked[coming], 0) * width
        p_at, i_at, j_at = user[row] * width, item[row] * width, lacked[row] * width
        if j_at < 0:
            continue
        products, k = zero(), 0
        while k < width:
            prefetch(user_factors, coming_p + k)
            prefetch(item_factors, coming_i + k)
            prefetch(item_factors, coming_j + k)
            products = products + load(user_factors, p_at + k) * (
                load(item_factors, i_at + k) - load(item_factors, j_at + k)
            )
            k += LANES
        chance = np.float32(1) / (np.float32(1) + np.exp(total(products)))
        wrong += chance
        user_step, item_step, k = user_rate * chance, item_rate * chance, 0
        while k < width:
            p, had, other = load(user_factors, p_at + k), load(item_factors, i_at + k), load(item_factors, j_at + k)
            store(user_factors, p_at + k, p * user_keep + (had - other) * user_step)
            store(item_factors, i_at + k, had * item_keep + p * item_step)
            store(item_factors, j_at + k, other * item_keep - p * item_step)
            k += LANES
    return wrong
