"""What stored arrays must look like. Kernels check no index, so nothing else may reach them."""

import math
from typing import Any, NamedTuple

import numpy as np

from recexp.core.files import DamagedFileError

# By attribute: an `Array`, a check that returns true, a type, None, or a list or named tuple of these.
Layout = dict[str, Any]


class Array(NamedTuple):
    dtype: type
    shape: tuple[int, ...]
    low: float = -math.inf  # values lie strictly between the two
    high: float = math.inf

    def __call__(self, value: Any) -> bool:
        if not isinstance(value, np.ndarray) or value.dtype != self.dtype or value.shape != self.shape:
            return False
        return not value.size or bool(self.low < value.min() and value.max() < self.high)


def floats(*shape: int) -> Array:
    return Array(np.float64, shape)


def singles(*shape: int) -> Array:
    return Array(np.float32, shape)


def positions(count: int, among: int) -> Array:
    return Array(np.int32, (count,), -1, among)


def equal_to(expected: np.ndarray) -> Any:
    return lambda value: Array(expected.dtype.type, expected.shape)(value) and np.array_equal(value, expected)


def conforms(value: Any, layout: Any) -> bool:
    if layout is None:
        return value is None
    if layout is float:
        return isinstance(value, float) and math.isfinite(value)
    if isinstance(layout, type):
        return isinstance(value, layout)
    if callable(layout):
        return bool(layout(value))
    return type(value) is type(layout) and len(value) == len(layout) and all(map(conforms, value, layout))


def require(state: dict[str, Any], layout: Layout, may_have_more: bool = False) -> None:
    for name in layout.keys() | (() if may_have_more else state.keys()):
        if name not in layout or not conforms(state[name], layout[name]):
            raise DamagedFileError(name)
