"""From a table to ratings: empty ratings, the scale, repeated pairs and k-core filtering."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from recexp.core.errors import InputError, SettingError
from recexp.data.ratings import Ratings
from recexp.data.read.table import ReadOptions, Table

_OUTLIER_SPANS = 3


class CleanOptions(ReadOptions):
    scale: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    out_of_scale: Literal["error", "clip", "drop"] = "error"
    duplicates: Literal["last", "first", "mean", "error"] = "last"
    min_user_ratings: int = Field(1, ge=0)
    min_item_ratings: int = Field(1, ge=0)

    @model_validator(mode="after")
    def _scale_ascends(self) -> Self:
        if self.scale and self.scale[0] >= self.scale[1]:
            raise SettingError("`scale` is [low, high], with low below high.", "scale")
        return self


@dataclass(frozen=True)
class Cleaned:
    ratings: Ratings
    repeats: int
    why_no_times: str


def clean(table: Table, options: CleanOptions) -> Cleaned:
    value = table.numbers("rating")
    for role in ("user", "item"):  # first, so that a row of totals is refused for what it lacks
        table.require_ids(role)
    if (empty := np.isnan(value)).any():
        table.notes.append(f"{empty.sum():,} row(s) with an empty rating left out")
        table.keep(~empty)
        value = value[~empty]
    if len(value):
        value = _apply_scale(table, value, options)
    if not len(value):
        raise InputError(f"{table.source}: no ratings: every one is empty or outside the scale.")
    (user, user_ids), (item, item_ids) = table.ids("user"), table.ids("item")
    time, why_no_times = table.times(options.date_format)
    scale = (options.scale[0], options.scale[1]) if options.scale else None
    ratings = _merge_repeats(table, Ratings(user, item, value, time, user_ids, item_ids, scale), options)
    return Cleaned(ratings, len(value) - len(ratings), why_no_times)


def _apply_scale(table: Table, value: np.ndarray, options: CleanOptions) -> np.ndarray:
    if options.scale is None and options.out_of_scale != "error":
        raise SettingError("`out_of_scale` needs a scale. Add `scale: [low, high]`.", "out_of_scale")
    low, high = options.scale or _plausible_range(value)
    outside = (value < low) | (value > high)
    if not outside.any():
        return value
    if options.out_of_scale == "error":
        row = int(outside.argmax())
        problem = (
            f"is outside the scale {low:g} to {high:g}. Correct it, widen `scale`, or set"
            if options.scale
            else "is far from the others. Correct it, or declare `scale: [low, high]` and, if it is wrong, set"
        )
        raise table.refuse(row, f"the rating {value[row]:.15g} {problem} `out_of_scale` to clip or drop.")
    done = "clipped" if options.out_of_scale == "clip" else "left out"
    table.notes.append(f"{outside.sum():,} rating(s) outside {low:g} to {high:g} {done}")
    if options.out_of_scale == "clip":
        return value.clip(low, high)
    table.keep(~outside)
    return value[~outside]


def _plausible_range(value: np.ndarray) -> tuple[float, float]:
    sample = np.sort(value[:: len(value) // 100_003 + 1])
    trimmed = min(len(sample) // 20 + 1, (len(sample) - 1) // 2)
    low, high = sample[trimmed], sample[-1 - trimmed]
    reach = _OUTLIER_SPANS * max(high - low, abs(low), abs(high), 1)
    return low - reach, high + reach


def _merge_repeats(table: Table, ratings: Ratings, options: CleanOptions) -> Ratings:
    ascending = ratings.pair_keys()
    ascending.sort()
    repeated_keys = ascending[1:][ascending[1:] == ascending[:-1]]
    if not len(repeated_keys):
        return ratings
    keys = ratings.pair_keys()
    rows = np.flatnonzero(pd.Series(keys).isin(repeated_keys))
    rows = rows[np.lexsort((rows if ratings.time is None else ratings.time[rows], keys[rows]))]
    is_first = np.r_[True, keys[rows[1:]] != keys[rows[:-1]]]
    if options.duplicates == "error":
        row = int(rows[~is_first].min())
        pair = f"user {ratings.user_ids[ratings.user[row]]!r} and item {ratings.item_ids[ratings.item[row]]!r}"
        raise table.refuse(row, f"{pair} are repeated. Remove one, or set `duplicates` to last, first or mean.")
    kept = rows[is_first if options.duplicates == "first" else np.roll(is_first, -1)]
    if options.duplicates == "mean":
        group = np.cumsum(is_first) - 1
        ratings.value[kept] = np.bincount(group, ratings.value[rows]) / np.bincount(group)
    keep = np.ones(len(ratings), bool)
    keep[rows], keep[kept] = False, True
    order = "in the file" if ratings.time is None else "by time"
    rule = "their mean" if options.duplicates == "mean" else f"the {options.duplicates} {order}"
    table.notes.append(f"{len(repeated_keys):,} repeated rating(s) of a pair merged, keeping {rule}")
    return ratings.take(keep)


def k_core(ratings: Ratings, min_user_ratings: int, min_item_ratings: int) -> Ratings:
    """Drop users and items with too few ratings until none is left to drop."""
    if max(min_user_ratings, min_item_ratings) <= 1:
        return ratings
    rows, user, item = np.arange(len(ratings)), ratings.user, ratings.item
    while len(rows):
        keep = (np.bincount(user) >= min_user_ratings)[user] & (np.bincount(item) >= min_item_ratings)[item]
        if keep.all():
            return ratings.take(rows)
        rows, user, item = rows[keep], user[keep], item[keep]
    key = "min_user_ratings" if min_user_ratings > 1 else "min_item_ratings"
    raise SettingError("no ratings are left. Lower `min_user_ratings` or `min_item_ratings`.", key)
