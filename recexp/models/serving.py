"""Predictions and recommendations in the user's own ids."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from recexp.core.errors import InputError
from recexp.data.ratings import Pairs, Ratings, positions_of
from recexp.data.read.table import as_text
from recexp.data.read.times import NotTimesError, parse_times
from recexp.kernels.factors import best_columns
from recexp.models.base import Model

NEW_USER = "new user"
_SCORES_PER_BLOCK = 1 << 21
_FEWEST_RATINGS = (5, 20)


def _as_series(values: Any) -> pd.Series:
    """One value stands for a list of one."""
    if isinstance(values, pd.Series | pd.Index | np.ndarray):
        return pd.Series(values)
    return pd.Series([values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values))


def _locate(ids: Iterable[Any], known: np.ndarray) -> tuple[pd.Series, np.ndarray]:
    """The ids as text, and their positions among the known ones or -1."""
    texts = as_text(_as_series(ids))
    return texts, positions_of(texts.cat.categories, known)[texts.cat.codes.to_numpy()]


def predict_ids(
    model: Model,
    users: Iterable[Any],
    items: Iterable[Any],
    times: Iterable[Any] | None,
    explain: bool,
    interval: float | None,
) -> pd.DataFrame:
    (users, user), (items, item) = _locate(users, model.train.user_ids), _locate(items, model.train.item_ids)
    try:
        time = None if times is None else parse_times(_as_series(times))
    except NotTimesError as error:
        raise InputError(f"times, row {error.row + 1}: {error}.") from error
    if len(user) != len(item) or (time is not None and len(time) != len(user)):
        raise InputError("users, items and times must have one entry per pair. Check their lengths.")
    pairs = Pairs(user, item, time)
    columns = {"user": users, "item": items, "prediction": model.predict_pairs(pairs), "fallback": ~pairs.is_known}
    if interval is not None:
        if not 0 < interval < 1:
            raise InputError(f"the interval is {interval:g}. Give a share between 0 and 1, such as 0.9.")
        columns["low"], columns["high"] = model.interval(pairs, interval)
    frame = pd.DataFrame(columns).astype({"user": object, "item": object})
    return frame.join(_explanation(model, pairs)) if explain else frame


def _explanation(model: Model, pairs: Pairs) -> pd.DataFrame:
    scores, known = model.unclipped(pairs), pairs.is_known
    frame = pd.DataFrame({"score": scores})
    if known.any():
        explanation = model.explain_scores(pairs.known)
        for name, values in (explanation.parts | explanation.figures).items():
            frame.loc[known, name] = values
        if explanation.neighbours is not None:
            listed = ["; ".join(f"{who} ({share:+.4f})" for who, share in row) for row in explanation.neighbours]
            frame["neighbour_shares"] = pd.Series(listed, np.flatnonzero(known), object)
    if not known.all():
        frame.loc[~known, "baseline"] = scores[~known]
    return frame


def default_min_ratings(train: Ratings) -> int:
    """As many ratings as the items that hold 90% of all ratings have, kept within 5 to 20."""
    counts = np.sort(train.item_counts)
    tenth, half = counts[np.searchsorted(counts.cumsum(), [0.1 * len(train), 0.5 * len(train)])]
    return int(min(np.clip(tenth, *_FEWEST_RATINGS), half))  # tiny data still gets recommendations


def recommend(
    model: Model, users: Iterable[Any] | None, top: int, ratings: Mapping[Any, float] | None, min_ratings: int | None
) -> pd.DataFrame:
    if top < 1:
        raise InputError("`top` must be at least 1.")
    fewest = default_min_ratings(model.train) if min_ratings is None else min_ratings
    is_too_rare = model.train.item_counts < fewest
    report = {"min_ratings": fewest, "unknown_items": 0, "earlier_ratings": 0}
    if ratings is not None:
        texts, known = _locate(NEW_USER if users is None else users, model.train.user_ids)
        if len(texts) != 1:
            raise InputError("the ratings are one user's. Give at most one id to call that user by.")
        model, counts = _with_ratings(model, -1 if users is None else known[0], ratings)
        names, user = texts.to_numpy(object), np.array([model.train.n_users - 1], np.int32)
        report |= counts
    elif users is None:
        names, user = model.train.user_ids, np.arange(model.train.n_users, dtype=np.int32)
    else:
        texts, user = _locate(users, model.train.user_ids)
        names = texts.to_numpy(object)
    items, scores = _best_items(model, user, min(top, model.train.n_items), is_too_rare)
    row, rank = np.nonzero(scores > -np.inf)
    frame = pd.DataFrame(
        {
            "user": pd.Series(names[row], dtype=object),
            "rank": rank + 1,
            "item": pd.Series(model.train.item_ids[items[row, rank]], dtype=object),
            "score": scores[row, rank],
        }
    )
    frame.attrs = report | {"unknown_users": int((user < 0).sum())}
    return frame


def _with_ratings(model: Model, user: int, ratings: Mapping[Any, float]) -> tuple[Model, dict[str, int]]:
    """A model whose last user has these ratings, on top of those that `user` has in training."""
    train = model.train
    _, item = _locate(ratings.keys(), train.item_ids)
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


def _best_items(model: Model, user: np.ndarray, top: int, is_too_rare: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
