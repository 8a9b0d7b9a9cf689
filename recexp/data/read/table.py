"""A file's columns by role, checked as they become ids, numbers and times."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recexp.core.errors import InputError
from recexp.data.ratings import canonical_ids
from recexp.data.read.columns import NUMERIC_ROLES, as_number
from recexp.data.read.options import ReadOptions
from recexp.data.read.times import NotTimesError, Times, parse_times

EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n"}
_LONGEST_ID = 1024


@dataclass
class Table:
    """Raw columns by role. `notes` collects everything that was guessed, left out or merged."""

    source: str
    columns: dict[str, pd.Series]
    place_of: Callable[[int], str]
    how_read: str
    options: ReadOptions
    notes: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # by role, as the header has them

    def refuse(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.place(row)}: {problem}")

    def place(self, row: int) -> str:
        original_row = next(iter(self.columns.values())).index[row]
        return f"{self.source}, {self.place_of(int(original_row))}"

    def keep(self, wanted: np.ndarray) -> None:
        self.columns = {role: column[wanted] for role, column in self.columns.items()}

    def drop_blank_rows(self) -> None:
        blank: np.ndarray | bool = True
        for column in self.columns.values():
            if not np.any(blank := blank & _is_blank(column)):
                return
        self.keep(~np.asarray(blank))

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
        if len(longest := max(typed, key=len)) >= _LONGEST_ID:
            problem = f"the {role} has {_LONGEST_ID} characters or more. Check `columns`."
            raise self.refuse(int((codes == texts.index(longest)).argmax()), problem)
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
        return recode.take(codes), ordered[is_new]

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
        """The column as floats, with NaN where it is empty or has the value for `missing`."""
        column, missing = self.columns[role], str(self.options.missing).strip()
        if column.dtype.kind in "iuf":
            values = column.to_numpy(np.float64, copy=True, na_value=np.nan)
            bad = np.isinf(values)
        else:
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            texts = [str(cell).strip() for cell in distinct]
            values = np.array([as_number(text) for text in texts], np.float64)[codes]
            bad = (
                ~np.isfinite(values)
                & np.array([text.casefold() not in EMPTY and text != missing for text in texts])[codes]
            )
            self.check_commas(texts, codes)
        if bad.any():
            row = int(bad.argmax())
            problem = f"the {role} {str(column.iloc[row])!r} is not a finite number. Correct it or remove the row."
            hint = " If it means unrated, set `missing` to it." if role == "rating" else ""
            raise self.refuse(row, problem + hint)
        if (unrated := as_number(missing)) is not None:
            values[values == unrated] = np.nan
        return values

    def check_commas(self, texts: list[str], codes: np.ndarray) -> None:
        """Of a column of numbers, as its distinct texts and each row's."""
        commas = [k for k, text in enumerate(texts) if "," in text]
        if commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", texts[k]) for k in commas):
            problem = f"the comma in {texts[commas[0]]!r} may mark decimals or thousands. Use a decimal point."
            raise self.refuse(int((codes == commas[0]).argmax()), problem)

    def times(self, usual_format: str | None = None) -> tuple[Times | None, str]:
        """The times, or else the reason that there are none, for whatever turns out to need them."""
        if "timestamp" not in self.columns:
            return None, f"{self.source} has no time column. Name it with `columns: {{timestamp: ...}}`"
        if usual_format and not self.options.date_format:
            with suppress(NotTimesError):  # the file need not have it
                return parse_times(self.columns["timestamp"], usual_format), ""
        try:
            times = parse_times(self.columns["timestamp"], self.options.date_format)
        except NotTimesError as error:
            reason = f"{self.place(error.row)}: {error}"
            self.notes.append(f"times are not used: {reason}")
            return None, reason
        if not times.are_dates:
            self.notes.append("the times are numbers that are no dates, so they give an order only")
        return times, ""


def as_text(cells: pd.Series) -> pd.Series:
    """Ids of any type as categories of text. A gap makes pandas turn 7 into 7.0, which is still id 7."""
    codes, distinct = pd.factorize(cells)
    texts = [str(int(c) if isinstance(c, float) and c.is_integer() else c) for c in distinct.tolist()]
    recode, unique = pd.factorize(np.array([*texts, ""], object))
    return pd.Series(pd.Categorical.from_codes(recode[codes], unique))


def as_column(role: str, cells: pa.ChunkedArray, options: ReadOptions) -> pd.Series:
    """Ids as categories of text. Numbers as floats where all are plainly written, and otherwise as they are."""
    if not pa.types.is_string(cells.type):
        return cells.to_pandas() if role in NUMERIC_ROLES else as_text(cells.to_pandas(integer_object_nulls=True))
    cells = pc.ascii_ltrim(cells, " ").fill_null("")
    if role in NUMERIC_ROLES and not (role == "timestamp" and options.date_format):
        with suppress(pa.ArrowInvalid):
            return pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.float64()).to_pandas()
    encoded = cells.dictionary_encode().combine_chunks()
    texts = pd.Index(encoded.dictionary.to_pylist(), object)
    return pd.Series(pd.Categorical.from_codes(encoded.indices.to_numpy(), texts, validate=False))


def _is_blank(column: pd.Series) -> np.ndarray:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.isna().to_numpy()
    texts = column.cat.categories.tolist()
    if all(map(str.strip, map(str, texts))):
        return np.zeros(len(column), bool)
    return np.array([not str(text).strip() for text in texts])[column.cat.codes.to_numpy()]
