"""The RecSys Challenge 2014 files, whose time column is when a tweet was scraped, in about the reverse order."""

import json
from collections.abc import Iterable

import pandas as pd


def posting_times(tweets: Iterable[str]) -> pd.Series:
    """Each tweet's own `created_at`, not its author's. Empty where there is none."""

    def created_at(text: str) -> str | None:
        try:
            return str(json.loads(text)["created_at"])
        except (ValueError, LookupError, TypeError):
            return None

    return pd.Series(map(created_at, tweets), dtype=object)
