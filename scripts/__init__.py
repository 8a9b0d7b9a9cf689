"""Reproduction, benchmarks and comparisons with other toolkits. Run them with `python -m scripts.NAME`."""
