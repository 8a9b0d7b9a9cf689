"""Bayesian matrix factorisation: the sampler's draws, averaged into one model of fixed size."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from pydantic import Field

from recexp.data.ratings import Pairs, Ratings
from recexp.errors import SettingError
from recexp.kernels.simd import aligned_zeros, padded
from recexp.models.base import MAX_EPOCHS, Explanation, Model, Params, Size
from recexp.models.factors import Rank, products
from recexp.models.sampler import Rows, Sampler
from recexp.models.time_effects import BURST_SECONDS, Calendar, burst_keys, calendar_of
from recexp.models.who_rated_what import who_rated_what

# The factors' axes drift slowly, so draws are averaged within a few windows and the windows' products after.
WINDOWS = 10
MOST_LEVELS = 32


class BayesParams(Params):
    K: Rank = 24
    sweeps: int = Field(300, ge=1, le=MAX_EPOCHS, description="Gibbs sweeps; more only lowers sampling noise")
    likelihood: Literal["gaussian", "ordinal"] = Field(
        "gaussian", description="ordinal: each user has own cuts between levels"
    )
    user_noise_shape: float = Field(6.0, gt=0.5, description="a of the users' Gamma(a, a) noise precisions")
    item_noise_shape: float = Field(15.0, gt=0.5, description="the same for items")
    implicit_rank: int = Field(128, ge=0, le=1024, description="coordinates of who rated what, in the priors")
    time_effects: bool = Field(True, description="burst and age offsets, where the data has times")


class BayesMF(Model):
    """Gibbs-sampled factors with per-user noise, priors from who rated what, and time effects."""

    Params = BayesParams

    def needs(self) -> dict[Hashable, int]:
        return {("who rated what", self.params.implicit_rank, self.params.time_effects): 1}

    def check_size(self, size: Size) -> None:
        if self.params.likelihood == "ordinal" and size.levels > MOST_LEVELS:
            problem = (
                f"an ordinal likelihood takes up to {MOST_LEVELS} distinct ratings, not {size.levels:,}. Use gaussian."
            )
            raise SettingError(problem, "likelihood")

    def memory_bytes(self, size: Size) -> int:
        per_row = 4 * (WINDOWS + 8) * self.params.K + 24 * self.params.implicit_rank
        return 110 * size.ratings + per_row * (size.users + size.items)

    def learn(self, train: Ratings) -> None:
        params, [key] = self.params, self.needs()
        if not params.time_effects:
            train = replace(train, time=None)
        features, _ = self.context.shared(key, 1, lambda _: who_rated_what(train, params.implicit_rank, self.context))
        self.calendar: Calendar | None = None if train.time is None else calendar_of(train, train.time)
        sampler = Sampler(train, features, self.calendar, params, self.seed, self.context)
        burn_in = max(params.sweeps // 10, min(params.sweeps // 3, 10))
        for _ in range(burn_in):
            sampler.sweep()
        self.mean, self.step, self.user_map = train.mean, sampler.step, features.user_map
        self.levels = train.levels if self.is_ordinal else np.empty(0)
        self._average(sampler, params.sweeps - burn_in)

    def _average(self, sampler: Sampler, sweeps: int) -> None:
        rank, sides = self.params.K, (sampler.users, sampler.items)
        lengths = [len(window) for window in np.array_split(np.arange(sweeps), min(WINDOWS, sweeps))]
        factors = [aligned_zeros(len(side.values), padded(rank * len(lengths))) for side in sides]
        overall: dict[str, Any] = defaultdict(float)
        self.windows = []
        for position, length in enumerate(lengths):
            means = _window_means(sampler, length)
            values = [means.pop(f"{name}_values") for name in ("user", "item")]
            spreads = [
                np.maximum(means.pop(f"{name}_squares") - own**2, 0)
                for name, own in zip(("user", "item"), values, strict=True)
            ]
            for k, name in enumerate(("user", "item")):
                factors[k][:, position * rank : (position + 1) * rank] = values[k][:, :rank]
                means[f"{name}_bias"] = values[k][:, rank]
                means[f"{name}_doubt"] = spreads[k][:, : rank + 1] @ _typical_squares(
                    sides[1 - k], values[1 - k], spreads[1 - k], rank
                )
            self.windows.append({name: means.pop(name) for name in ("feature_map", "prior_precision")})
            for name, value in means.items():
                overall[name] += value * np.float32(length / sweeps)
        self.user_factors, self.item_factors = factors
        self.window_shares = np.array(lengths) / sweeps
        self.user_factors[:, : rank * len(lengths)] *= self.window_shares.repeat(rank).astype(np.float32)
        self.posterior = dict(overall)
        self.burst_keys = [bursts.keys for bursts in sampler.bursts]
        if self.calendar:
            effects = [overall[f"burst_effect_{position}"] for position in range(len(BURST_SECONDS))]
            of_users, of_items = sampler.mean_time_offsets(overall["age_effects"], effects)
            self.posterior |= {"usual_user_time": of_users, "usual_item_time": of_items}

    def _latent(self, pairs: Pairs) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The parts of the standardised score, and the variance around their sum."""
        known, user, item = self.posterior, pairs.user, pairs.item
        parts = {
            "baseline": known["user_bias"][user].astype(np.float64) + known["item_bias"][item],
            "factors": products(pairs, self.user_factors, self.item_factors),
        }
        variance = (
            known["user_noise"][user] * known["item_noise"][item]
            + known["user_doubt"][user]
            + known["item_doubt"][item]
        )
        if self.calendar and pairs.time is None:
            parts["time"] = known["usual_user_time"][user] + known["usual_item_time"][item]
            variance += known["burst_variances"].sum()
        elif self.calendar and pairs.time is not None:
            parts["time"] = np.add.outer(*known["age_effects"]).ravel()[self.calendar.age_cells(pairs)]
            for position, (seconds, keys) in enumerate(zip(BURST_SECONDS, self.burst_keys, strict=True)):
                place, is_seen = _find(keys, burst_keys(user, pairs.time, seconds))
                parts["time"] += is_seen * known[f"burst_effect_{position}"][place]
                variance += ~is_seen * known["burst_variances"][position]
        return parts, variance

    def _chances_above(self, pairs: Pairs) -> np.ndarray:
        """For each pair and level but the highest, the chance of a higher rating."""
        from scipy.special import ndtr

        parts, variance = self._latent(pairs)
        latent = np.sum(list(parts.values()), axis=0)
        return ndtr((latent[:, None] - self.posterior["cuts"][pairs.user]) / np.sqrt(variance)[:, None])

    @property
    def is_ordinal(self) -> bool:
        return self.params.likelihood == "ordinal"

    def _moments(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        if not self.is_ordinal:
            parts, variance = self._latent(pairs)
            return self.mean + self.step * np.sum(list(parts.values()), axis=0), self.step**2 * variance
        levels, chances = self.levels, self._chances_above(pairs)
        rise = chances @ np.diff(levels)
        return levels[0] + rise, np.maximum(chances @ np.diff((levels - levels[0]) ** 2) - rise**2, 0)

    def score(self, pairs: Pairs) -> np.ndarray:
        return self._moments(pairs)[0]

    def median(self, pairs: Pairs, scores: np.ndarray) -> np.ndarray:
        medians = super().median(pairs, scores)
        if self.is_ordinal:
            medians[pairs.is_known] = self.levels[(self._chances_above(pairs.known) > 0.5).sum(axis=1)]
        return medians

    def interval(self, pairs: Pairs, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """Mean ± z deviations. Quantiles of a few discrete levels would cover far more than asked."""
        variance = np.full(
            len(pairs),
            np.mean((self.train.value - self.fallback.predict(self.train)) ** 2) if not pairs.is_known.all() else 0.0,
        )
        variance[pairs.is_known] = self._moments(pairs.known)[1]
        scores, reach = self.unclipped(pairs), NormalDist().inv_cdf((1 + coverage) / 2) * np.sqrt(variance)
        return (scores - reach).clip(*self.train.scale), (scores + reach).clip(*self.train.scale)

    def user_noise(self) -> np.ndarray:
        """Each user's noise deviation on a typical item, in rating units (latent ones if ordinal)."""
        return self.step * np.sqrt(self.posterior["user_noise"] * self.posterior["item_noise"][self.train.item].mean())

    def score_users(self, users: np.ndarray) -> np.ndarray:
        if self.is_ordinal:
            return super().score_users(users)
        of_users, of_items = self.posterior["user_bias"][users], self.posterior["item_bias"]
        if self.calendar:
            of_users = of_users + self.posterior["usual_user_time"][users]
            of_items = of_items + self.posterior["usual_item_time"]
        left = np.column_stack([self.user_factors[users], of_users + self.mean / self.step, np.ones(len(users))])
        right = np.column_stack([self.item_factors, np.ones_like(of_items, np.float32), of_items.astype(np.float32)])
        return (self.step * left).astype(np.float32) @ right.T

    def explain_scores(self, pairs: Pairs) -> Explanation:
        parts = {name: self.step * part for name, part in self._latent(pairs)[0].items()}
        parts["baseline"] += self.mean
        scores, variance = self._moments(pairs)
        if self.is_ordinal:
            parts["own scale"] = scores - sum(parts.values())
        return Explanation(parts, {"deviation": np.sqrt(variance)})

    def learn_new_user(self, newcomer: Ratings) -> None:
        """The newcomer's posterior mean in each window, with the items as they are."""
        known, rank, items = self.posterior, self.params.K, newcomer.item
        time = np.full(len(newcomer), self.calendar.latest) if self.calendar else None
        features = self.user_map.features(self.user_map.raw(newcomer.by_user, time, self.context))[0]
        target = (newcomer.value - self.mean) / self.step
        if self.is_ordinal:
            target = np.interp(newcomer.value, self.levels, known["level_means"])
        target -= known["item_bias"][items]
        noise = known["user_noise"].mean() * known["item_noise"][items] + known["item_doubt"][items]
        if self.calendar:
            target -= known["usual_user_time"].mean() + known["usual_item_time"][items]
            noise += known["burst_variances"].sum()
            self.calendar = self.calendar._replace(
                first_of_user=np.append(self.calendar.first_of_user, self.calendar.latest)
            )
        row, new = np.zeros((1, self.user_factors.shape[1]), np.float32), {"user_bias": 0.0}
        for position, (window, share) in enumerate(zip(self.windows, self.window_shares, strict=True)):
            columns = slice(position * rank, (position + 1) * rank)
            design, prior = (
                np.column_stack([self.item_factors[items, columns], np.ones(len(items))]),
                features @ window["feature_map"],
            )
            precision = (design.T / noise) @ design + np.diag(window["prior_precision"])
            mean = share * (prior + np.linalg.solve(precision, (design.T / noise) @ (target - design @ prior)))
            row[0, columns], new["user_bias"] = mean[:rank], new["user_bias"] + mean[rank]
        self.user_factors = np.concatenate([self.user_factors, row])
        new |= {
            name: known[name].mean(axis=0)
            for name in ("user_noise", "user_doubt", "usual_user_time", "cuts")
            if name in known
        }
        self.posterior = known | {name: np.concatenate([known[name], [value]]) for name, value in new.items()}


def _window_means(sampler: Sampler, length: int) -> dict[str, np.ndarray]:
    sums: dict[str, np.ndarray] = {}
    for _ in range(length):
        sampler.sweep()
        users, items = sampler.users, sampler.items
        drawn = {
            "user_values": users.values,
            "item_values": items.values,
            "user_squares": users.values**2,
            "item_squares": items.values**2,
            "user_noise": 1 / (users.noise_precision * np.float32(sampler.noise_precision)),
            "item_noise": 1 / items.noise_precision,
            "feature_map": users.feature_map,
            "prior_precision": users.prior_precision,
            "age_effects": sampler.age_effects,
            "burst_variances": np.array([1 / bursts.precision for bursts in sampler.bursts]),
            **{f"burst_effect_{position}": bursts.effect for position, bursts in enumerate(sampler.bursts)},
        }
        if link := sampler.ordinal:
            drawn["cuts"] = link.cuts[:, 1:-1]
        for name, value in drawn.items():
            if name in sums:
                sums[name] += value
            else:
                sums[name] = value.copy()
    means = {name: total / length for name, total in sums.items()}
    if link := sampler.ordinal:
        means["level_means"] = np.bincount(link.level, link.latent) / np.bincount(link.level)
    return means


def _typical_squares(rows: Rows, values: np.ndarray, spreads: np.ndarray, rank: int) -> np.ndarray:
    """What a variance in each of the other side's dimensions adds to a typical rating's; 1 for the bias."""
    counts = np.diff(rows.groups.start).astype(np.float32)
    return np.append((counts @ (values**2 + spreads / 2))[:rank] / counts.sum(), np.float32(1))


def _find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(wanted)  # a search in ascending order stays in the cache
    place = np.empty(len(wanted), np.int64)
    place[order] = np.searchsorted(keys, wanted[order]).clip(max=len(keys) - 1)
    return place, keys[place] == wanted
