"""r̂ = μ + b_u + b_i + p_u·q_i by SGD: `BiasedMF`. `SVD++` adds Σ y_j / √n_u, over the user's items, to p_u."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from recexp.core.layout import Layout, singles
from recexp.data.ratings import Pairs, Ratings, group_rows, stable_order
from recexp.kernels.sgd import Steps, add_implicit_sums, sgd_epoch, svdpp_epoch
from recexp.kernels.simd import aligned_zeros, pad_rows
from recexp.models.base import Size
from recexp.models.latent import Epochs, Rank, factor_bytes, factor_rows, products, random_factors, with_offsets
from recexp.models.rating import Explanation, Model, Params

_MANY_USERS, _USERS_AT_A_TIME = 32_768, 2048
NO_WEIGHTS = np.empty(0, np.float32)
Step = tuple[float, float]  # a learning rate and its regularisation


def make_steps(
    bias: Step, factor: Step, link: Step = (0, 0), weight: Step = (0, 0), prior: float = 0, users_only: bool = False
) -> Steps:
    """With `users_only`, whatever belongs to items stays as it is."""
    frozen = (0, 0)
    of_items = (frozen, frozen, frozen) if users_only else (bias, factor, link)
    terms = (bias, of_items[0], factor, of_items[1], of_items[2], weight)
    values = [value for rate, reg in terms for value in (rate, 1 - rate * reg)]
    return Steps._make([*map(np.float32, [*values, weight[0] * weight[1] * prior]), True])


def visiting_order(ratings: Ratings, seed: int, by_time: bool) -> np.ndarray:
    """One seeded shuffle, or time order with ties shuffled."""
    order = np.random.default_rng(seed).permutation(len(ratings))
    if by_time and ratings.order is not None:
        return order[np.argsort(ratings.order[order], kind="stable")]
    if ratings.n_users > _MANY_USERS:  # a few thousand users at a time, whose factors then stay in the cache
        return order[stable_order(ratings.user[order] % (ratings.n_users // _USERS_AT_A_TIME))]
    return order


class SGDModel(Model):
    """State and scores of mean + bu + bi + p·q, all in units of `unit`."""

    epochs_parameter = "epochs"
    size_parameters: ClassVar[tuple[str, ...]] = ("K",)

    mean: float
    user_bias: np.ndarray
    item_bias: np.ndarray
    user_factors: np.ndarray
    item_factors: np.ndarray

    def memory_bytes(self, size: Size) -> int:
        return super().memory_bytes(size) + factor_bytes(size, self.params.K)

    def layout(self) -> Layout:
        users, items, rank = self.train.n_users, self.train.n_items, self.params.K
        biases = {"mean": float, "user_bias": singles(users), "item_bias": singles(items)}
        return biases | {"user_factors": factor_rows(users, rank), "item_factors": factor_rows(items, rank)}

    def start_at_random(self, train: Ratings, deviation: float) -> None:
        rng = np.random.default_rng([self.seed, 1])
        self.mean = train.mean
        self.user_bias, self.item_bias = (np.zeros(train.n_users, np.float32), np.zeros(train.n_items, np.float32))
        self.user_factors = random_factors(rng, train.n_users, self.params.K, deviation)
        self.item_factors = random_factors(rng, train.n_items, self.params.K, deviation)

    def add_user(self, bias: float, factor: float) -> None:
        self.user_bias = np.append(self.user_bias, np.float32(bias))
        self.user_factors = np.concatenate([self.user_factors, pad_rows(np.full((1, self.params.K), factor))])

    def target_of(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.unit).astype(np.float32)

    def terms(self) -> tuple[np.ndarray, ...]:
        return self.user_bias, self.item_bias, self.user_factors, self.item_factors

    def rmse(self, squared_error: float, count: int) -> float:
        return self.unit * float(np.sqrt(squared_error / count))

    def tastes(self) -> np.ndarray:
        """What multiplies the item factors, per user."""
        return self.user_factors

    def parts(self, pairs: Pairs) -> dict[str, np.ndarray]:
        biases = self.user_bias[pairs.user].astype(np.float64) + self.item_bias[pairs.item]
        factors = products(pairs, self.tastes(), self.item_factors)
        return {"baseline": self.mean + self.unit * biases, "factors": self.unit * factors}

    def score(self, pairs: Pairs) -> np.ndarray:
        return np.sum(list(self.parts(pairs).values()), axis=0)

    def explain_scores(self, pairs: Pairs) -> Explanation:
        return Explanation(self.parts(pairs))

    def as_product(self) -> tuple[np.ndarray, np.ndarray] | None:
        rank, unit = self.params.K, self.unit
        of_users = (self.tastes()[:, :rank] * unit, self.mean + unit * self.user_bias)
        return with_offsets(*of_users, self.item_factors[:, :rank], unit * self.item_bias)


class DescentParams(Params):
    K: Rank = 100
    epochs: Epochs = 50
    learning_rate: float = Field(0.005, gt=0, description="for every term")
    reg: float = Field(0.05, ge=0, description="L2 penalty per rating, for every term")
    init_std: float = Field(0.02, gt=0, description="deviation of the random start")

    def steps(self, users_only: bool = False) -> Steps:
        step = (self.learning_rate, self.reg)
        # Updating q from the new p, as Algorithm 1 does, offsets part of the penalty on popular items.
        return make_steps(step, step, users_only=users_only)._replace(q_sees_new_p=False)


class BiasedMFParams(DescentParams):
    order: Literal["shuffled", "time"] = Field("shuffled", description="the order of the ratings in an epoch")


class BiasedMF(SGDModel):
    """Biases plus factors: the integrated models' routine without neighbours."""

    Params = BiasedMFParams

    def needs(self) -> dict[Any, int]:
        return {("visits", self.params.order, self.seed): 1}

    def learn(self, train: Ratings) -> Iterator[float]:
        self.start_at_random(train, self.params.init_std)
        [key] = self.needs()
        visits, _ = self.context.shared(key, 1, lambda _: self._visits(train, 0))
        return self._epochs(visits, self.params.steps(), self.params.epochs)

    def _visits(self, ratings: Ratings, first_user: int) -> tuple[np.ndarray, ...]:
        order = visiting_order(ratings, self.seed, self.params.order == "time")
        return ratings.user[order] + first_user, ratings.item[order], self.target_of(ratings.value)[order]

    def _epochs(self, visits: tuple[np.ndarray, ...], steps: Steps, count: int) -> Iterator[float]:
        for _ in range(count):
            squared = sgd_epoch(*visits, np.float32(0), *self.terms(), None, NO_WEIGHTS, None, steps)
            yield self.rmse(squared, len(visits[0]))

    def learn_new_user(self, newcomer: Ratings) -> None:
        self.add_user(0, 0)
        visits = self._visits(newcomer, self.train.n_users - 1)
        list(self._epochs(visits, self.params.steps(users_only=True), len(self.curve)))


