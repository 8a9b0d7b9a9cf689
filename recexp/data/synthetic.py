"""Made-up ratings shaped like real ones: long tails, biases, latent tastes, uneven noise and sessions."""

import numpy as np

from recexp.data.ratings import Ratings

_TASTES = 6
_GENRES = 8
_FIRST_DAY = 1.6e9
_DAY = 86_400
_BLOCK = 1 << 20


def generate(users: int, items: int, ratings: int, seed: int) -> Ratings:
    """Exactly `ratings` distinct pairs on a scale of 1 to 5, in time order."""
    rng = np.random.default_rng(seed)
    genre_of_user, genre_of_item = rng.integers(_GENRES, size=users), np.arange(items) % _GENRES
    user, item = _draw_pairs(rng, genre_of_user, items, ratings)

    genre_taste = rng.normal(0, 0.3, (_GENRES, _TASTES))
    taste = (genre_taste[genre_of_user] + rng.normal(0, 0.33, (users, _TASTES))).astype(np.float32)
    appeal = (genre_taste[genre_of_item] + rng.normal(0, 0.33, (items, _TASTES))).astype(np.float32)
    user_bias, item_bias = rng.normal(0, 0.4, users), rng.normal(0, 0.45, items)
    noise = 0.6 * rng.lognormal(0, 0.25, users)
    session_day = rng.uniform(0, 500, (users, 1)) + rng.exponential(50, (users, 6)).cumsum(axis=1)
    session_mood = rng.normal(0, 0.15, session_day.shape)

    value, time = np.empty(ratings), np.empty(ratings)
    for start in range(0, ratings, _BLOCK):
        rows = slice(start, start + _BLOCK)
        u, i = user[rows], item[rows]
        session = rng.integers(session_day.shape[1], size=len(u))
        liking = user_bias[u] + item_bias[i] + np.einsum("nk,nk->n", taste[u], appeal[i])
        value[rows] = 3.4 + liking + session_mood[u, session] + noise[u] * rng.standard_normal(len(u))
        time[rows] = _FIRST_DAY + session_day[u, session] * _DAY + rng.uniform(0, 900, len(u))
    everything = Ratings(
        user, item, value.round().clip(1, 5), time.round(), _names("u", users), _names("i", items), (1.0, 5.0)
    )
    return everything.take(np.argsort(time))


def _draw_pairs(
    rng: np.random.Generator, genre_of_user: np.ndarray, items: int, ratings: int
) -> tuple[np.ndarray, np.ndarray]:
    users = len(genre_of_user)
    activity, popularity = rng.lognormal(0, 1.0, users), np.sort(rng.lognormal(0, 1.4, items))
    # One pair for every user and item first, so that the counts are the ones asked for.
    each = np.arange(max(users, items))
    covering = (each % users * items + rng.permutation(items)[each % items])[:ratings]
    keys = np.sort(covering)
    while (lacking := ratings - len(keys)) > 0:
        draws = int(lacking * 1.2) + 1000
        user = np.repeat(np.arange(users), rng.multinomial(draws, activity / activity.sum()))
        item = rng.permutation(np.repeat(np.arange(items), rng.multinomial(draws, popularity / popularity.sum())))
        # Half of a user's ratings move to the nearest item in popularity of the user's own genre.
        moved = np.minimum(item - item % _GENRES + genre_of_user[user], items - 1)
        drawn = np.sort(user * items + np.where(rng.random(draws) < 0.5, moved, item))
        is_old = keys[np.minimum(np.searchsorted(keys, drawn), len(keys) - 1)] == drawn
        new = drawn[~is_old & np.r_[True, drawn[1:] != drawn[:-1]]]
        keys = np.sort(np.concatenate([keys, rng.permutation(new)[:lacking]]))
        activity, popularity = activity**0.9, popularity**0.9  # flatter tails fill a dense matrix in time
    return (keys // items).astype(np.int32), (keys % items).astype(np.int32)


def _names(prefix: str, count: int) -> np.ndarray:
    return np.array([f"{prefix}{k:0{len(str(count))}}" for k in range(1, count + 1)], object)
