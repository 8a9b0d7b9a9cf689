"""Lists of the best items that a user does not have yet."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from recexp.core.errors import InputError
from recexp.data.ratings import Ratings
from recexp.kernels.factors import best_columns
from recexp.serving.ids import locate

NEW_USER = "new user"
_SCORES_PER_BLOCK = 1 << 21
_FEWEST_RATINGS = (5, 20)


def default_min_ratings(train: Ratings) -> int:
    """As many ratings as the items that hold 90% of all ratings have, kept within 5 to 20."""
    counts = np.sort(train.item_counts)
    tenth, half = counts[np.searchsorted(counts.cumsum(), [0.1 * len(train), 0.5 * len(train)])]
    return int(min(np.clip(tenth, *_FEWEST_RATINGS), half))  # tiny data still gets recommendations


def recommend(
    model: Any, users: Any, top: int, ratings: Mapping[Any, float] | None, min_ratings: int | None
) -> pd.DataFrame:
    if top < 1:
        raise InputError("`top` must be at least 1.")
    fewest = default_min_ratings(model.train) if min_ratings is None else min_ratings
    is_too_rare = model.train.item_counts < fewest
    report = {"min_ratings": fewest, "unknown_items": 0, "earlier_ratings": 0}
    if ratings is not None:
        texts, known = locate(NEW_USER if users is None else users, model.train.user_ids)
        if len(texts) != 1:
            raise InputError("the ratings are one user's. Give at most one id to call that user by.")
        model, counts = _with_ratings(model, -1 if users is None else known[0], ratings)
        names, user = texts.to_numpy(object), np.array([model.train.n_users - 1], np.int32)
        report |= counts
    elif users is None:
        names, user = model.train.user_ids, np.arange(model.train.n_users, dtype=np.int32)
    else:
        texts, user = locate(users, model.train.user_ids)
        names = texts.to_numpy(object)
    items, scores = _best_items(model, user, min(top, model.train.n_items), is_too_rare)
    row, rank = np.nonzero(scores > -np.inf)
    of_users, of_items = (pd.Series(ids, dtype=object) for ids in (names[row], model.train.item_ids[items[row, rank]]))
    frame = pd.DataFrame({"user": of_users, "rank": rank + 1, "item": of_items, "score": scores[row, rank]})
    frame.attrs = report | {"unknown_users": int((user < 0).sum())}
    return frame


def _with_ratings(model: Any, user: int, ratings: Mapping[Any, float]) -> tuple[Any, dict[str, int]]:
    """A model whose last user has these ratings, on top of those that `user` has in training."""
    train = model.train
    _, item = locate(ratings.keys(), train.item_ids)
    value, (low, high) = np.array(list(ratings.values()), float), train.scale
    if (outside := ~((value >= low) & (value <= high))).any():
        raise InputError(
            f"the rating {value[outside][0]:g} is outside the model's scale, {low:g} to {high:g}. Correct it."
        )
    if not (known := item >= 0).any():
        raise InputError("the model knows none of the rated items. Write their ids as in its training data.")
    earlier = np.flatnonzero(train.user == user)
    latest = dict(zip(np.r_[train.item[earlier], item[known]], np.r_[train.value[earlier], value[known]], strict=True))
    extended = model.with_new_user(NEW_USER, np.array(list(latest), np.int32), np.array(list(latest.values())))
    return extended, {"unknown_items": int((~known).sum()), "earlier_ratings": len(earlier)}


def _best_items(model: Any, user: np.ndarray, top: int, is_too_rare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    train = model.train
    items, best = np.zeros((len(user), top), np.int32), np.full((len(user), top), -np.inf, np.float32)
    start, rated, _ = train.by_user
    step = max(_SCORES_PER_BLOCK // train.n_items, 64)
    for first in range(0, len(user), step):
        rows = slice(first, first + step)
        known = user[rows] >= 0
        scores = np.asarray(model.score_users(user[rows][known]) if known.any() else 0, np.float32, order="C")
        if not known.all():
            of_known, scores = scores, np.empty((len(known), train.n_items), np.float32)
            scores[known], scores[~known] = of_known, model.fallback.mean + model.fallback.item
        best_columns(scores, user[rows], start, rated, is_too_rare, items[rows], best[rows])
    return items, best
