"""Tables with the user's own ids, written as CSV, Parquet or xlsx."""

import re
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import IO

import numpy as np
import pandas as pd

from recexp.core.errors import InputError, import_extra
from recexp.core.outputs import Output
from recexp.core.text import id_as_cell, visible

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_SHEET_ROWS = 1_048_575
_ROWS_PER_WRITE = 1 << 18


def write_table(frames: Iterable[pd.DataFrame], out: Output | None, note: Callable[[str], None]) -> None:
    """Write to `out`, or CSV to standard output."""
    suffix = out.path.suffix.lower() if out else ".csv"
    with out.writing() if out else nullcontext(sys.stdout.buffer) as stream:
        if suffix == ".xlsx":
            _write_workbook(pd.concat(frames), stream)
        elif suffix in (".parquet", ".pq"):
            stream.write(pd.concat(frames).to_parquet(index=False))
        else:
            _write_csv(frames, stream, note, to_terminal=not out and sys.stdout.isatty())


def _write_csv(
    frames: Iterable[pd.DataFrame], stream: IO[bytes], note: Callable[[str], None], to_terminal: bool
) -> None:
    formulas: set[str] = set()

    def cells(name: str, column: pd.Series) -> list[str]:
        """Each distinct value is formatted once, which is several times quicker than `to_csv`."""
        if column.dtype.kind == "f":
            return ["" if value != value else f"{value:.7g}" for value in column.tolist()]
        codes, distinct = pd.factorize(column)
        texts = []
        for value in distinct.tolist():
            if (guarded := id_as_cell(value)) != value:
                formulas.add(name)
            text = str(guarded)
            text = visible(text) if to_terminal else text
            texts.append('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text)
        return np.array([*texts, ""], object)[codes].tolist()

    for position, frame in enumerate(frames):
        if position == 0:
            stream.write(frame.head(0).to_csv(index=False, lineterminator="\n").encode())
        for first in range(0, len(frame), _ROWS_PER_WRITE):
            columns = [cells(name, column) for name, column in frame.iloc[first : first + _ROWS_PER_WRITE].items()]
            stream.write(("\n".join(map(",".join, zip(*columns, strict=True))) + "\n").encode())
    if formulas:
        note("text that a spreadsheet would run as a formula got a leading '; .xlsx and .parquet keep it exact")


def _write_workbook(frame: pd.DataFrame, stream: IO[bytes]) -> None:
    openpyxl = import_extra("openpyxl", "xlsx", "Writing xlsx")
    if len(frame) > _SHEET_ROWS:
        raise InputError(f"{len(frame):,} rows do not fit on a sheet. Write CSV or Parquet.")
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = openpyxl.cell.WriteOnlyCell(sheet, visible(value))
        text.data_type = "s"  # or a leading = would make it a formula
        return text

    for row in (frame.columns, *frame.itertuples(index=False)):
        sheet.append([cell(value) for value in row])
    workbook.save(stream)
