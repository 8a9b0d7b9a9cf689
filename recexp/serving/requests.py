"""From whom a list is asked for to their histories: known users, new users and baskets alike."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recexp.core.errors import InputError
from recexp.data.histories import Histories, NewRows
from recexp.data.logs import GUEST
from recexp.data.ratings import Ratings
from recexp.serving.history_files import NEW_USER, first_outside, read_histories
from recexp.serving.ids import as_list, locate
from recexp.serving.protocols import FittedModel


class Audience(NamedTuple):
    """The arguments of `recommend` that say whose lists are wanted."""

    users: Any = None
    ratings: Any = None
    basket: Any = None
    baskets: Any = None
    guests: bool = True


class Request(NamedTuple):
    names: np.ndarray  # the user id of each history
    histories: Histories
    marks_fallbacks: bool = False  # whether the answer has the column `fallback`
    unknown_items: int = 0  # new rows that were left out
    has_new_rows: bool = False
    notes: tuple[str, ...] = ()

    def earlier_ratings(self, train: Ratings) -> int:
        """How many training rows the users have who bring new ones."""
        users = self.histories.user
        return int(train.user_counts[users[users >= 0]].sum()) if self.has_new_rows else 0


def request_for(model: FittedModel, audience: Audience) -> Request:
    request = _of_audience(model, audience)
    return request if audience.guests else _without_guests(request)


def _without_guests(request: Request) -> Request:
    kept = np.flatnonzero([not name.startswith(GUEST) for name in request.names])
    if len(request.names) and not len(kept):
        raise InputError("all these users are guests, so nobody would get a list. Do not leave the guests out.")
    return request._replace(names=request.names[kept], histories=request.histories.take(kept))


def _of_audience(model: FittedModel, audience: Audience) -> Request:
    train, (users, ratings, basket, baskets, _) = model.train, audience
    if (ratings is not None) + (basket is not None) + (baskets is not None) > 1:
        raise InputError("new histories are given either as ratings or as baskets. Leave one of them out.")
    if baskets is not None:
        return _of_baskets(train, users, baskets)
    if basket is not None:
        return _of_one_user(train, users, basket, None)
    if isinstance(ratings, Path | pd.DataFrame):
        ratings = read_histories(train, ratings, {}, model.needs_ratings)
    if isinstance(ratings, Ratings):
        return _of_new_rows(model, users, ratings)
    if isinstance(ratings, Mapping | pd.Series):
        values = np.array(list(dict(ratings).values()), float)
        return _marked_only_if_empty(_of_one_user(train, users, ratings.keys(), values))
    if ratings is not None:
        _refuse_if_ratings_are_needed(model)
        return _marked_only_if_empty(_of_one_user(train, users, ratings, None))
    if users is None:
        return Request(train.user_ids, Histories.of_users(train, np.arange(train.n_users)))
    names, known = locate(users, train, "user")
    return Request(names, Histories.of_users(train, known))


def _of_one_user(train: Ratings, user: Any, items: Any, values: np.ndarray | None) -> Request:
    item = locate(as_list(items), train, "item")[1]
    rows = NewRows(np.zeros(len(item), np.int32), item, _values(train, values, len(item)))
    return _request(train, *_one_user(train, user), rows)


def _marked_only_if_empty(request: Request) -> Request:
    """The list for one user's ratings has the columns of a known user's, as long as the model could use them."""
    return request._replace(marks_fallbacks=bool(request.histories.source_user[0] < 0))


def _one_user(train: Ratings, user: Any) -> tuple[np.ndarray, np.ndarray]:
    if user is None:
        return np.array([NEW_USER], object), np.array([-1], np.int32)
    names, known = locate(user, train, "user")
    if len(names) != 1:
        raise InputError("the new items are one user's. Give at most one id to call that user by.")
    return names, known


def _of_baskets(train: Ratings, users: Any, baskets: Any) -> Request:
    """`baskets` maps names to lists of items, or holds such lists, which are then numbered from 0."""
    if users is not None:
        raise InputError("several baskets belong to no user. Leave the users out, or give a file of their rows.")
    by_name = baskets if isinstance(baskets, Mapping | pd.Series) else dict(enumerate(baskets))
    lists = [as_list(basket) for _, basket in by_name.items()]
    item = locate(list(chain.from_iterable(lists)), train, "item")[1]
    history = np.arange(len(lists), dtype=np.int32).repeat(np.array(list(map(len, lists)), np.int64))
    names = np.array(list(map(str, by_name.keys())), object)
    rows = NewRows(history, item, _values(train, None, len(item)))
    return _request(train, names, np.full(len(names), -1, np.int32), rows)


def _of_new_rows(model: FittedModel, user: Any, ratings: Ratings) -> Request:
    train, names = model.train, ratings.user_ids
    if user is None:
        known = train.positions("user", names) if _has_ids(ratings) else np.full(len(names), -1, np.int32)
    elif len(names) == 1:
        names, known = _one_user(train, user)
    else:
        raise InputError(f"the new rows are those of {len(names):,} users, who each get a list. Name no other user.")
    if not ratings.has_ratings:
        _refuse_if_ratings_are_needed(model)

    item = train.positions("item", ratings.item_ids)[ratings.item]
    value = _values(train, ratings.value if ratings.has_ratings else None, len(ratings))
    rows, notes = NewRows(ratings.user, item, value, _order_like_training(train, ratings, known), ratings.amount), []
    if rows.order is None and ratings.order is not None:
        rows = rows.take(np.argsort(ratings.order, kind="stable"))
    if (is_learned := _are_learned(train, known, rows)).any():
        rows = rows.take(~is_learned)
        notes.append(f"{is_learned.sum():,} row(s) that the model has already learned from were not added again")
    request = _request(train, names, known, rows)._replace(notes=(*ratings.notes, *notes))
    return _marked_only_if_empty(request) if list(ratings.user_ids[:2]) == [NEW_USER] else request


def _has_ids(ratings: Ratings) -> bool:
    """Users who are only the numbers of their lines are not the training file's users of the same numbers."""
    columns = ratings.reading["options"].get("columns", {}) if ratings.reading else {}
    return columns.get("user", "") is not None or bool(columns.get("session"))


