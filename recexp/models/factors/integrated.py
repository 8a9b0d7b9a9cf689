"""Ruan and Lin's integrated models, Eq. 11 to 14 and Algorithm 1. In CF_MF1.0 the user's weights a are 1.

r̂ = μ + a1 (b_u + b_i) + a2 p_u·q_i + a3 Σ w(i,j) (r_uj − b(u,j)), over the neighbours j of i that u rated.
"""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from recexp.data.histories import Histories, in_time_order
from recexp.data.ratings import Pairs, Ratings
from recexp.data.sparse_rows import SparseRows
from recexp.kernels.neighbours import add_link_terms
from recexp.kernels.sgd import SPARE_SLOTS, Links, Steps, in_groups, sgd_epoch
from recexp.kernels.simd import pad_rows
from recexp.models.factors.sgd import SGDModel, make_steps, visiting_order
from recexp.models.neighbours.orientation import Orientation
from recexp.models.neighbours.similar import push_by_measure
from recexp.models.neighbours.table import (
    TableParams,
    links_of,
    name_neighbours,
    neighbour_table,
    residuals_of,
    sum_per_pair,
)
from recexp.models.support.context import Needs
from recexp.models.support.latent import (
    Epochs,
    Rank,
    Tolerance,
    product_with_offsets,
    until_converged,
)
from recexp.models.support.norms import squared_norm
from recexp.models.support.scorers import RowScorer, Scorer
from recexp.models.support.top_lists import TopLists
from recexp.serving.protocols import Explanation

NonNegative = Annotated[float, Field(ge=0)]


class FixedWeightParams(TableParams):
    K: Rank = 20
    lambda1: NonNegative = Field(0.1, description="The penalty λ1 on the biases.")
    lambda2: NonNegative = Field(0.1, description="The penalty λ2 on the factors.")
    lambda3: NonNegative = Field(1.0, description="The penalty λ3 on the neighbour weights.")
    r1: NonNegative = Field(0.002, description="The learning rate of the biases.")
    r2: NonNegative = Field(0.005, description="The learning rate of the factors.")
    r3: NonNegative = Field(0.002, description="The learning rate of the neighbour weights.")
    epochs: Epochs = 100
    tolerance: Tolerance = 1e-4
    init: Literal["constant", "random"] = Field(
        "constant",
        description="How the factors start. `constant` is the paper's choice, and sets every factor to 1/K. The model "
        "then has rank 1 for any `K`, so `K` matters little. `random` draws them from a normal "
        "distribution.",
    )
    init_std: float = Field(
        0.02, gt=0, description="The standard deviation of the random start. It applies only with `init: random`."
    )

    def steps(self, users_only: bool = False) -> Steps:
        shared = (self.r1, self.lambda1), (self.r2, self.lambda2), (self.r3, self.lambda3)
        if isinstance(self, UserWeightParams):
            return make_steps(*shared, (self.r4, self.lambda4), self.weight_prior, users_only)
        return make_steps(*shared, users_only=users_only)


class UserWeightParams(FixedWeightParams):
    r2: NonNegative = Field(0.01, description="The learning rate of the factors.")
    lambda4: NonNegative = Field(1.0, description="The penalty λ4 on the user weights.")
    r4: NonNegative = Field(0.002, description="The learning rate of the user weights.")
    weight_mean: bool = Field(
        False,
        description="Whether the first user weight also multiplies the mean μ. The paper's Eq. 13 is printed that way.",
    )
    weight_prior: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The value toward which the penalty pulls the user weights. The paper's is 0, and 1 pulls the "
        "model toward `CF_MF1.0`.",
    )


