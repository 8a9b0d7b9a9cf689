"""The sampler's draws, averaged into a model whose size does not depend on their number.

The factors' axes drift slowly, so factors are averaged within a few windows of sweeps, and only the
windows' products are averaged over all of them.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from recexp.kernels.simd import aligned_zeros, padded
from recexp.models.bayes.sampler import Sampler

WINDOWS = 10


class Profiles(NamedTuple):
    """A row per user, or per item, in standardised units."""

    factors: np.ndarray  # the windows side by side; the users' are scaled by the windows' shares
    bias: np.ndarray
    noise: np.ndarray  # a user's times an item's is a rating's noise variance
    doubt: np.ndarray  # what not knowing this row exactly adds to that variance
    usual_time_offset: np.ndarray


class Posterior(NamedTuple):
    users: Profiles
    items: Profiles
    window_shares: np.ndarray
    user_feature_maps: np.ndarray  # per window, as are the precisions
    user_prior_precisions: np.ndarray
    age_effects: np.ndarray
    burst_keys: list[np.ndarray]
    burst_effects: list[np.ndarray]
    burst_variances: np.ndarray
    cuts: np.ndarray | None  # these two belong to the ordinal likelihood
    level_means: np.ndarray | None


def burn_in(sweeps: int) -> int:
    """A tenth of the sweeps, and up to a third of a short run."""
    return max(sweeps // 10, min(sweeps // 3, 10))


def average_draws(sampler: Sampler, sweeps: int) -> Posterior:
    sides, rank = (sampler.users, sampler.items), sampler.users.size - 1
    lengths = [len(window) for window in np.array_split(np.arange(sweeps), min(WINDOWS, sweeps))]
    shares = np.array(lengths, np.float32) / sweeps
    factors = [aligned_zeros(len(side.values), padded(rank * len(lengths))) for side in sides]
    overall: dict[Any, Any] = defaultdict(float)
    feature_maps, prior_precisions = [], []
    for position, (length, share) in enumerate(zip(lengths, shares, strict=True)):
        means = _window_means(sampler, length)
        feature_maps.append(means.pop("feature map"))
        prior_precisions.append(means.pop("prior precision"))
        values = [means.pop(("values", k))[:, : rank + 1] for k in (0, 1)]
        spreads = [np.maximum(means.pop(("squares", k))[:, : rank + 1] - values[k] ** 2, 0) for k in (0, 1)]
        for k, other in ((0, 1), (1, 0)):
            factors[k][:, position * rank : (position + 1) * rank] = values[k][:, :rank] * (1 if k else share)
            counts = np.diff(sides[other].groups.start).astype(np.float32)
            typical_squares = counts @ (values[other] ** 2 + spreads[other] / 2) / counts.sum()
            typical_squares[rank] = 1  # a bias is multiplied by 1
            means["bias", k], means["doubt", k] = values[k][:, rank], spreads[k] @ typical_squares
        while means:  # emptied as it goes: on large data these are the peak of memory
            name, value = means.popitem()
            overall[name] += value * share

    burst_effects = [overall["burst", k] for k in range(len(sampler.bursts))]
    offsets = sampler.mean_time_offsets(overall["age effects"], burst_effects)
    users, items = (
        Profiles(factors[k], overall["bias", k], overall["noise", k], overall["doubt", k], offsets[k]) for k in (0, 1)
    )
    link = sampler.ordinal
    return Posterior(
        users,
        items,
        shares,
        np.array(feature_maps),
        np.array(prior_precisions),
        overall["age effects"],
        [bursts.keys for bursts in sampler.bursts],
        burst_effects,
        overall["burst variances"],
        overall.get("cuts"),
        np.bincount(link.level, link.latent) / np.bincount(link.level) if link else None,
    )


def _window_means(sampler: Sampler, length: int) -> dict[Any, np.ndarray]:
    """Side 0 is the users, and side 1 the items."""
    sums: dict[Any, Any] = defaultdict(float)
    for _ in range(length):
        sampler.sweep()
        for k, side in enumerate((sampler.users, sampler.items)):
            sums["values", k] += side.values
            sums["squares", k] += side.values**2
            sums["noise", k] += (1 if k else 1 / float(sampler.noise_precision)) / side.noise_precision
        for k, bursts in enumerate(sampler.bursts):
            sums["burst", k] += bursts.effect
        sums["burst variances"] += np.array([1 / bursts.precision for bursts in sampler.bursts])
        sums["age effects"] += sampler.age_effects
        sums["feature map"] += sampler.users.feature_map
        sums["prior precision"] += sampler.users.prior_precision
        if sampler.ordinal:
            sums["cuts"] += sampler.ordinal.cuts[:, 1:-1]
    for name in sums:
        sums[name] /= length
    return sums
