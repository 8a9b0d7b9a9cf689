"""The base class of the models that predict ratings. It adds the fallback for unseen ids, clipping and the median."""

from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from recexp.core.errors import DivergedError, InputError, ModelError
from recexp.core.settings import Settings
from recexp.data.histories import Histories
from recexp.data.ratings import Pairs
from recexp.data.splits.folds import Seen
from recexp.models.fold_in import FoldInModel
from recexp.models.registry import find_algorithm
from recexp.models.support.biases import Biases, damped_biases
from recexp.models.support.context import Context, one_blas_thread
from recexp.models.support.new_users import has_own_fold_in, scores_from_score_users, with_more_users
from recexp.models.support.scorers import PairScorer, RowScorer, Scorer, checked_rows, checked_shape
from recexp.models.support.similar import NoSimilarItemsError
from recexp.models.support.top_lists import TopLists
from recexp.serving.predict import predict
from recexp.serving.protocols import Explanation
from recexp.serving.recommend import fewest_trusted_ratings, recommend
from recexp.serving.requests import Audience
from recexp.serving.rules import Filters

_DIVERGED_SPANS = 2


class Params(Settings):
    """The parameters of a model. Subclass it inside your model, with a typed field and a default for each.

    It is a strict pydantic model, so a misspelt key or a value of the wrong type is refused before any work. A field's
    description appears in `recexp algorithms NAME`. The names `name`, `label`, `latex`, `like`, `trials`, `seed`,
    `clip` and `fitted_for` are recexp's own, and cannot be parameters.

    Attributes:
        estimate: "mean" or "median", which every rating model takes.

    >>> import recexp
    >>> from pydantic import Field
    >>> class ItemMean(recexp.Model):
    ...     class Params(recexp.Params):
    ...         damping: float = Field(5.0, ge=0, description="The number that is added to each item's count.")
    >>> ItemMean(damping=2).params.damping
    2.0
    """

    estimate: Literal["mean", "median"] = Field(
        "mean",
        description="Whether to predict the mean or the median rating. The median gives the lower MAE. It is the "
        "rating value in use that lies nearest to the mean prediction, so compare it only with other "
        "medians or rounded predictions.",
    )


def nearest_level(levels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, scores, side="right")]


