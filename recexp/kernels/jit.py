"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled on first use, cached on disk, and run without the GIL."""
    # Full fastmath would assume that there are no NaNs, and so hide divergence.
    compiled = numba.njit(function, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
    try:
        compiled.enable_caching()
    except RuntimeError:  # no writable cache folder: compile in each process
        return compiled
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that becomes part of each kernel that calls it."""
    return numba.njit(function, inline="always", error_model="numpy")
