"""The one reader: any supported file or frame becomes checked columns of ids, numbers and times."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from recexp.core.errors import InputError, SettingError, suggest
from recexp.core.settings import Settings
from recexp.data.ratings import canonical_ids
from recexp.data.read.columns import Shape, as_number, assign_columns
from recexp.data.read.containers import open_table
from recexp.data.read.delimited import NUMERIC_ROLES, DelimitedText
from recexp.data.read.layout import WHITESPACE, find_layout
from recexp.data.read.times import NotTimesError, parse_times
from recexp.data.read.tweets import posting_times

_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n"}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "whitespace": WHITESPACE, "\\s+": WHITESPACE}


class ReadOptions(Settings):
    columns: dict[str, Annotated[int, Field(ge=1)] | str] = {}
    sep: Annotated[str, Field(min_length=1, pattern='^[^"\r\n]*$')] | None = None
    encoding: str = "utf-8"
    member: str | None = None
    date_format: str | None = None

    @field_validator("sep")
    @classmethod
    def _named_separator(cls, sep: str | None) -> str | None:
        return _SEPARATOR_NAMES.get(sep or "", sep)


@dataclass
class Table:
    """Raw columns by role. `notes` collects everything that was guessed, left out or merged."""

    source: str
    columns: dict[str, pd.Series]
    place_of: Callable[[int], str]
    how_read: str
    width: int
    has_header: bool
    notes: list[str] = field(default_factory=list)

    def refuse(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.place(row)}: {problem}")

    def place(self, row: int) -> str:
        original_row = next(iter(self.columns.values())).index[row]
        return f"{self.source}, {self.place_of(int(original_row))}"

    def keep(self, wanted: np.ndarray) -> None:
        self.columns = {role: column[wanted] for role, column in self.columns.items()}

    def require_ids(self, role: str) -> None:
        if (rows := _is_blank(self.columns[role])).any():
            raise self.refuse(int(rows.argmax()), f"the {role} is empty. Fill it in or remove the row.")

    def ids(self, role: str) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position in the column's distinct ids, and those ids in text order."""
        self.require_ids(role)
        codes, texts = self.columns[role].cat.codes.to_numpy(), self.columns[role].cat.categories.tolist()
        used = np.zeros(len(texts), bool)
        used[codes] = True
        typed = list(compress(texts, used.tolist()))
        keys = canonical_ids(typed)
        spelling = dict(zip(keys, map(str.strip, typed), strict=True))
        if merged := len(typed) - len(spelling):
            self.notes.append(
                f"{merged:,} {role} id(s) merged with one that differs only in spaces around it or in how "
                "an accent is stored"
            )
        self._note_lookalikes(role, list(spelling))
        shown = list(map(spelling.__getitem__, keys))
        in_order = np.array(sorted(range(len(shown)), key=shown.__getitem__))
        ordered = np.array(shown, object)[in_order]
        is_new = np.r_[True, ordered[1:] != ordered[:-1]]
        recode = np.zeros(len(texts), np.int32)
        recode[np.flatnonzero(used)[in_order]] = is_new.cumsum() - 1
        return recode[codes], ordered[is_new]

    def _note_lookalikes(self, role: str, ids: list[str]) -> None:
        folded = unicodedata.normalize("NFKC", "\0".join(ids) + "\0").casefold()
        keys = folded.replace(".0\0", "\0").replace(".\0", "\0").split("\0")[:-1]
        seen: dict[str, str] = {}
        if len(set(keys)) == len(keys):
            return
        for key, text in zip(keys, ids, strict=False):
            if seen.setdefault(key, text) != text:
                self.notes.append(f"{role} ids that look alike are kept apart, such as {seen[key]!r} and {text!r}")
                return

    def numbers(self, role: str) -> np.ndarray:
        """The column as floats, with NaN where it is empty."""
        column = self.columns[role]
        if column.dtype.kind in "iuf":
            values = column.to_numpy(np.float64, copy=True, na_value=np.nan)
            bad = np.isinf(values)
        else:
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            texts = [str(cell).strip() for cell in distinct]
            values = np.array([as_number(text) for text in texts], np.float64)[codes]
            bad = ~np.isfinite(values) & np.array([text.casefold() not in _EMPTY for text in texts])[codes]
            commas = [k for k, text in enumerate(texts) if "," in text]
            if commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", texts[k]) for k in commas):
                problem = f"the comma in {texts[commas[0]]!r} may mark decimals or thousands. Use a decimal point."
                raise self.refuse(int((codes == commas[0]).argmax()), problem)
        if bad.any():
            row = int(bad.argmax())
            problem = f"the {role} {str(column.iloc[row])!r} is not a finite number. Correct it or remove the row."
            raise self.refuse(row, problem)
        return values

    def times(self, date_format: str | None) -> tuple[np.ndarray | None, str]:
        """The times, or else the reason that there are none, for whatever turns out to need them."""
        if "timestamp" not in self.columns:
            return None, f"{self.source} has no time column. Name it with `columns: {{timestamp: ...}}`"
        try:
            return parse_times(self.columns["timestamp"], date_format), ""
        except NotTimesError as error:
            reason = f"{self.place(error.row)}: {error}"
            self.notes.append(f"times are not used: {reason}")
            return None, reason


