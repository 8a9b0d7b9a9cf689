name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/datasets
          key: datasets-${{ hashFiles('recexp/data/named.py') }}
      - if: runner.os != 'Windows'
        run: bash .ci/run
        env:
          RECEXP_DATA_DIR: ${{ runner.temp }}/datasets
      - if: runner.os == 'Windows'
        shell: bash
        run: |
          python -m pip install --editable '.[dev]'
          recexp run configs/demo.yaml
          python -m pytest
        env:
          PYTHONUTF8: "1"