class FixedWeights(SGDModel):
    """The sum of biases, factors and learned neighbour weights.

        r̂_ui = μ + b_u + b_i + p_u·q_i + Σ_j w_ij (r_uj − b_uj)

    This is Ruan and Lin's Eq. 11 and 12. The sum runs over the neighbours that `CF` gives item i, as far as u rated
    them, and each weight w_ij starts at `CF`'s similarity. The baseline b_uj is `CF`'s too, and stays fixed. The biases
    b_u and b_i start at that baseline's deviations from μ.

    An epoch visits the ratings in order of time. Ratings with equal times, or without any, come in one seeded shuffle.
    For each rating, the error e is computed once, and then these updates run in order, each on the results of those
    before it:

        b_u ← b_u − r_1 (λ_1 b_u − e)
        b_i ← b_i − r_1 (λ_1 b_i − e)
        p_u ← p_u − r_2 (λ_2 p_u − e q_i)
        q_i ← q_i − r_2 (λ_2 q_i − e p_u)
        w_ij ← w_ij − r_3 (λ_3 w_ij − e (r_uj − b_uj))

    The default learning rates and penalties are the paper's.

    >>> import recexp
    >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
    >>> model = recexp.algorithm("CF_MF1.0", N=10, K=5, epochs=20).fit(ratings)
    >>> model.predict(["u001"], ["i050"])["prediction"].round(1).tolist()
    [2.7]
    """

    name = "CF_MF1.0"
    Params: ClassVar[type[FixedWeightParams]] = FixedWeightParams
    size_parameters = ("N", "K")
    user_weights: np.ndarray | None = None
    _shared_links: Links | None = None

    def needs(self) -> Needs:
        p = self.params
        return {("table", p.shrinkage): p.N, ("links", p.shrinkage, p.baseline, p.N, self.seed): 1}

    def inert_parameters(self) -> dict[str, str]:
        if self.params.init != "constant":
            return {}
        # `init: random` makes K count, but it is not advised: it gains little, and often raises the error.
        advice = " What often lowers the error is `baseline: damped`." if self.params.baseline == "means" else ""
        return {"K": f"`init: constant` makes all K factors equal, so K matters little.{advice}"}

    @property
    def side(self) -> Orientation:
        return Orientation(self.train, by_user=False)

    @property
    def weighted_mean(self) -> float:
        """How much of the mean stands inside a1."""
        return self.mean / self.unit if isinstance(self.params, UserWeightParams) and self.params.weight_mean else 0.0

    def learn(self, train: Ratings) -> Iterator[float]:
        params, (table_key, links_key) = self.params, FixedWeights.needs(self)
        self.biases = params.biases(train)
        self.table = neighbour_table(self.side, params, self.context, table_key)  # its weights become w(i,j)
        self.residuals, self._shared_links = residuals_of(self.side, self.biases, self.unit), None
        self.start_at_random(train, params.init_std)
        self.user_bias[:], self.item_bias[:] = self.biases.user / self.unit, self.biases.item / self.unit
        if params.init == "constant":
            self.user_factors[:, : params.K] = self.item_factors[:, : params.K] = 1 / params.K
        if isinstance(params, UserWeightParams):
            self.user_weights = np.ones((train.n_users, 3), np.float32)
        visits, _ = self.context.shared(links_key, 1, lambda _: self._visits(train))
        return until_converged(self._epochs(*visits, params.steps(), params.epochs), params.tolerance)

    def push_similar(self, lists: TopLists, items: np.ndarray) -> None:
        """By the similarity that chose the neighbours. With `init: constant`, all factors point the same way."""
        measure, values = self.params.measure(self.side)
        push_by_measure(lists, items, self.side, measure, values, self.context)

    def _visits(self, train: Ratings) -> tuple[Pairs, np.ndarray, Links]:
        return self._in_order(train, visiting_order(train, self.seed, by_time=True), self.residuals)

    def _in_order(self, ratings: Ratings, order: np.ndarray, residuals: SparseRows) -> tuple[Pairs, np.ndarray, Links]:
        pairs = Pairs(ratings.user[order], ratings.item[order])
        links = in_groups(links_of(pairs, self.side, self.table, residuals), len(self.table.weight))
        return pairs, self.target_of(ratings.value[order]), links

    def _epochs(
        self, pairs: Pairs, target: np.ndarray, links: Links, steps: Steps, count: int
    ) -> Iterator[tuple[float, float]]:
        mean = np.float32(self.weighted_mean)
        weights = np.pad(self.table.weight, (0, SPARE_SLOTS))
        self.table = self.table._replace(weight=weights[:-SPARE_SLOTS])
        rows = (pairs.user, pairs.item, target + mean, mean)
        for _ in range(count):
            squared = sgd_epoch(*rows, *self.terms(), links, weights, self.user_weights, steps, None)
            yield self.rmse(squared, len(pairs)), squared + (self._penalty() if self.params.tolerance else 0)

    def _penalty(self) -> float:
        params = self.params
        penalty = params.lambda1 * squared_norm(self.user_bias, self.item_bias)
        penalty += params.lambda2 * squared_norm(self.user_factors, self.item_factors)
        if self.user_weights is not None:
            penalty += params.lambda4 * squared_norm(self.user_weights - params.weight_prior)
        return penalty + params.lambda3 * squared_norm(self.table.weight)

    def _weights_of(self, users: np.ndarray) -> np.ndarray:
        return np.ones((3, len(users))) if self.user_weights is None else self.user_weights[users].T.astype(float)

    def _shares(self, pairs: Pairs) -> tuple[Links, np.ndarray]:
        # Validation asks for the same pairs after every epoch.
        links = self._shared_links if pairs.is_shared else None
        if links is None:
            links = links_of(pairs, self.side, self.table, self.residuals)
        if pairs.is_shared:
            self._shared_links = links
        return links, self.unit * (self.table.weight[links.slot] * links.residual)

    def parts(self, pairs: Pairs) -> dict[str, np.ndarray]:
        plain, (a1, a2, a3) = super().parts(pairs), self._weights_of(pairs.user)
        outside = self.mean - self.unit * self.weighted_mean
        return {
            "baseline": outside + a1 * (plain["baseline"] - outside),
            "factors": a2 * plain["factors"],
            "neighbours": a3 * sum_per_pair(*self._shares(pairs)),
        }

    def explain_scores(self, pairs: Pairs) -> Explanation:
        weights, (links, shares) = self._weights_of(pairs.user), self._shares(pairs)
        figures = {} if self.user_weights is None else dict(zip(("a1", "a2", "a3"), weights, strict=True))
        shares = shares * weights[2].repeat(np.diff(links.start))
        return Explanation(self.parts(pairs), figures, name_neighbours(links, shares, self.table, self.side.ids))

    def row_scorer(self, users: np.ndarray) -> Scorer:
        learned = _Users(self.user_bias[users], self.user_factors[users], self._weights_of(users))
        return self._scorer_of(learned, self.residuals.select(users))

    def fold_in(self, histories: Histories) -> Scorer:
        """Algorithm 1 on the new users' ratings, oldest first, with everything about the items frozen."""
        params, new, count = self.params, histories.as_ratings(), len(histories)
        biases = self.biases._replace(user=params.biases_of_new_users(self.biases, new))
        residuals = new.by_user.with_column(((new.value - biases.predict(new)) / self.unit).astype(np.float32))
        bias = (biases.user / self.unit).astype(np.float32)
        factors = pad_rows(np.full((count, params.K), 1 / params.K if params.init == "constant" else 0))
        weights = None if self.user_weights is None else np.ones((count, 3), np.float32)

        pairs, target, links = self._in_order(new, in_time_order(new).value, residuals)
        mean, link_weights = np.float32(self.weighted_mean), np.pad(self.table.weight, (0, SPARE_SLOTS))
        terms = (bias, self.item_bias.copy(), factors, pad_rows(self.item_factors), links, link_weights, weights)
        for _ in self.curve:
            sgd_epoch(pairs.user, pairs.item, target + mean, mean, *terms, params.steps(users_only=True), None)
        return self._scorer_of(_Users(bias, factors, np.ones((3, count)) if weights is None else weights.T), residuals)

    def _scorer_of(self, users: "_Users", residuals: SparseRows) -> Scorer:
        rank, unit, owners = self.params.K, self.unit, self.table.by_neighbour()
        a1, a2, a3 = users.weights.astype(float)
        offset = self.mean + unit * (a1 * (users.bias + self.weighted_mean) - self.weighted_mean)
        tastes = users.factors[:, :rank] * (unit * a2[:, None])
        product = product_with_offsets(tastes, offset, self.item_factors[:, :rank], self.item_bias, unit * a1)

        def score_rows(rows: np.ndarray) -> np.ndarray:
            scores = product.score_rows(rows)
            add_link_terms(rows, a3[rows] * unit, residuals, owners, scores)
            return scores

        return RowScorer(score_rows, self.train.n_items, in_threads=True)


class _Users(NamedTuple):
    bias: np.ndarray
    factors: np.ndarray
    weights: np.ndarray  # a1, a2 and a3, a row each


class UserWeights(FixedWeights):
    """`CF_MF1.0` with three learned weights for each user, one on each of its parts.

        r̂_ui = μ + a_1 (b_u + b_i) + a_2 p_u·q_i + a_3 Σ_j w_ij (r_uj − b_uj)

    This is Ruan and Lin's Eq. 13 and 14. Every user has their own a_1, a_2 and a_3, which start at 1. Training is that
    of `CF_MF1.0`, with one more update after the others. In it, x_k is the part that a_k multiplies, as just updated:

        a_k ← a_k − r_4 (λ_4 (a_k − weight_prior) − e x_k)

    The default learning rates and penalties are the paper's.

    >>> import recexp
    >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
    >>> model = recexp.algorithm("CF_MF2.0", N=10, K=5, epochs=20).fit(ratings)
    >>> model.predict(["u001"], ["i050"])["prediction"].round(1).tolist()
    [3.0]
    """

    name = "CF_MF2.0"
    Params = UserWeightParams