def read_table(origin: Path | pd.DataFrame, shape: Shape, options: ReadOptions) -> Table:
    for role in options.columns:
        if role not in shape.roles:
            raise SettingError(f"unknown column role {role!r}. {suggest(role, shape.roles)}", "columns", role)
    if isinstance(origin, pd.DataFrame):
        table = _from_frame("the DataFrame", origin, shape, options)
    elif isinstance(content := open_table(origin, options.encoding, options.member), pd.DataFrame):
        table = _from_frame(str(origin), content, shape, options)
    else:
        table = _from_text(str(origin), content, shape, options)
    _drop_blank_rows(table)
    if not len(table.columns[shape.required[0]]):
        raise InputError(f"{table.source}: no {shape.rows_are}: every row is empty.")
    return table


def _from_text(source: str, data: bytes, shape: Shape, options: ReadOptions) -> Table:
    layout = find_layout(source, data, shape, options.columns, options.sep)
    position, by_order = assign_columns(source, layout.header, layout.sample, shape, options.columns)
    text = DelimitedText(source, data, layout, position)
    separator = {"\t": "tabs", WHITESPACE: "spaces"}.get(layout.separator, repr(layout.separator))
    columns = _describe(position, layout.header)
    how_read = f"separated by {separator}, {'a' if layout.header else 'no'} header; {columns}"
    table = Table(
        source, text.read(), lambda row: f"line {text.line_of(row)}", how_read, layout.width, bool(layout.header)
    )
    if layout.has_json_tail and "timestamp" not in options.columns and b'"created_at"' in data[: 1 << 18]:
        lines = data.splitlines()[layout.lines_before_data :]
        table.columns["timestamp"] = posting_times(line[line.find(b"{") :].decode() for line in lines)
        table.notes.append("times are those of posting, `created_at` in the tweets")
    if layout.titles:
        table.notes.append(f"{len(layout.titles)} line(s) above the table skipped: {layout.titles[0][:40]!r}")
    if by_order:
        table.notes.append(_order_note(columns, bool(layout.header)))
    return table


def _from_frame(source: str, frame: pd.DataFrame, shape: Shape, options: ReadOptions) -> Table:
    if frame.empty:
        raise InputError(f"{source}: no {shape.rows_are}: there are no rows.")
    frame = frame.reset_index(drop=not any(frame.index.names))
    header = [str(name) for name in frame.columns]
    sample = [[str(cell) for cell in row] for row in frame.head(100).itertuples(index=False)]
    position, by_order = assign_columns(source, header, sample, shape, options.columns)
    columns = {role: frame.iloc[:, k] for role, k in position.items()}
    columns = {role: cells if role in NUMERIC_ROLES else as_text(cells) for role, cells in columns.items()}
    described = _describe(position, header)
    notes = [_order_note(described, True)] if by_order else []
    return Table(source, columns, lambda row: f"row {row + 1}", described, len(header), True, notes)


def as_text(cells: pd.Series) -> pd.Series:
    """Ids of any type as categories of text. A gap makes pandas turn 7 into 7.0, which is still id 7."""
    codes, distinct = pd.factorize(cells)
    texts = [str(int(c) if isinstance(c, float) and c.is_integer() else c) for c in distinct.tolist()]
    recode, unique = pd.factorize(np.array([*texts, ""], object))
    return pd.Series(pd.Categorical.from_codes(recode[codes], unique))


def _describe(position: dict[str, int], header: list[str] | None) -> str:
    in_order = sorted(position.items(), key=lambda pair: pair[1])
    return ", ".join(f"{role} = {repr(header[k]) if header else f'column {k + 1}'}" for role, k in in_order)


def _order_note(columns: str, has_header: bool) -> str:
    cause = "unknown column names" if has_header else "no header"
    return f"{cause}, so it was read as {columns}; set `columns` if that is wrong"


def _is_blank(column: pd.Series) -> np.ndarray:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.isna().to_numpy()
    texts = column.cat.categories.tolist()
    if all(map(str.strip, map(str, texts))):
        return np.zeros(len(column), bool)
    return np.array([not str(text).strip() for text in texts])[column.cat.codes.to_numpy()]


def _drop_blank_rows(table: Table) -> None:
    blank: np.ndarray | bool = True
    for column in table.columns.values():
        if not np.any(blank := blank & _is_blank(column)):
            return
    table.keep(~np.asarray(blank))
