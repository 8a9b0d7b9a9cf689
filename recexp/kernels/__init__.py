"""Numba loops over flat arrays."""