class SVDppParams(DescentParams):
    K: Rank = 50


class SVDpp(SGDModel):
    """BiasedMF whose user vector also sums a factor of every item that the user rated (Koren 2008)."""

    name = "SVD++"
    Params = SVDppParams
    _tastes: np.ndarray | None = None

    def layout(self) -> Layout:
        return super().layout() | {"implicit_factors": factor_rows(self.train.n_items, self.params.K)}

    def learn(self, train: Ratings) -> Iterator[float]:
        self.start_at_random(train, self.params.init_std)
        rng = np.random.default_rng([self.seed, 2])
        self.implicit_factors = random_factors(rng, train.n_items, self.params.K, self.params.init_std)
        return self._epochs(train, 0, self.params.steps(), self.params.epochs)

    def _epochs(self, ratings: Ratings, first_user: int, steps: Steps, count: int) -> Iterator[float]:
        order = visiting_order(ratings, self.seed, by_time=False)
        start, item, row = group_rows(ratings.user[order], ratings.item[order], ratings.n_users)
        target, sums = self.target_of(ratings.value)[order[row]], aligned_zeros(2, self.item_factors.shape[1])
        terms = (self.user_bias[first_user:], self.item_bias, self.user_factors[first_user:], self.item_factors)
        rng = np.random.default_rng([self.seed, 3])
        for _ in range(count):
            users = rng.permutation(ratings.n_users)
            squared = svdpp_epoch(users, start, item, target, *terms, self.implicit_factors, sums, steps)
            self._tastes = None
            yield self.rmse(squared, len(ratings))

    def tastes(self) -> np.ndarray:
        if self._tastes is None:
            self._tastes = self.user_factors.copy()
            groups = self.train.by_user
            add_implicit_sums(groups.start, groups.other, self.implicit_factors, self._tastes)
        return self._tastes

    def learn_new_user(self, newcomer: Ratings) -> None:
        self.add_user(0, 0)
        self.implicit_factors = self.implicit_factors.copy()  # the kernel rewrites it, if only by rounding
        list(self._epochs(newcomer, self.train.n_users - 1, self.params.steps(users_only=True), len(self.curve)))
