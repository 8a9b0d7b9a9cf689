"""Delimited text as columns of strings. pyarrow parses it; irregular rows are gone through one by one."""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from recexp.core.errors import InputError
from recexp.data.read.columns import as_number
from recexp.data.read.dialect import Dialect, delimiter_for, split_lines
from recexp.data.read.options import WHITESPACE

_LONGEST_FIELD = 1 << 24
_ROWS_PER_BATCH = 1 << 16


@dataclass(frozen=True)
class DelimitedText:
    source: str
    data: bytes
    dialect: Dialect

    def read(self, position: Mapping[str, int]) -> dict[str, pa.ChunkedArray]:
        """The columns at these positions, with a row per record, blank ones included."""
        table = self._parsed(position) or self._row_by_row(position)
        return {role: table[str(k)] for role, k in position.items()}

    def _parsed(self, position: Mapping[str, int]) -> pa.Table | None:
        """None unless every line is one record of the full width."""
        dialect, data = self.dialect, self.data
        separator, delimiter = dialect.separator.encode(), delimiter_for(dialect.separator)
        has_quotes = b'"' in data
        has_padded_quotes = has_quotes and separator + b' "' in data
        has_runs = dialect.separator == WHITESPACE and (b"\t" in data or b"  " in data)
        if dialect.has_json_tail or has_padded_quotes or has_runs:
            return None
        start = sum(map(len, data[: 1 << 21].splitlines(keepends=True)[: dialect.lines_before_data]))
        names, types = [str(k) for k in range(dialect.width)], {str(k): pa.string() for k in position.values()}
        if separator == b"::":  # two colons around an empty column: far quicker than replacing them
            delimiter, names = ":", [name for k in names for name in (k, f"gap {k}")][:-1]
            types |= dict.fromkeys(names[1::2], pa.null())
        elif separator != delimiter.encode():
            data, start = data[start:].replace(separator, delimiter.encode()), 0
        with suppress(pa.ArrowInvalid):
            table = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)[start:]),
                arrow_csv.ReadOptions(column_names=names, block_size=_LONGEST_FIELD // 4),
                arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(include_columns=list(types), column_types=types, null_values=[""]),
            )
            # A stray quote joins lines without a word.
            if not has_quotes or len(table) == data.count(b"\n", start) + (not data.endswith(b"\n")):
                return table
        return None

    def _row_by_row(self, position: Mapping[str, int]) -> pa.Table:
        rows, batches = (self._checked(*record, position) for record in self.records()), []
        while batch := list(islice(rows, _ROWS_PER_BATCH)):
            batches.append(
                pa.table({str(k): pa.array([row[k] for row in batch], pa.string()) for k in position.values()})
            )
        return pa.concat_tables(batches)

    def line_of(self, row: int) -> int:
        return next(islice(self.records(), row, None))[0]

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record below the header with its first line."""
        skipped = self.dialect.lines_before_data
        lines = islice(io.TextIOWrapper(io.BytesIO(self.data), "utf-8"), skipped, None)
        csv.field_size_limit(_LONGEST_FIELD)
        previous_end = 0
        try:
            for end, cells in split_lines(lines, self.dialect.separator, not self.dialect.has_json_tail):
                yield skipped + previous_end + 1, cells
                previous_end = end
        except csv.Error as error:
            raise self.open_quote(skipped + previous_end + 1) from error

    def _checked(self, line: int, cells: list[str], position: Mapping[str, int]) -> list[str]:
        """The record at its full width. It may lack columns that are not used, and end in separators."""
        dialect, text = self.dialect, "".join(cells)
        if dialect.has_json_tail:
            cells[dialect.width - 1 :] = [dialect.separator.join(cells[dialect.width - 1 :])]
        if "\n" in text and any(
            "\n" in cell and self._swallowed_rows(k, cell, position) for k, cell in enumerate(cells)
        ):
            raise self.open_quote(line)
        if len(cells) == dialect.width:
            return cells
        lacking = [role for role, k in position.items() if k >= len(cells)]
        if "".join(cells[dialect.width :]).strip():
            fix = "Remove the extra fields, or put quotes around a value that holds the separator."
        elif lacking and text.strip():
            fix = f"It has no {' and no '.join(lacking[:3])}: complete the row or remove it."
        else:
            return cells + [""] * dialect.width
        raise InputError(
            f"{self.source}, line {line}: the row {dialect.separator.join(cells)[:60]!r} has "
            f"{len(cells)} field(s) where {dialect.width} are expected. {fix}"
        )

    def _swallowed_rows(self, column: int, cell: str, position: Mapping[str, int]) -> bool:
        """A line break is fine in a review's text, but not in an id or ahead of what reads as a row."""
        if column in position.values():
            return True
        rating = position.get("rating")
        rows = (line.split(self.dialect.separator) for line in cell.split("\n")[1:])
        return any(
            len(row) >= self.dialect.width and (rating is None or as_number(row[rating]) is not None) for row in rows
        )

    def open_quote(self, line: int) -> InputError:
        return InputError(
            f"{self.source}, line {line}: a quote opens and is not closed on this line, so the value runs "
            "over a line break. Close the quote or remove it."
        )
