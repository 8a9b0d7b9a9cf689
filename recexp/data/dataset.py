"""A dataset: its rows, what was noted while reading them, and the pruning that they may still need."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from recexp.core.errors import SettingError
from recexp.core.files import digest
from recexp.data.logs import RowCounts
from recexp.data.pruning import Pruning, count_repeats
from recexp.data.ratings import Ratings, counts_in_words
from recexp.data.side import SIDES, Source, with_features


@dataclass(frozen=True, eq=False)
class Dataset:
    """With a test file, `ratings` holds the `n_given_train` training rows and then the test rows.

    A dataset is read with its `pruning` still to do, since a split by time must cut the rows first. Everything else
    works on `pruned()`.
    """

    title: str
    ratings: Ratings
    n_given_train: int | None = None
    how_read: str = ""
    notes: list[str] = field(default_factory=list)
    why_no_times: str = ""
    pruning: Pruning | None = None
    repeats: int = 0  # rows whose pair is on another row too; known once one of the three methods below has run
    counts: RowCounts | None = None  # what became of the files' rows while they were read

    def pruned(self) -> Self:
        """With repeated pairs merged and the k-core filter applied. A test file is merged apart, and not filtered."""
        if self.pruning is None:
            return self
        ratings, notes, repeats = self.ratings, list(self.notes), 0
        kept: list[np.ndarray] = []
        for file, rows in self._files().items():
            ratings, merged = self.pruning.merge(ratings, rows)
            repeats += count_repeats(ratings, rows) if ratings.keeps_repeats else len(rows) - len(merged)
            if count := len(rows) - len(merged):
                rule, noun = self.pruning.merging_words(ratings), "rating" if ratings.has_ratings else "row"
                notes.append(f"{file}{count:,} repeated {noun}(s) of a pair merged, keeping {rule}")
            kept.append(merged if kept else _core(ratings, merged, self.pruning, file, notes))
        if len(rows := np.concatenate(kept)) < len(ratings):
            ratings = ratings.take(rows)
        n_given_train = None if self.n_given_train is None else len(kept[0])
        return replace(self, ratings=ratings, n_given_train=n_given_train, notes=notes, pruning=None, repeats=repeats)

    def filtered_only(self) -> Self:
        """With the k-core filter applied to the whole, and with the merging left for each side of a cut."""
        if self.pruning is None or not self.pruning.filters:
            return self.unpruned()
        ratings, notes = self.ratings, list(self.notes)
        core = _core(*self.pruning.merge(ratings, ratings.all_rows), self.pruning, "", notes)
        is_kept = np.isin(ratings.user, ratings.user[core]) & np.isin(ratings.item, ratings.item[core])
        merging = Pruning(self.pruning.duplicates)
        return replace(self, ratings=ratings.take(is_kept), notes=notes, pruning=merging).unpruned()

    def unpruned(self) -> Self:
        """With all pruning left for each side of a cut, and with notes that say so."""
        if (pruning := self.pruning) is None:
            return self
        repeats = sum(count_repeats(self.ratings, rows) for rows in self._files().values())
        counted, notes = replace(self, repeats=repeats), list(self.notes)
        if counted.has_rows_to_merge:
            rule = pruning.merging_words(self.ratings)
            notes.append(
                f"{repeats:,} row(s) repeat a pair, which leaves {len(self.ratings) - repeats:,} pairs; the split "
                f"comes first, and each part's repeats are then merged, keeping {rule}"
            )
        if pruning.filters:
            notes.append("k-core filtering counts and removes only the rows that come before the test period")
        return replace(counted, notes=notes, pruning=pruning if counted.has_rows_to_merge or pruning.filters else None)

    def _files(self) -> dict[str, np.ndarray]:
        """Each file's rows, by the words that start a note about it."""
        rows, count = self.ratings.all_rows, self.n_given_train
        return {"": rows} if count is None else {"training file: ": rows[:count], "test file: ": rows[count:]}

    @property
    def has_rows_to_merge(self) -> bool:
        return self.pruning is not None and self.repeats > 0 and not self.ratings.keeps_repeats

    @property
    def summary(self) -> str:
        """Rows that are yet to be merged are called rows, because fewer ratings will be left."""
        return counts_in_words(self.ratings, "rows") if self.has_rows_to_merge else self.ratings.summary

    @property
    def lacks_ratings(self) -> str:
        """The start of a refusal."""
        return f"{self.title} has no ratings (read as: {self.how_read})."

    @property
    def may_repeat(self) -> bool:
        """Whether a pair can be on both sides of a cut."""
        return self.pruning is not None or self.ratings.keeps_repeats or self.n_given_train is not None

    @property
    def whole(self) -> Ratings:
        """What a final model learns from. A pair that both files have keeps the test file's rating."""
        ratings = self.pruned().ratings
        if self.n_given_train is None or ratings.keeps_repeats:
            return ratings
        return ratings.take(~pd.Series(ratings.pair_keys()).duplicated(keep="last").to_numpy())

    @cached_property
    def digest(self) -> str:
        r = self.ratings
        ids = (r.user_ids.tolist(), r.item_ids.tolist())
        amount = None if r.amount is None else digest(r.amount)
        pruning = self.pruning and vars(self.pruning)
        optional = [part for part in (r.sequence, amount, pruning) if part is not None]
        return digest(r.user, r.item, r.value, r.time, ids, self.n_given_train, *optional)

    @cached_property
    def features_digest(self) -> str:
        """Apart from `digest`, so that runs with and without features meet in one table. Empty without any."""
        digests = [features and features.digest for features in map(self.ratings.features_of, SIDES)]
        return digest(digests) if any(digests) else ""

    def with_features(self, sources: Mapping[str, Source]) -> Self:
        notes = list(self.notes)
        return replace(self, ratings=with_features(self.ratings, sources, notes), notes=notes)


def _core(ratings: Ratings, rows: np.ndarray, pruning: Pruning, file: str, notes: list[str]) -> np.ndarray:
    core = pruning.core(ratings, rows)
    if not len(core):
        key = "min_user_ratings" if pruning.min_user_ratings > 1 else "min_item_ratings"
        raise SettingError("no ratings are left. Lower `min_user_ratings` or `min_item_ratings`.", key)
    if len(core) < len(rows):
        users, items = (len(pd.unique(ids[rows])) - len(pd.unique(ids[core])) for ids in (ratings.user, ratings.item))
        lost = f"{len(rows) - len(core):,} rating(s), {users:,} user(s) and {items:,} item(s)"
        notes.append(f"{file}k-core filtering left out {lost}")
    return core
