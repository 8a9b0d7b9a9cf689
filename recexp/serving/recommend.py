"""Lists of the best items that a user does not have yet, in the user's own ids."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from recexp.core.errors import InputError
from recexp.data.ratings import Pairs, Ratings
from recexp.serving.ids import as_series, locate

NEW_USER = "new user"
_FEWEST_RATINGS = (5, 20)


def fewest_trusted_ratings(train: Ratings) -> int:
    """As many ratings as the items that hold 90% of all ratings have, kept within 5 to 20."""
    counts = np.sort(train.item_counts)
    tenth, half = counts[np.searchsorted(counts.cumsum(), [0.1 * len(train), 0.5 * len(train)])]
    return int(min(np.clip(tenth, *_FEWEST_RATINGS), half))  # tiny data still gets recommendations


def recommend(model: Any, users: Any, top: int, ratings: Any, min_ratings: int | None) -> pd.DataFrame:
    if top < 1:
        raise InputError("`top` must be at least 1.")
    fewest = model.default_min_ratings if min_ratings is None else min_ratings
    is_too_rare = model.train.item_counts < fewest
    report = {"min_ratings": fewest, "unknown_items": 0, "earlier_ratings": 0}
    if ratings is not None:
        texts, known = locate(NEW_USER if users is None else users, model.train.user_ids)
        if len(texts) != 1:
            raise InputError("the ratings are one user's. Give at most one id to call that user by.")
        model, counts = _with_ratings(model, -1 if users is None else known[0], _by_item(model, ratings))
        names, user = texts.to_numpy(object), np.array([model.train.n_users - 1], np.int32)
        report |= counts
    elif users is None:
        names, user = model.train.user_ids, np.arange(model.train.n_users, dtype=np.int32)
    else:
        texts, user = locate(users, model.train.user_ids)
        names = texts.to_numpy(object)
    items, scores = model.best_items(user, top, is_too_rare)
    row, rank = np.nonzero(items >= 0)
    of_users, of_items = (pd.Series(ids, dtype=object) for ids in (names[row], model.train.item_ids[items[row, rank]]))
    frame = pd.DataFrame({"user": of_users, "rank": rank + 1, "item": of_items, "score": scores[row, rank]})
    if rater := model.rating_model:
        frame["prediction"] = rater.predict_pairs(Pairs(user[row], items[row, rank]))
    frame.attrs = report | {"unknown_users": int((user < 0).sum())}
    return frame


def _by_item(model: Any, ratings: Any) -> Mapping[Any, float]:
    """Items that come without ratings count as liked."""
    is_rated = isinstance(ratings, Mapping | pd.Series)
    if is_rated and model.train.has_ratings:
        return dict(ratings)
    if model.needs_ratings:
        raise InputError(f"{model.name} needs a rating for each item. Give them as {{item: rating}}.")
    return dict.fromkeys(ratings.keys() if is_rated else as_series(ratings), model.train.scale[1])


def first_outside(values: np.ndarray, scale: tuple[float, float]) -> tuple[int, str] | None:
    """The position of a rating that is not on the model's scale, and what to say of it."""
    low, high = scale
    for row in np.flatnonzero(~((values >= low) & (values <= high))):
        return int(row), f"the rating {values[row]:g} is outside the model's scale, {low:g} to {high:g}. Correct it."
    return None


def _with_ratings(model: Any, user: int, ratings: Mapping[Any, float]) -> tuple[Any, dict[str, int]]:
    """A model whose last user has these ratings, on top of those that `user` has in training."""
    train = model.train
    _, item = locate(ratings.keys(), train.item_ids)
    value = np.array(list(ratings.values()), float)
    if outside := first_outside(value, train.scale):
        raise InputError(outside[1])
    if not (known := item >= 0).any():
        raise InputError("the model knows none of the rated items. Write their ids as in its training data.")
    earlier = np.flatnonzero(train.user == user)
    latest = dict(zip(np.r_[train.item[earlier], item[known]], np.r_[train.value[earlier], value[known]], strict=True))
    extended = model.with_new_user(NEW_USER, np.array(list(latest), np.int32), np.array(list(latest.values())))
    return extended, {"unknown_items": int((~known).sum()), "earlier_ratings": len(earlier)}
