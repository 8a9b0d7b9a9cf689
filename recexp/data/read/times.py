"""Epoch numbers and ordinary dates as seconds since 1970, UTC."""

import re
import warnings
from itertools import product

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_LARGEST_EPOCH_SECONDS = 1e11
_NUMERIC_DATE = re.compile(r"\d{1,2}([./-])\d{1,2}\1(\d{4}|\d{2})(?!\d)")
_NUMBER = re.compile(r"[\d.,]+([eE]\+?\d+)?")
_GROUPED = re.compile(r"\d{1,3}([,.'\s]\d{3}){2,}")  # 1,600,000,000
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


class NotTimesError(Exception):
    def __init__(self, row: int, reason: str) -> None:
        super().__init__(reason)
        self.row = row


def parse_times(column: pd.Series, date_format: str | None = None) -> np.ndarray:
    if column.isna().any():
        raise NotTimesError(int(column.isna().argmax()), "the time is empty. Fill it in or remove the row")
    if column.dtype.kind == "M":
        return _seconds(pd.to_datetime(column, utc=True))
    if column.dtype.kind in "iuf" and not date_format:
        return _from_numbers(column.to_numpy(np.float64))
    codes, distinct = pd.factorize(column)
    texts = pd.Series(distinct).astype(str).str.strip()
    is_number = _NUMBER.fullmatch(texts[0]) or _GROUPED.fullmatch(texts[0])
    if not date_format and is_number and not _NUMERIC_DATE.match(texts[0]):
        digits = (
            texts.str.replace(r"\D", "", regex=True) if _GROUPED.fullmatch(texts[0]) else texts.str.replace(",", ".")
        )
        readings = [pd.to_numeric(digits, errors="coerce").to_numpy(np.float64)]
        if np.isfinite(readings[0]).all():
            return _from_numbers(readings[0][codes])
    else:
        readings = [_read(texts, formats) for formats in _candidate_formats(texts[0], date_format)]
    complete = [seconds for seconds in readings if np.isfinite(seconds).all()]
    if not complete:
        bad = max(int(np.isfinite(seconds).argmin()) for seconds in readings)
        reason = f"{texts[bad]!r} is not a time. Correct it, or set `date_format`, such as '%d/%m/%Y'"
        raise NotTimesError(int((codes == bad).argmax()), reason)
    if (differs := complete[0] != complete[-1]).any():
        bad = int(differs.argmax())
        day_first, month_first = (formats[0] for formats in _candidate_formats(texts[0], None))
        clock = " (and the time of day, such as %H:%M)" if ":" in texts[bad] else ""
        reason = (
            f"{texts[bad]!r} is ambiguous: the day or the month may come first. "
            f"Set `date_format` to '{day_first}' or '{month_first}'{clock}"
        )
        raise NotTimesError(int((codes == bad).argmax()), reason)
    return complete[0][codes]


def format_time(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")


def _candidate_formats(example: str, date_format: str | None) -> list[list[str]]:
    """Each way to read the column: the formats that its rows may have under that reading."""
    if date_format:
        return [[date_format]]
    if match := _NUMERIC_DATE.match(example):
        year = "%Y" if len(match[2]) == 4 else "%y"
        orders = (("%d", "%m", year), ("%m", "%d", year))
        return [[match[1].join(order) + clock for clock in _CLOCKS] for order in orders]
    if re.match(r"\d{4}\D\d", example):
        return [["ISO8601"]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        guess = guess_datetime_format(example)
    has_year = re.search(r"\d{4}", example) and re.search("[A-Za-z]{3}", example)
    return [[guess or "ISO8601", *(["mixed"] if has_year else [])]]


def _read(texts: pd.Series, formats: list[str]) -> np.ndarray:
    seconds = np.full(len(texts), np.nan)
    # Given both kinds at once, pandas 2 puts a time without a zone into the zone of the one before it.
    has_zone = texts.str.contains(r":\d\d(?:\.\d+)? ?[+-]\d").to_numpy(bool)
    for form, kind in product(formats, (has_zone, ~has_zone)):
        if (open_ := np.isnan(seconds) & kind).any():
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    dates = pd.to_datetime(texts[open_], format=form, errors="coerce", utc=True)
            except (ValueError, re.error):  # a bad format, or a time zone that pandas cannot place
                continue
            seconds[open_] = _seconds(dates)
    return seconds


def _seconds(dates: pd.Series) -> np.ndarray:
    return (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy(np.float64)


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    low, high = numbers.min(), numbers.max()
    if not np.isfinite(low + high):
        raise NotTimesError(int(np.isfinite(numbers).argmin()), "the time is infinite. Correct it")
    for digits, form in ((8, "%Y%m%d"), (14, "%Y%m%d%H%M%S")):
        if 19 * 10 ** (digits - 2) <= low and high < 21 * 10 ** (digits - 2):
            codes, distinct = pd.factorize(numbers.astype(np.int64))
            seconds = _read(pd.Series(distinct).astype(str), [form])
            if np.isfinite(seconds).all():
                return seconds[codes]
    while high > _LARGEST_EPOCH_SECONDS:  # milli-, micro- or nanoseconds
        if 1e8 < low < _LARGEST_EPOCH_SECONDS / 10:
            reason = "this time is in a smaller unit than others. Use one unit throughout"
            raise NotTimesError(int(numbers.argmax()), reason)
        numbers, low, high = numbers / 1000, low / 1000, high / 1000
    return numbers
