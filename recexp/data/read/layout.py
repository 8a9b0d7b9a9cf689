"""Work out a delimited file's separator, header and first row from its opening lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from recexp.core.errors import InputError
from recexp.data.read.columns import Choice, Shape, as_number, count_known_names

WHITESPACE = " "
_SEPARATORS = ("::", "\t", ";", ",", "|", WHITESPACE)
_STAND_IN = "\x1f"  # CSV parsers split on one character, so a longer separator is replaced by this one
_SAMPLE_BYTES = 1 << 18
_SAMPLE_LINES = 100
_LINES_BEFORE_HEADER = 30


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    titles: list[str]
    lines_before_data: int
    sample: list[list[str]]
    width: int
    has_json_tail: bool

    @property
    def delimiter(self) -> str:
        return delimiter_for(self.separator)


def delimiter_for(separator: str) -> str:
    return separator if len(separator.encode()) == 1 else _STAND_IN


def split_lines(lines: Iterable[str], separator: str, quoted: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of lines read up to its end. Slow: for samples and for finding faults."""
    delimiter = delimiter_for(separator)
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    elif delimiter != separator:
        lines = (line.replace(separator, delimiter) for line in lines)
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quoting=quoting)  # type: ignore[arg-type]
    for cells in reader:
        yield reader.line_num, cells


def find_layout(source: str, data: bytes, shape: Shape, chosen: Choice, separator: str | None) -> Layout:
    raw_lines = data[:_SAMPLE_BYTES].splitlines()
    if len(data) > _SAMPLE_BYTES:
        raw_lines.pop()
    lines = [line.decode() for line in raw_lines[:_SAMPLE_LINES]]
    if not any(line.strip() for line in lines):
        raise InputError(f"{source}: no {shape.rows_are}: the file is empty, or has no lines of a table.")

    def fitness(rows: list[list[str]]) -> tuple[int, int, int]:
        wide = [row for row in rows if len(row) >= len(shape.required)]
        named = max((count_known_names(row, shape, chosen) for row in wide[:3]), default=0)
        numeric = sum(any(as_number(cell) is not None for cell in row) for row in wide)
        half = len(rows) // 2 + 1
        return min(len(wide), half), named if named > 1 else 0, min(numeric, half)

    # Each line is split alone, so that one stray quote cannot swallow the sample.
    try:
        splits = {
            candidate: [[cell.strip() for cell in next(split_lines([line], candidate))[1]] for line in lines]
            for candidate in ([separator] if separator else _SEPARATORS)
        }
    except csv.Error as error:
        raise InputError(f"{source}: not a table of {shape.rows_are}: {error}.") from error
    separator = max(splits, key=lambda candidate: fitness(splits[candidate]))
    if separator == WHITESPACE and not fitness(splits[separator])[0] > len(lines) // 2:
        separator = max(splits, key=lambda candidate: sum(map(len, splits[candidate])))
    rows = splits[separator]
    header_at, data_at = _find_start(rows, shape, chosen)
    header = None if header_at is None else rows[header_at]
    sample = [row for row in rows[data_at:] if any(row)]
    if not sample:
        raise InputError(f"{source}: no {shape.rows_are}: there are no rows below the header.")

    usual_width = Counter(map(len, sample)).most_common(1)[0][0]
    width = len(header) if header else usual_width
    tail = next((k for k, cell in enumerate(sample[0][:width]) if re.match(r'\[?\{\s*"', cell)), None)
    is_tail = tail is not None and (not header or tail == width - 1)
    has_json_tail = is_tail and not re.search(r'"\[?\{', lines[rows.index(sample[0])])
    if has_json_tail:
        assert tail is not None
        width = tail + 1
    elif header and usual_width > width and not any(any(row[width:]) for row in sample):
        width = usual_width
    elif header and all(len(row) == width + 1 and row[0].isdigit() for row in sample):
        raise InputError(
            f"{source}, line {data_at + 1}: the rows have {width + 1} fields, but the header names {width}. "
            "Name every column, and put quotes around values that hold the separator."
        )
    above = data_at if header_at is None else header_at
    titles = [line.strip() for line, row in zip(lines[:above], rows, strict=False) if any(row)]
    return Layout(separator, header, titles, data_at, [row[:width] for row in sample], width, has_json_tail)


def _find_start(rows: list[list[str]], shape: Shape, chosen: Choice) -> tuple[int | None, int]:
    """The index of the header line, if there is one, and of the first line after the preamble."""

    def has_number(row: list[str]) -> bool:
        return any(as_number(cell) is not None for cell in row)

    opening = rows[:_LINES_BEFORE_HEADER]
    wide = [
        k
        for k, row in enumerate(opening)
        if sum(map(bool, row)) >= len(shape.required) and not row[0].startswith(("# ", "%"))
    ]
    named = [count_known_names(row, shape, chosen) for row in opening]
    if max(named) >= 2:
        header_at = named.index(max(named))
        # A header below rows of data is a second table pasted on, and fails as a bad row.
        if sum(has_number(rows[k]) and len(rows[k]) == len(rows[header_at]) for k in wide if k < header_at) < 2:
            return header_at, header_at + 1
    if not wide:
        return None, 0
    first = wide[0]
    # Unknown names make a header only where a column below them holds numbers and is meant to.
    below = [rows[k] for k in wide[1:]]
    if "rating" in shape.required:
        numbers_follow = all(map(has_number, below[:1]))
    else:
        numbers_follow = len(below) >= 5 and all(as_number(cell) is not None for row in below for cell in row[:2])
    if numbers_follow and not has_number(rows[first]):
        return first, first + 1
    # A row of full width with empty cells is data to be checked, not a title.
    while first and sum(map(bool, rows[first - 1])) > 1 and not rows[first - 1][0].startswith(("#", "%")):
        first -= 1
    return None, first
