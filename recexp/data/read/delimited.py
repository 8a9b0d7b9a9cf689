"""Split delimited text into columns at pandas' speed, and find the exact line when it is malformed."""

import csv
import io
import os
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from recexp.core.errors import InputError
from recexp.data.read.columns import as_number
from recexp.data.read.layout import WHITESPACE, Layout, split_lines

NUMERIC_ROLES = ("rating", "timestamp", "count")
_PIECE_BYTES = 1 << 22
_MOST_THREADS = 4
_CHUNK_BYTES = 1 << 25
_LONGEST_ID = 1024
_LONGEST_FIELD = 1 << 24


class _IdTooLongError(Exception):
    pass


@dataclass(frozen=True)
class DelimitedText:
    source: str
    data: bytes
    layout: Layout
    position: Mapping[str, int]

    def read(self) -> dict[str, pd.Series]:
        """A column per role with a row per record, blank records included. Ids are categories of text."""
        ids = [k for role, k in self.position.items() if role not in NUMERIC_ROLES]
        longest = max((len(row[k].encode()) for row in self.layout.sample for k in ids if k < len(row)), default=0)
        id_bytes = min((longest // 8 + 1) * 8, _LONGEST_ID)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", pd.errors.ParserWarning)  # the warning means lost fields
                while (columns := self._parse(ids, id_bytes)) is None:
                    if id_bytes == _LONGEST_ID:
                        raise ValueError(f"an id has {_LONGEST_ID} bytes or more. Check `columns`.")
                    id_bytes = min(id_bytes * 3, _LONGEST_ID)
        except (ValueError, KeyError, pd.errors.ParserWarning) as error:
            self._refuse_malformed_record()
            raise InputError(f"{self.source}: cannot be read as a table: {error}") from error
        if self._may_be_malformed(columns):
            self._refuse_malformed_record()
        return columns

    def _parse(self, ids: list[int], id_bytes: int) -> dict[str, pd.Series] | None:
        """None if an id may not fit in `id_bytes`. pandas parses without the GIL, so pieces share the cores."""
        try:
            with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
                parsed = pool.map(lambda piece: self._parse_piece(piece, ids, id_bytes), self._pieces())
                chunks = [chunk for of_piece in parsed for chunk in of_piece]
        except _IdTooLongError:
            return None
        return {
            role: (_join_ids if k in ids else _join_numbers)([chunk[k] for chunk in chunks])
            for role, k in self.position.items()
        }

    def _pieces(self) -> Iterator[slice]:
        """Whole lines below the header. A quote may hold a line break, so quoted text stays in one piece."""
        data = self.data
        start = sum(map(len, data[: 1 << 19].splitlines(keepends=True)[: self.layout.lines_before_data]))
        step = len(data) if self._is_quoted else _PIECE_BYTES
        while start < len(data):
            # No piece is so short that it could hold nothing but the blank lines at the end.
            end = (len(data) - start > 2 * step and data.find(b"\n", start + step) + 1) or len(data)
            yield slice(start, end)
            start = end

    def _parse_piece(self, piece: slice, ids: list[int], id_bytes: int) -> list[dict[int, Any]]:
        """Ids are read as fixed-width bytes, since a string per row is far slower."""
        layout, text, used = self.layout, self.data[piece], self.position.values()
        if layout.delimiter != layout.separator:
            text = _with_delimiter(text, layout.separator.encode(), layout.delimiter.encode())
        # pandas misses a long row that starts a chunk, so one more column catches what overflows.
        overflow, chunks = layout.width, []
        for chunk in pd.read_csv(
            io.BytesIO(text),
            sep=r"\s+" if layout.separator == WHITESPACE else layout.delimiter,
            header=None,
            names=range(layout.width + (not layout.has_json_tail)),
            index_col=False,
            usecols=range(layout.width - 1) if layout.has_json_tail else None,
            quoting=csv.QUOTE_NONE if layout.has_json_tail else csv.QUOTE_MINIMAL,
            dtype={k: "S1" for k in range(overflow + 1) if k not in used} | dict.fromkeys(ids, f"S{id_bytes}"),
            keep_default_na=False,
            na_values={k: [""] for k in used if k not in ids},
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=_CHUNK_BYTES // (id_bytes + 8 * layout.width),
        ):
            if overflow in chunk and np.asarray(chunk[overflow], "S1").view(np.uint8).any():
                raise ValueError("a row has too many fields.")
            chunks.append({k: _id_codes(chunk[k], id_bytes) if k in ids else chunk[k] for k in used})
        return chunks

    @cached_property
    def _is_quoted(self) -> bool:
        return b'"' in self.data and not self.layout.has_json_tail

    def line_of(self, row: int) -> int:
        return next(islice(self._records(), row, None))[0]

    def _may_be_malformed(self, columns: Mapping[str, pd.Series]) -> bool:
        """pandas pads short rows and lets a stray quote join lines. These cheap counts rule both out."""
        layout, data = self.layout, self.data
        last = columns[max(self.position, key=self.position.__getitem__)]
        if self._is_quoted:
            ends = data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
            if ends + (not data.endswith((b"\n", b"\r"))) != len(last) + layout.lines_before_data:
                return True
        gaps = last.isna() if last.dtype.kind in "iuf" else last.isna() | last.isin([""])
        if not gaps.any():
            return False
        # Blank lines are the usual cause, and need no second look when they only end the file.
        filled = len(last) - max(len(data[len(data.rstrip()) :].splitlines()) - 1, 0)
        return bool(gaps[:filled].any())

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record below the header with its first line."""
        skipped = self.layout.lines_before_data
        lines = islice(io.TextIOWrapper(io.BytesIO(self.data), "utf-8"), skipped, None)
        csv.field_size_limit(_LONGEST_FIELD)
        previous_end = 0
        try:
            for end, cells in split_lines(lines, self.layout.separator, not self.layout.has_json_tail):
                yield skipped + previous_end + 1, cells
                previous_end = end
        except csv.Error as error:
            raise self._open_quote(skipped + previous_end + 1) from error

    def _refuse_malformed_record(self) -> None:
        layout = self.layout
        needed = max(self.position.values()) + 1
        for line, cells in self._records():
            if any("\n" in cell and self._swallowed_rows(k, cell) for k, cell in enumerate(cells)):
                raise self._open_quote(line)
            too_long = cells[layout.width :] not in ([], [""]) and not layout.has_json_tail
            if too_long or (len(cells) < needed and "".join(cells).strip()):
                lacking = [role for role, k in self.position.items() if k >= len(cells)]
                fix = (
                    "Remove the extra fields, or put quotes around a value that holds the separator."
                    if too_long
                    else f"It has no {' and no '.join(lacking)}: complete the row or remove it."
                )
                raise InputError(
                    f"{self.source}, line {line}: the row {layout.separator.join(cells)[:60]!r} has "
                    f"{len(cells)} field(s) where {layout.width} are expected. {fix}"
                )

    def _swallowed_rows(self, column: int, cell: str) -> bool:
        """A line break is fine in a review's text, but not in an id or ahead of what reads as a row."""
        if column in self.position.values():
            return True
        rating = self.position.get("rating")
        rows = (line.split(self.layout.delimiter) for line in cell.split("\n")[1:])
        return any(
            len(row) >= self.layout.width and (rating is None or as_number(row[rating]) is not None) for row in rows
        )

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            f"{self.source}, line {line}: a quote opens and is not closed on this line, so the value runs "
            "over a line break. Close the quote or remove it."
        )


def _with_delimiter(text: bytes, separator: bytes, delimiter: bytes) -> bytes:
    """Each separator becomes the delimiter, filled up with spaces, which the parser skips."""
    if separator == b"::":  # MovieLens' large files: several times quicker, and without the GIL
        codes = np.frombuffer(text, np.uint8).copy()
        is_colon = codes == ord(":")
        starts = (is_colon[:-1] & is_colon[1:]).view(np.uint8)
        if not (starts[:-1] & starts[1:]).any():
            codes[:-1] ^= starts * np.uint8(ord(":") ^ delimiter[0])
            codes[1:] ^= starts * np.uint8(ord(":") ^ ord(" "))
            return codes.tobytes()
    return text.replace(separator, delimiter.ljust(len(separator)))


def _id_codes(column: pd.Series, id_bytes: int) -> tuple[np.ndarray, np.ndarray]:
    cells = np.ascontiguousarray(column, f"S{id_bytes}")
    if cells.view(np.uint8)[id_bytes - 1 :: id_bytes].any():
        raise _IdTooLongError
    return _factorize(cells)


def _join_numbers(parts: list[pd.Series]) -> pd.Series:
    return pd.concat(parts, ignore_index=True)


def _factorize(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Codes and distinct values of fixed-width bytes, hashed eight bytes at a time."""
    first, *others = cells.view(np.int64).reshape(len(cells), -1).T
    codes, distinct = pd.factorize(first, size_hint=1 << 16)
    for word in others:
        if word.any():
            codes, distinct = pd.factorize(codes * len(cells) + pd.factorize(word)[0])
    values = np.empty(len(distinct), cells.dtype)
    values[codes] = cells
    return codes.astype(np.int32), values


def _join_ids(parts: list[tuple[np.ndarray, np.ndarray]]) -> pd.Series:
    recode, ids = _factorize(np.concatenate([values for _, values in parts]))
    offsets = np.cumsum([0] + [len(values) for _, values in parts])
    codes = np.concatenate([recode[offset:].take(part) for (part, _), offset in zip(parts, offsets, strict=False)])
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index([text.decode() for text in ids.tolist()], object)))
