"""The two models that every other one has to beat: r̂ = μ, and r̂ = μ + b_u + b_i."""

import numpy as np
from pydantic import Field

from recexp.core.layout import Layout
from recexp.data.ratings import Pairs, Ratings
from recexp.models.biases import DAMPING, Biases, biases_layout, damped_biases, with_newcomer
from recexp.models.latent import with_offsets
from recexp.models.rating import Explanation, Model, Params


class Mean(Model):
    """The training mean."""

    is_tunable = False

    def layout(self) -> Layout:
        return {"mean": float}

    def learn(self, train: Ratings) -> None:
        self.mean = train.mean

    def score(self, pairs: Pairs) -> np.ndarray:
        return np.full(len(pairs), self.mean)

    def unclipped(self, pairs: Pairs) -> np.ndarray:
        return self.score(pairs)  # it needs no ids, so it needs no fallback


class BaselineParams(Params):
    damping: float = Field(DAMPING, ge=0, description="added to each user's and item's count")


class Baseline(Model):
    """The mean plus damped user and item biases."""

    Params = BaselineParams
    is_tunable = False

    def layout(self) -> Layout:
        return {"biases": biases_layout(self.train)}

    def learn(self, train: Ratings) -> None:
        self.biases = damped_biases(train, self.params.damping)

    @property
    def fallback(self) -> Biases:
        return self.biases

    def score(self, pairs: Pairs) -> np.ndarray:
        return self.biases.predict(pairs)

    def as_product(self) -> tuple[np.ndarray, np.ndarray]:
        mean, of_users, of_items = self.biases
        return with_offsets(np.empty((len(of_users), 0)), mean + of_users, np.empty((len(of_items), 0)), of_items)

    def explain_scores(self, pairs: Pairs) -> Explanation:
        return Explanation({"baseline": self.score(pairs)})

    def learn_new_user(self, newcomer: Ratings) -> None:
        self.biases = with_newcomer(self.biases, newcomer, self.params.damping)
