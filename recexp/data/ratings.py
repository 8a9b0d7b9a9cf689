"""Ratings as flat arrays of positions, with the ids that the positions stand for."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from recexp.data.features import Features
from recexp.data.sparse_rows import SparseRows, binary_rows, group_rows

T = TypeVar("T")
RARE_BELOW = 10
_COLUMNS = ("user", "item", "value", "time", "sequence", "amount")


class Size(NamedTuple):
    users: int
    items: int
    ratings: int
    levels: int = 0  # distinct rating values


def are_among(user: np.ndarray, item: np.ndarray, other_user: np.ndarray, other_item: np.ndarray) -> np.ndarray:
    """Whether each (user, item) is one of the other pairs. An item of -1 never is."""
    keys = user.astype(np.int64) << 32 | item
    return np.isin(keys, other_user.astype(np.int64) << 32 | other_item) & (item >= 0)


def canonical_ids(texts: Iterable[str]) -> list[str]:
    """What makes two spellings one id: spaces around it and the way an accent is stored do not count."""
    return list(map(partial(unicodedata.normalize, "NFC"), map(str.strip, texts)))


def positions_of(wanted: Iterable[str], ids: np.ndarray) -> np.ndarray:
    """Where each wanted id stands in `ids`, or -1."""
    return _look_up(wanted, _position_by_id(ids))


def _position_by_id(ids: np.ndarray) -> dict[str, int]:
    return {text: index for index, text in enumerate(canonical_ids(ids))}


def _look_up(wanted: Iterable[str], position: dict[str, int]) -> np.ndarray:
    return np.array([position.get(text, -1) for text in canonical_ids(wanted)], np.int32)


def renumbering(used: np.ndarray, size: int) -> np.ndarray:
    """New consecutive positions for the positions in `used`, and -1 for the others."""
    present = np.zeros(size, bool)
    present[used] = True
    return np.where(present, np.cumsum(present) - 1, -1).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of a user and an item that a `Model` is asked to predict. They never come with their ratings.

    Attributes:
        user: Each pair's user, as a position in the model's training ratings, or -1 if it is unseen.
        item: Each pair's item, likewise.
        time: Each pair's time in seconds since 1970, or None.
        user_features: As in `Ratings`, but its `rows` has an entry for each pair, also for an unseen user.
        item_features: The same for items.

    >>> import recexp
    >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
    >>> model = recexp.algorithm("Baseline").fit(ratings)
    >>> pairs = recexp.Pairs(ratings.positions("user", ["u001"]), ratings.positions("item", ["i050"]))
    >>> model.score(pairs).round(2).tolist()
    [2.96]
    """

    user: np.ndarray
    item: np.ndarray
    time: np.ndarray | None = None
    user_features: Features | None = None  # their `rows` are those of these pairs' ids, seen in training or not
    item_features: Features | None = None
    is_shared: bool = False  # every trial on these training rows is given the same, so a sweep may share the answer

    def __len__(self) -> int:
        return len(self.user)

    @cached_property
    def is_known(self) -> np.ndarray:
        """For each pair, whether both its user and its item are in the training ratings."""
        return (self.user >= 0) & (self.item >= 0)

    @cached_property
    def known(self) -> "Pairs":
        """The pairs of which `is_known` is true."""
        return replace(self.take(self.is_known), is_shared=self.is_shared)

    def take(self, rows: np.ndarray | slice) -> "Pairs":
        """Return some of the pairs, by a mask, positions or a slice."""
        time = None if self.time is None else self.time[rows]
        of_users, of_items = (each and each.take(rows) for each in (self.user_features, self.item_features))
        return Pairs(self.user[rows], self.item[rows], time, of_users, of_items)


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Ratings or interactions as flat arrays. `load_ratings` makes them, and a model's `learn` is given them.

    Row k says that `user_ids[user[k]]` gave `item_ids[item[k]]` the rating `value[k]`. Treat the arrays as read-only,
    because trials share them.

    Attributes:
        user: Each row's user, as a position from 0.
        item: Each row's item, as a position from 0.
        value: Each row's rating. Plain interactions all have the value 1.
        time: Each row's time in seconds since 1970, or None.
        amount: Each interaction's quantity or weight, or None.
        user_ids: The users' ids as text, in text order. Every id has a row.
        item_ids: The items' ids, likewise.
        notes: What the reader guessed, merged or left out.
        user_features: The users' features, or None. They have `numbers` (NaN where missing) with `number_names`, a
            sparse 0/1 matrix `categories` with `category_names`, and a sparse matrix `links` or None. `rows` says which
            row of those each user has. A user of whom nothing is known has the empty last row.
        item_features: The same for items.

    >>> import recexp
    >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
    >>> ratings.n_users, ratings.scale, round(ratings.mean, 2)
    (141, (1.0, 5.0), 3.67)
    """

    user: np.ndarray
    item: np.ndarray
    value: np.ndarray
    time: np.ndarray | None
    user_ids: np.ndarray
    item_ids: np.ndarray
    declared_scale: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()
    sequence: np.ndarray | None = None  # the order of rows that have no dates
    has_ratings: bool = True  # plain interactions all have the value 1
    user_features: Features | None = None
    item_features: Features | None = None
    reading: dict[str, Any] | None = None  # the file's `options`, and the `names` in its header by role
    amount: np.ndarray | None = None  # of each interaction: a quantity, a play time or the weight of its kind of event
    keeps_repeats: bool = False  # with `duplicates: keep`, a pair may have several rows
    is_ordered_within_users_only: bool = False  # `sequence` holds places on a user's line, which no other user shares

    def __len__(self) -> int:
        return len(self.value)

    def __repr__(self) -> str:
        return f"Ratings({self.summary})"

    @property
    def summary(self) -> str:
        """The counts of rows, users and items, in words."""
        return counts_in_words(self, "ratings" if self.has_ratings else "interactions")

    @property
    def n_users(self) -> int:
        """The number of users."""
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self.item_ids)

    @property
    def all_rows(self) -> np.ndarray:
        """The row numbers, from 0."""
        return np.arange(len(self), dtype=np.int32)

    def ids_of(self, side: str) -> np.ndarray:
        """Return the ids of the side "user" or "item"."""
        return self.user_ids if side == "user" else self.item_ids

    def features_of(self, side: str) -> Features | None:
        """Return the features of the side "user" or "item"."""
        return self.user_features if side == "user" else self.item_features

    @property
    def order(self) -> np.ndarray | None:
        """What sorts the rows from the earliest to the latest."""
        return self.time if self.sequence is None else self.sequence

    @cached_property
    def mean(self) -> float:
        """The mean of all ratings."""
        return float(self.value.mean())

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The lowest and the highest rating: as declared, or else as found."""
        return self.declared_scale or (float(self.value.min()), float(self.value.max()))

    @cached_property
    def levels(self) -> np.ndarray:
        """The distinct rating values, ascending."""
        return np.sort(pd.unique(self.value))

    @cached_property
    def user_counts(self) -> np.ndarray:
        """Each user's number of rows."""
        return np.bincount(self.user, minlength=self.n_users)

    @cached_property
    def item_counts(self) -> np.ndarray:
        """Each item's number of rows."""
        return np.bincount(self.item, minlength=self.n_items)

    @cached_property
    def user_means(self) -> np.ndarray:
        """Each user's mean rating."""
        return np.bincount(self.user, self.value, self.n_users) / self.user_counts

    @cached_property
    def item_means(self) -> np.ndarray:
        """Each item's mean rating."""
        return np.bincount(self.item, self.value, self.n_items) / self.item_counts

    @cached_property
    def by_user(self) -> SparseRows:
        """Each user's items, with their row numbers as the values."""
        return group_rows(self.user, self.item, self.n_users)

    @cached_property
    def by_item(self) -> SparseRows:
        """Each item's users, with their row numbers as the values."""
        return group_rows(self.item, self.user, self.n_items)

    @cached_property
    def items_of(self) -> SparseRows:
        """Each user's distinct items, ascending."""
        return binary_rows(self.user, self.item, self.n_users)

    @cached_property
    def users_of(self) -> SparseRows:
        """Each item's distinct users, ascending."""
        return binary_rows(self.item, self.user, self.n_items)

    @property
    def size(self) -> Size:
        """The counts of users, items, rows and distinct ratings."""
        return Size(self.n_users, self.n_items, len(self), len(self.levels))

    def derived(self, key: Hashable, build: Callable[[], T]) -> T:
        """Something that follows from these rows alone. It is built once, and kept as long as they are."""
        known = vars(self).setdefault("_derived", {})
        if key not in known:
            known[key] = build()
        return known[key]

    def positions(self, side: str, wanted: Iterable[str]) -> np.ndarray:
        """Return the position of each id, or -1 for an unknown one.

        Args:
            side: "user" or "item".
            wanted: The ids, as text.
        """
        return _look_up(wanted, self.derived(("positions", side), lambda: _position_by_id(self.ids_of(side))))

    def columns(self) -> dict[str, np.ndarray]:
        """The arrays that have an entry per row."""
        return {name: column for name in _COLUMNS if (column := getattr(self, name)) is not None}

    def only(self, rows: np.ndarray) -> "Ratings":
        """These rows alone. Unlike `take`, it keeps every id and its position."""
        columns: dict[str, Any] = {name: column[rows] for name, column in self.columns().items()}
        return replace(self, **columns)

    def take(self, rows: np.ndarray) -> "Ratings":
        """These rows alone, knowing nothing of the users and items that only other rows have."""
        return self.divide(rows, np.empty(0, np.int32))[0]

    def divide(self, rows: np.ndarray, held_out: np.ndarray) -> tuple["Ratings", Pairs]:
        """`take(rows)`, and the held-out rows as pairs in its positions, without their ratings."""
        user, item = self.user[rows], self.item[rows]
        new_user, new_item = renumbering(user, self.n_users), renumbering(item, self.n_items)
        of_users, of_items = self.user_features, self.item_features
        kept = Ratings(
            new_user[user],
            new_item[item],
            self.value[rows],
            None if self.time is None else self.time[rows],
            self.user_ids[new_user >= 0],
            self.item_ids[new_item >= 0],
            self.declared_scale,
            sequence=None if self.sequence is None else self.sequence[rows],
            has_ratings=self.has_ratings,
            user_features=of_users and of_users.take(new_user >= 0),
            item_features=of_items and of_items.take(new_item >= 0),
            reading=self.reading,
            amount=None if self.amount is None else self.amount[rows],
            keeps_repeats=self.keeps_repeats,
            is_ordered_within_users_only=self.is_ordered_within_users_only,
        )
        held = Pairs(self.user, self.item, self.time).take(held_out)
        features = (of_users and of_users.take(held.user), of_items and of_items.take(held.item))
        return kept, Pairs(new_user[held.user], new_item[held.item], held.time, *features)

    def read_only(self) -> "Ratings":
        """The same ratings, for code that must not change what other trials see."""
        views: dict[str, Any] = {name: column.view() for name, column in self.columns().items()}
        for view in views.values():
            view.flags.writeable = False
        for features in filter(None, (self.user_features, self.item_features)):
            features.freeze()
        return replace(self, **views)

    def pair_keys(self) -> np.ndarray:
        """One number per row that is equal for equal (user, item) pairs."""
        keys = np.multiply(self.user, self.n_items, dtype=np.int64)
        keys += self.item
        return keys


