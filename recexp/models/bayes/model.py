"""BayesMF's predictions, intervals and new users, from the averaged posterior. sampler.py states the model."""

from collections.abc import Hashable
from dataclasses import replace
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from pydantic import Field

from recexp.core.errors import SettingError
from recexp.core.layout import Layout
from recexp.data.ratings import Pairs, Ratings
from recexp.models.base import MAX_EPOCHS, Size
from recexp.models.bayes.posterior import WINDOWS, Profiles, average_draws, burn_in
from recexp.models.bayes.sampler import Sampler
from recexp.models.bayes.state import bayes_layout
from recexp.models.bayes.time_effects import BURST_SECONDS, Calendar, burst_keys, calendar_of
from recexp.models.bayes.who_rated_what import who_rated_what
from recexp.models.latent import Rank, products, with_offsets
from recexp.models.rating import Explanation, Model, Params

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
    size_parameters = ("K", "sweeps")

    def needs(self) -> dict[Hashable, int]:
        return {("who rated what", self.params.implicit_rank, self.params.time_effects): 1}

    def layout(self) -> Layout:
        return bayes_layout(self.train, self.params, self.posterior)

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
        for _ in range(burn_in(params.sweeps)):
            sampler.sweep()
        self.mean, self.step, self.user_map = train.mean, sampler.step, features.user_map
        self.levels = train.levels if self.is_ordinal else np.empty(0)
        self.posterior = average_draws(sampler, params.sweeps - sampler.sweeps_done)

    def _latent(self, pairs: Pairs) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The parts of the standardised score, and the variance around their sum."""
        known, users, items, u, i = self.posterior, self.posterior.users, self.posterior.items, pairs.user, pairs.item
        parts = {
            "baseline": users.bias[u].astype(np.float64) + items.bias[i],
            "factors": products(pairs, users.factors, items.factors),
        }
        variance = users.noise[u] * items.noise[i] + users.doubt[u] + items.doubt[i]
        if self.calendar and pairs.time is None:
            parts["time"] = users.usual_time_offset[u] + items.usual_time_offset[i]
            variance += known.burst_variances.sum()
        elif self.calendar and pairs.time is not None:
            parts["time"] = np.add.outer(*known.age_effects).ravel()[self.calendar.age_cells(pairs)]
            for k, seconds in enumerate(BURST_SECONDS):
                place, is_seen = _find(known.burst_keys[k], burst_keys(u, pairs.time, seconds))
                parts["time"] += is_seen * known.burst_effects[k][place]
                variance += ~is_seen * known.burst_variances[k]
        return parts, variance

    def _chances_above(self, pairs: Pairs) -> np.ndarray:
        """For each pair and level but the highest, the chance of a higher rating."""
        from scipy.special import ndtr

        parts, variance = self._latent(pairs)
        latent = np.sum(list(parts.values()), axis=0)
        assert self.posterior.cuts is not None
        return ndtr((latent[:, None] - self.posterior.cuts[pairs.user]) / np.sqrt(variance)[:, None])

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
        variance = np.empty(len(pairs))
        if not pairs.is_known.all():
            variance[:] = np.mean((self.train.value - self.fallback.predict(self.train)) ** 2)
        variance[pairs.is_known] = self._moments(pairs.known)[1]
        scores, reach = self.unclipped(pairs), NormalDist().inv_cdf((1 + coverage) / 2) * np.sqrt(variance)
        return (scores - reach).clip(*self.train.scale), (scores + reach).clip(*self.train.scale)

    def user_noise(self) -> np.ndarray:
        """Each user's noise deviation on a typical item, in rating units (latent ones if ordinal)."""
        return self.step * np.sqrt(self.posterior.users.noise * self.posterior.items.noise[self.train.item].mean())

    def as_product(self) -> tuple[np.ndarray, np.ndarray] | None:
        if self.is_ordinal:
            return None
        users, items = self.posterior[:2]
        of_users, of_items = (self.step * (side.bias + side.usual_time_offset) for side in (users, items))
        return with_offsets(self.step * users.factors, self.mean + of_users, items.factors, of_items)

    def explain_scores(self, pairs: Pairs) -> Explanation:
        parts = {name: self.step * part for name, part in self._latent(pairs)[0].items()}
        parts["baseline"] += self.mean
        scores, variance = self._moments(pairs)
        if self.is_ordinal:
            parts["own scale"] = scores - sum(parts.values())
        return Explanation(parts, {"deviation": np.sqrt(variance)})

    def learn_new_user(self, newcomer: Ratings) -> None:
        """The newcomer's posterior mean in each window, with the items as they are."""
        known, rank, rated = self.posterior, self.params.K, newcomer.item
        users, items = known.users, Profiles(*(column[rated] for column in known.items))
        time = None
        if calendar := self.calendar:
            time = np.full(len(newcomer), calendar.latest)
            self.calendar = calendar._replace(first_of_user=np.append(calendar.first_of_user, calendar.latest))
        features = self.user_map.features(self.user_map.raw(newcomer.by_user, time, self.context))[0]
        target = (newcomer.value - self.mean) / self.step
        if known.level_means is not None:
            target = np.interp(newcomer.value, self.levels, known.level_means)
        target -= items.bias + items.usual_time_offset + users.usual_time_offset.mean()
        noise = users.noise.mean() * items.noise + items.doubt + known.burst_variances.sum()

        factors, bias = np.zeros(users.factors.shape[1]), 0.0
        for window, share in enumerate(known.window_shares):
            columns = slice(window * rank, (window + 1) * rank)
            design = np.column_stack([items.factors[:, columns], np.ones(len(rated))])
            prior = features @ known.user_feature_maps[window]
            precision = (design.T / noise) @ design + np.diag(known.user_prior_precisions[window])
            mean = share * (prior + np.linalg.solve(precision, (design.T / noise) @ (target - design @ prior)))
            factors[columns], bias = mean[:rank], bias + mean[rank]
        own = (factors, bias, users.noise.mean(), users.doubt.mean(), users.usual_time_offset.mean())
        self.posterior = known._replace(
            users=Profiles(*map(_with_row, users, own)),
            cuts=None if known.cuts is None else _with_row(known.cuts, known.cuts.mean(axis=0)),
        )


def _with_row(rows: np.ndarray, row: Any) -> np.ndarray:
    return np.concatenate([rows, [row]], dtype=rows.dtype)


def _find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(wanted)  # a search in ascending order stays in the cache
    place = np.empty(len(wanted), np.int64)
    place[order] = np.searchsorted(keys, wanted[order]).clip(max=len(keys) - 1)
    return place, keys[place] == wanted
