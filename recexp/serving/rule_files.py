"""The files of `--only` and `--exclude`: one item id a line, or a table with an item column and perhaps a user column.

An id that the model does not know is harmless, since a catalogue has items that nobody has had yet. But a known item
that is written in another way would escape its rule, so such a file is refused.
"""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recexp.core.errors import InputError
from recexp.data.ratings import Ratings
from recexp.data.read.columns import Shape, columns_named, names_of, plain_name
from recexp.data.read.options import NoRowsError, ReadOptions
from recexp.data.read.reader import like_training, preview, read_table
from recexp.data.read.table import Table

_ITEMS = Shape("items", ("item",))
_ITEMS_OF_USERS = Shape("items", ("item",), ("user",))
_NO_SEPARATOR = "\x1e"  # a control character that no id holds, so that a whole line is one id
_SEPARATORS_OF_TABLES = ",;\t|"
_SEPARATORS = _SEPARATORS_OF_TABLES + " :"
_COMMENT = "#"


class Rule(NamedTuple):
    """Items as positions in the training ratings. In a rule per user, `user` says which of `user_ids` each is for."""

    source: str
    item: np.ndarray
    user: np.ndarray | None = None
    user_ids: np.ndarray | None = None
    notes: tuple[str, ...] = ()


def read_rule(train: Ratings, origin: Path | pd.DataFrame, changes: Mapping[str, Any]) -> Rule:
    source = "the DataFrame" if isinstance(origin, pd.DataFrame) else str(origin)
    try:
        table, is_plain = _read(train, origin, ReadOptions.check(changes))
    except NoRowsError:
        return Rule(source, np.empty(0, np.int32), notes=(f"{source} names no items",))
    codes, texts = table.texts("item")
    ids = pc.utf8_trim_whitespace(texts)
    if is_plain:  # a spreadsheet writes its empty columns too
        ids = pc.utf8_trim(ids, _foreign_separators(train) + _NO_SEPARATOR)
    position = train.positions("item", ids.to_pylist())

    notes, is_empty = list(table.notes), np.asarray(pc.equal(ids, ""))
    if not is_plain and (count := np.count_nonzero(is_empty[codes])):
        if count == len(codes):
            raise table.refuse(0, "the item is empty, here and in every other row. Fill in the items.")
        notes.append(f"{count:,} row(s) without an item left out, such as {table.place(int(is_empty[codes].argmax()))}")
    is_unknown = (position < 0) & (np.bincount(codes, minlength=len(ids)) > 0)
    is_unknown &= ~np.asarray(pc.starts_with(ids, _COMMENT)) & ~is_empty
    if is_unknown.any():
        unknown = np.flatnonzero(is_unknown)
        if fault := _first_misspelt(train, ids.take(unknown), position, is_plain):
            raise table.refuse(int((codes == unknown[fault[0]]).argmax()), fault[1])
        example = ids[unknown[0]].as_py()[:60]
        notes.append(f"{source}: {len(unknown):,} id(s) that the model does not know, such as {example!r}")

    item = position[codes]
    if "user" not in table.columns:
        return Rule(source, item[item >= 0], notes=tuple(notes))
    user, user_ids = table.ids("user")
    return Rule(source, item[item >= 0], user[item >= 0], user_ids, tuple(notes))


def _read(train: Ratings, origin: Path | pd.DataFrame, options: ReadOptions) -> tuple[Table, bool]:
    """The table, and whether each of its lines is one id."""
    shape = like_training(train, _ITEMS_OF_USERS)
    header, _ = preview(origin, shape, options)
    by_name = columns_named("item", header)
    item_names = [name for k, name in enumerate(header) if k in by_name or name == shape.usual_names.get("item")]
    is_text = isinstance(origin, Path) and origin.suffix.lower() not in (".parquet", ".pq", ".json", ".jsonl")
    has_header = bool(item_names) and (train.positions("item", item_names) < 0).all()
    if is_text and not options.columns and not has_header:
        if len(header) == 1 and columns_named("user", header) and train.positions("item", header)[0] < 0:
            raise InputError(f"{origin}: has the column {header[0]!r} only, and a rule names items. Add their column.")
        whole_lines = options.model_copy(update={"sep": _NO_SEPARATOR, "header": False, "columns": {"item": 1}})
        return read_table(origin, _ITEMS, whole_lines), True
    table = read_table(origin, shape, options)
    others = [name for name in header if name and name not in table.names.values()]
    if "user" not in table.columns and "user" not in options.columns:
        _refuse_possible_users(table, others)
    if others:  # such as a count of stock, which its owner may expect to be applied
        table.notes.append(f"{table.source}: every row counts, whatever it has under {', '.join(map(repr, others))}")
    return table, is_text and len(header) == 1


def _refuse_possible_users(table: Table, other_names: list[str]) -> None:
    """A rule per user that is read as a rule for everyone would give wrong lists."""
    words = [word for word in (*names_of("user"), "session", "client", "buyer", "shopper") if len(word) > 3]
    for name in other_names:
        plain = plain_name(name)
        if plain.startswith(tuple(words)) or get_close_matches(plain, words, n=1, cutoff=0.75):
            raise InputError(
                f"{table.source}: the column {name!r} may hold users. If the rule is per user, name that column "
                "user. If it is for everyone, remove the column."
            )


def _foreign_separators(train: Ratings) -> str:
    """The separators that are part of no item's id."""

    def find() -> str:
        all_ids = "".join(train.item_ids)
        return "".join(separator for separator in _SEPARATORS if separator not in all_ids)

    return train.derived("foreign separators", find)


def _first_misspelt(train: Ratings, unknown: pa.Array, named: np.ndarray, is_plain: bool) -> tuple[int, str] | None:
    """The first unknown id that seems to mean a known item which the file does not name otherwise, and what to say."""
    known = pa.array(np.delete(train.item_ids, named[named >= 0]), pa.string())
    meant = pc.index_in(_loosely(unknown), _loosely(known))
    if (k := pc.index(meant.is_valid(), True).as_py()) >= 0:
        typed, right = unknown[k].as_py(), known[meant[k].as_py()].as_py()
        return k, f"the model has no item {typed!r}, but it has {right!r}. Write the id that way, or remove the line."
    if not is_plain:
        return None

    # Where ids are titles, a comma is no sign of a table unless no line is an id.
    separators = _foreign_separators(train) + ("" if (named >= 0).any() else _SEPARATORS_OF_TABLES)
    if not separators:
        return None
    fields = pc.split_pattern_regex(unknown, f"[{re.escape(separators)}]+")
    is_item = pc.is_in(_loosely(pc.list_flatten(fields)), _loosely(pa.array(train.item_ids, pa.string())))
    lines = pc.list_parent_indices(fields).filter(is_item).to_numpy()
    for k in lines[pc.list_value_length(fields).to_numpy()[lines] > 1][:1]:
        fix = "Write one id a line, or give the table a header that names the columns item and, if it has one, user."
        return int(k), f"{unknown[k].as_py()[:60]!r} is no item of the model, and seems to have several fields. {fix}"
    return None


def _loosely(ids: pa.Array) -> pa.Array:
    """Without what spreadsheets and typing change: letter case, quotes, leading zeros and a closing `.0`."""
    ids = pc.utf8_trim(pc.utf8_lower(ids), "\"'=[]\u200b\ufeff")
    return pc.replace_substring_regex(ids, r"^0*(\d+)([.,]0+)?$", r"\1")