def unite_ids(ids: np.ndarray, rows: np.ndarray, more_ids: np.ndarray, more_rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """One list of ids for two, and both sets of rows as positions in it."""
    united = np.array(sorted([*ids, *more_ids[positions_of(more_ids, ids) < 0]]), object)
    return united, positions_of(ids, united)[rows], positions_of(more_ids, united)[more_rows]


def concatenate(first: Ratings, second: Ratings) -> Ratings:
    user_ids, *users = unite_ids(first.user_ids, first.user, second.user_ids, second.user)
    item_ids, *items = unite_ids(first.item_ids, first.item, second.item_ids, second.item)
    user, item = np.concatenate(users), np.concatenate(items)
    time, sequence = _joined(first.time, second.time), _joined(first.sequence, second.sequence)
    value = np.concatenate([first.value, second.value])
    columns: dict[str, Any] = {"user": user, "item": item, "value": value, "time": time, "sequence": sequence}
    return replace(first, **columns, amount=_joined(first.amount, second.amount), user_ids=user_ids, item_ids=item_ids)


def _joined(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return None if first is None or second is None else np.concatenate([first, second])


def random_tie_breaks(keys: np.ndarray, seed: int) -> np.ndarray:
    """A random-looking number for each whole number: it breaks ties without a say for the order of the rows."""
    offset = np.random.default_rng(seed).integers(1 << 62)
    return pd.util.hash_array(keys + offset)


def counts_in_words(ratings: Ratings, word_for_rows: str) -> str:
    return f"{len(ratings):,} {word_for_rows}, {ratings.n_users:,} users, {ratings.n_items:,} items"
