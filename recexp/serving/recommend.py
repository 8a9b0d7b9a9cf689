"""Top-N lists as a table, in the user's own ids."""

import numpy as np
import pandas as pd

from recexp.core.errors import InputError
from recexp.data.ratings import Pairs, Ratings
from recexp.evaluation.ranking import MakesLists
from recexp.serving.frames import frame_of
from recexp.serving.history_files import NEW_USER
from recexp.serving.protocols import FittedModel
from recexp.serving.requests import Audience, request_for
from recexp.serving.rules import Filters, list_rules

_FEWEST_RATINGS = (5, 20)
_NEW_USER = np.array([NEW_USER], object)


def fewest_trusted_ratings(train: Ratings) -> int:
    """As many ratings as the items that hold 90% of all ratings have, kept within 5 to 20."""
    counts = np.sort(train.item_counts)
    tenth, half = counts[np.searchsorted(counts.cumsum(), [0.1 * len(train), 0.5 * len(train)])]
    return int(min(np.clip(tenth, *_FEWEST_RATINGS), half))  # tiny data still gets recommendations


def check_top(top: int) -> None:
    if top < 1:
        raise InputError("`top` must be at least 1.")


def recommend(
    model: FittedModel, list_maker: MakesLists, audience: Audience, top: int, filters: Filters
) -> pd.DataFrame:
    """`list_maker` is the model itself, or for a rating model whatever orders its items."""
    check_top(top)
    train, request = model.train, request_for(model, audience)
    histories, notes = request.histories, list(request.notes)
    items, scores = list_maker.top_items(histories, top, list_rules(train, filters, request.names, notes))

    is_listed, is_empty = items >= 0, histories.source_user < 0
    row, place = is_listed.nonzero()
    listed = items[is_listed]
    columns = {
        "user": request.names[row],
        "rank": place + 1,
        "item": train.item_ids[listed],
        "score": scores[is_listed],
    }
    if rating_model := model.rating_model():
        columns["prediction"] = rating_model.predict_in_histories(histories, Pairs(row.astype(np.int32), listed))
    if request.marks_fallbacks:
        columns["fallback"] = is_empty[row]
    if len(listed) < is_listed.size and (filters.only is not None or filters.exclude is not None):
        notes.append(f"{np.count_nonzero(~is_listed[:, -1]):,} list(s) are short, since the rules allow too few items")
    counts = (request.unknown_items, request.earlier_ratings(train), int(np.count_nonzero(is_empty)))
    return _table(columns, filters, notes, *counts)


def recommend_quickly(model: FittedModel, audience: Audience, top: int, filters: Filters) -> pd.DataFrame | None:
    """What `recommend` gives for one basket and no rules, if the model has a shortcut for that. Otherwise None."""
    users, ratings, basket, baskets, _ = audience
    if ratings is not None:
        basket = ratings if basket is None and not model.needs_ratings else None
    has_rules = filters.only is not None or filters.exclude is not None or filters.min_ratings > 1
    if not isinstance(basket, list) or users is not None or baskets is not None or has_rules:
        return None
    if top < 1 or filters.seen not in ("exclude", "allow") or not set(map(type, basket)) <= {str, int}:
        return None
    train = model.train
    known = [item for item in train.positions("item", map(str, basket)).tolist() if item >= 0]
    if not known or (found := model.top_items_of_basket(known, top, filters.seen == "allow")) is None:
        return None
    count = len(found.items)
    columns = {
        "user": _NEW_USER.repeat(count),
        "rank": np.arange(1, count + 1),
        "item": train.item_ids.take(found.items),
        "score": found.scores,
    }
    if ratings is None:
        columns["fallback"] = np.zeros(count, bool)
    return _table(columns, filters, [], len(basket) - len(known), 0, 0)


def _table(
    columns: dict[str, np.ndarray],
    filters: Filters,
    notes: list[str],
    unknown_items: int,
    earlier_ratings: int,
    unknown_users: int,
) -> pd.DataFrame:
    frame = frame_of(columns)
    frame.attrs.update(
        min_ratings=filters.min_ratings,
        unknown_items=unknown_items,
        earlier_ratings=earlier_ratings,
        unknown_users=unknown_users,
        notes=notes,
    )
    return frame
