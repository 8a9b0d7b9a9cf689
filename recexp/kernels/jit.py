"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled on first use, cached on disk, and run without the GIL."""
    # Kernels allocate nothing, so they can do without the runtime, whose reference counts are atomic and
    # made some loops three times slower.
    # Full fastmath would assume that there are no NaNs, and so hide divergence.
    compiled = numba.njit(function, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy", _nrt=False)
    try:
        compiled.enable_caching()
    except RuntimeError:  # no writable cache folder: compile in each process
        return compiled
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that becomes part of each kernel that calls it."""
    return numba.njit(function, inline="always", error_model="numpy")
