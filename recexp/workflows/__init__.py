"""Whole jobs, as the CLI and the Python API both call them."""