class Model(FoldInModel):
    """A model that predicts ratings. To write your own, subclass it, and write `learn` and `score`.

    It is a `Recommender`, so it takes the same arguments, has the same methods, and also makes lists. It adds the
    fallback for unseen ids, clipping and the median. If it has epochs, `learn` yields the training RMSE after each.

    >>> import recexp
    >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
    >>> class ItemMean(recexp.Model):
    ...     def learn(self, train):
    ...         self.means = train.item_means
    ...
    ...     def score(self, pairs):
    ...         return self.means[pairs.item]
    >>> ItemMean().fit(ratings).predict(["u001"], ["i050"]).round(2)
       user  item  prediction  fallback
    0  u001  i050         3.0     False
    """

    Params: ClassVar[type[Any]] = Params
    tasks: ClassVar[tuple[str, ...]] = ("rating", "ranking")
    needs_ratings = True
    takes_repeats = False

    # What a subclass writes. Only `score` is required.

    def score(self, pairs: Pairs) -> np.ndarray:
        """Override this to return an array with one prediction for each pair. recexp clips them afterwards.

        Args:
            pairs: The `Pairs` to predict. Their users and items are all in the training ratings.
        """
        raise NotImplementedError

    def score_cold(self, pairs: Pairs) -> np.ndarray:
        """Override this to predict pairs with an unseen user or item. By default, `self.fallback` predicts them.

        Args:
            pairs: The `Pairs` to predict, in which an unseen id has the position -1.
        """
        return self.fallback.predict(pairs)

    def score_users(self, users: np.ndarray) -> np.ndarray:
        """Return a row of predictions over all items for each of these training users."""

        def score(pairs: Pairs) -> np.ndarray:
            return np.asarray(checked_shape(self.name, self.score(pairs), len(pairs)))

        return PairScorer(score, self.train.n_items).score_rows(users)

    def row_scorer(self, users: np.ndarray) -> Scorer | None:
        """A way to score all items for these training users that is quicker than pair by pair, such as a product."""
        return None

    def fold_in(self, histories: Histories) -> Scorer:
        """For a plug-in that has no way of its own. It is fitted again with the new users, except in an experiment."""
        if has_own_fold_in(self) or self.fitted_for.task.scores_lists or self.context.is_in_a_trial:
            return RowScorer(lambda rows: scores_from_score_users(self, histories.take(rows)), self.train.n_items)
        source = histories.source
        refitted = source.derived(self, lambda: self.refitted(with_more_users(self.train, source), self.context))
        return refitted.scorer_of_users(histories.source_user + np.int32(self.train.n_users))

    def explain_scores(self, pairs: Pairs) -> Explanation:
        """Return the parts that add up to each score, for `predict` with `explain`."""
        return Explanation({"score": self.score(pairs)})

    def median(self, pairs: Pairs, scores: np.ndarray) -> np.ndarray:
        """With noise that is symmetric around the score, the median is the nearest rating in use."""
        return nearest_level(self.train.levels, scores)

    def interval(self, pairs: Pairs, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """Return bounds that should hold this share of the ratings."""
        raise InputError(f"{self.name} gives no intervals. BayesMF does.")

    # Scoring.

    def unclipped(self, pairs: Pairs) -> np.ndarray:
        """The scores of any pairs, cold ones included."""
        known = pairs.is_known
        scores = np.empty(len(pairs))
        if known.any():
            with np.errstate(over="ignore", invalid="ignore"):
                scores[known] = checked_shape(self.name, self.score(pairs.known), len(pairs.known))
        if not known.all():
            cold = pairs.take(~known)
            scores[~known] = checked_shape(self.name, self.score_cold(cold), len(cold))
        if bad := np.count_nonzero(~np.isfinite(scores)):
            if self.is_built_in():
                raise DivergedError("some predictions are not finite")
            raise ModelError(f"`score` of {self.name} gave NaN or infinity for {bad:,} of {len(pairs):,} pairs")
        return scores

    def predict_pairs(self, pairs: Pairs) -> np.ndarray:
        """Return the finished predictions for any pairs of positions."""
        scores = self.unclipped(pairs)
        return self.median(pairs, scores) if self.params.estimate == "median" else self.finished(scores)

    def predict_in_histories(self, histories: Histories, pairs: Pairs) -> np.ndarray:
        """As `predict_pairs`, where `pairs.user` counts the histories."""
        if np.array_equal(histories.is_as_trained, histories.source_user >= 0):
            return self.predict_pairs(Pairs(histories.user[pairs.user], pairs.item))
        return self.finished(self.scorer(histories).score_pairs(pairs))

    def finished(self, scores: np.ndarray) -> np.ndarray:
        """Turn scores into predictions: the nearest rating in use for a median, and otherwise within the scale."""
        if self.params.estimate == "median":
            return nearest_level(self.train.levels, scores)
        return scores.clip(*self.train.scale) if self.clip else scores

    def scorer_of_users(self, users: np.ndarray) -> Scorer:
        """Return what scores items for these training users."""
        return _TrainingUsers(self, users)

    def push_scores_of_empty_histories(self, lists: TopLists) -> None:
        """Unknown users get the items with the highest bias, or in a ranking spec the most popular ones."""
        if self.fitted_for.task.scores_lists:
            super().push_scores_of_empty_histories(lists)
        else:
            lists.push_to_all(self.fallback.mean + self.fallback.item)

    def push_similar(self, lists: TopLists, items: np.ndarray) -> None:
        """One rating hardly moves a prediction, so the list after a single item would be the same for all items."""
        if self.item_vectors() is None:
            reason = "it has no item factors or neighbours" if self.is_built_in() else "it defines no `item_vectors`"
            raise NoSimilarItemsError(self.name, reason)
        super().push_similar(lists, items)

    # What users call.

    def predict(
        self,
        users: Any,
        items: Any,
        times: Any = None,
        *,
        explain: bool = False,
        interval: float | None = None,
        user_features: Any = None,
        item_features: Any = None,
    ) -> pd.DataFrame:
        """Predict ratings, and return a DataFrame with the columns `user, item, prediction, fallback`.

        There is a row for each pair, in the order given. `fallback` is true where the user or the item is unknown.

        Args:
            users: The user id of each pair.
            items: The item id of each pair.
            times: The time of each pair, as dates or epoch seconds. `BayesMF` uses it.
            explain: Whether to add columns with the parts of each score, and with its neighbours.
            interval: A share such as 0.9. It adds the columns `low` and `high`, which should hold that share of the
                ratings between them. Of the built-in models, only `BayesMF` has intervals.
            user_features: A DataFrame or a path with the features of users that the model has no ratings of.
            item_features: The same for items.

        >>> import recexp
        >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
        >>> model = recexp.algorithm("Baseline").fit(ratings)
        >>> model.predict(["u001", "somebody new"], ["i050", "i050"]).round(2)
                   user  item  prediction  fallback
        0          u001  i050        2.96     False
        1  somebody new  i050        3.28      True
        """
        features = {"user": user_features, "item": item_features}
        with one_blas_thread():
            return predict(self.require_fitted(), users, items, times, explain, interval, features)

    def recommend(
        self,
        users: Any = None,
        top: int = 10,
        *,
        ratings: Any = None,
        basket: Any = None,
        baskets: Any = None,
        guests: bool = True,
        only: Any = None,
        exclude: Any = None,
        seen: Seen | None = None,
        min_ratings: int | None = None,
        by: Literal["liked", "rating"] | None = None,
    ) -> pd.DataFrame:
        """Return the best items as `Recommender.recommend` does, with each one's `prediction` beside it.

        Args:
            by: "rating" orders the items by their predictions alone. "liked" also weighs the chance that the user takes
                an item at all, as `Liked` does, so its first call fits `EASE` on the training rows. It is the default,
                unless a ranking spec scored this model's own order.

        >>> import recexp
        >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
        >>> model = recexp.algorithm("Baseline").fit(ratings)
        >>> model.recommend(["u001"], top=2, by="rating").round(2)
           user  rank  item  score  prediction
        0  u001     1  i046   4.07        4.07
        1  u001     2  i112   3.94        3.94
        """
        if by not in ("liked", "rating", None):
            raise InputError(f"`by` is {by!r}. Choose from: liked, rating.")
        task = self.require_fitted().fitted_for.task
        by = by or ("rating" if task.scores_lists else "liked")
        if min_ratings is None:  # an item with few ratings can have a high prediction by luck
            min_ratings = fewest_trusted_ratings(self.train) if by == "rating" and not task.scores_lists else 1
        filters = Filters(only, exclude, seen or task.seen, min_ratings)
        with one_blas_thread():
            list_maker = self if by == "rating" else find_algorithm("Liked").model.around(self)
            frame = recommend(self, list_maker, Audience(users, ratings, basket, baskets, guests), top, filters)
        frame.attrs["by"] = by
        return frame

    # Facts about a model.

    @property
    def fallback(self) -> Biases:
        """The damped biases of `Baseline`, whose `predict(pairs)` stands in where the model knows nothing."""
        return self.train.derived("fallback", lambda: damped_biases(self.train))

    @property
    def span(self) -> float:
        """The width of the rating scale."""
        return self.train.scale[1] - self.train.scale[0]

    @property
    def unit(self) -> float:
        """Rates and penalties are meant for scales such as 1..5 and 0..10. Others are fitted in quarters of theirs."""
        return 1.0 if 3 <= self.span <= 10 or not self.span else self.span / 4

    @property
    def largest_sound_error(self) -> float:
        """A training RMSE above twice the scale's width means that training has diverged."""
        return _DIVERGED_SPANS * max(self.span, self.unit)

    def rating_model(self) -> Self:
        """Return the model itself, since it predicts ratings."""
        return self


class _TrainingUsers(Scorer):
    """Pairs get the model's exact predictions. Whole rows come from its `row_scorer`, if it has one."""

    def __init__(self, model: Model, users: np.ndarray) -> None:
        super().__init__(model.train.n_items)
        self.model, self.users = model, users

    @cached_property
    def _quicker(self) -> Scorer | None:
        return self.model.row_scorer(self.users) if (self.users >= 0).all() else None

    def score_pairs(self, pairs: Pairs) -> np.ndarray:
        return self.model.unclipped(Pairs(self.users[pairs.user], pairs.item))

    def score_rows(self, rows: np.ndarray) -> np.ndarray:
        if self._quicker:
            return self._quicker.score_rows(rows)
        if (self.users[rows] < 0).any():
            return super().score_rows(rows)
        return checked_rows(self.model.name, self.model.score_users(self.users[rows]), len(rows), self.n_items)

    def push(self, lists: TopLists, context: Context) -> None:
        if self._quicker:
            self._quicker.push(lists, context)
        else:
            super().push(lists, context)