def _order_like_training(train: Ratings, ratings: Ratings, known: np.ndarray) -> np.ndarray | None:
    """The new rows' times on the scale of the training rows' own, or None if the two do not compare."""
    if train.order is None or ratings.order is None or (train.time is None) != (ratings.time is None):
        return None
    if not train.is_ordered_within_users_only:
        return None if ratings.is_ordered_within_users_only else ratings.order
    # Places on a line go on from the user's line in training.
    first = np.full(ratings.n_users, np.inf)
    np.minimum.at(first, ratings.user, ratings.order)
    last = np.where(known >= 0, _latest_of_users(train)[known], -np.inf)
    return ratings.order + np.maximum(last + 1 - first, 0)[ratings.user]


def _latest_of_users(train: Ratings) -> np.ndarray:
    def build() -> np.ndarray:
        assert train.order is not None
        times = train.by_user.with_column(train.order)
        return np.maximum.reduceat(times.value, times.start[:-1])

    return train.derived("latest of users", build)


def _are_learned(train: Ratings, known: np.ndarray, rows: NewRows) -> np.ndarray:
    """The events that training has too, where a log reaches back into the training period.

    A repeat at the very moment at which a user's training rows end may be a new event, so it proves no overlap.
    """
    nothing = np.zeros(len(rows.item), bool)
    if rows.order is None or train.time is None or train.has_ratings:  # a new rating replaces the old one anyway
        return nothing
    user = known[rows.history]
    is_early = (user >= 0) & (rows.order < _latest_of_users(train)[user])
    if not is_early.any():
        return nothing
    new = pd.DataFrame({"user": user, "item": rows.item, "time": rows.order})
    old = pd.DataFrame({"user": train.user, "item": train.item, "time": train.time})
    is_in_training = pd.MultiIndex.from_frame(new).isin(pd.MultiIndex.from_frame(old))
    if not (is_in_training & is_early).any():
        return nothing
    if train.keeps_repeats:
        return is_in_training
    # A merged pair stands for all of its events up to its own time.
    return rows.order <= new[["user", "item"]].merge(old, how="left")["time"].to_numpy()


def _request(train: Ratings, names: np.ndarray, users: np.ndarray, rows: NewRows) -> Request:
    is_known = rows.item >= 0
    unknown = len(is_known) - int(np.count_nonzero(is_known))
    histories = Histories.with_new_rows(train, users, rows.take(is_known) if unknown else rows)
    return Request(names, histories, marks_fallbacks=True, unknown_items=unknown, has_new_rows=True)


def _refuse_if_ratings_are_needed(model: FittedModel) -> None:
    if model.needs_ratings:
        raise InputError(f"{model.name} needs a rating for each item. Give them as {{item: rating}}.")


def _values(train: Ratings, given: np.ndarray | None, count: int) -> np.ndarray:
    """An item without a rating counts as liked."""
    if given is None or not train.has_ratings:
        return np.full(count, train.scale[1])
    if outside := first_outside(given, train.scale):
        raise InputError(outside[1])
    return given
