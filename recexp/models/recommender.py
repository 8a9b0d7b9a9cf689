"""The base class of every model: it learns from training rows, and scores all items for a block of histories."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd

from recexp.core.errors import DivergedError, InputError, SettingError
from recexp.core.settings import Settings
from recexp.data.histories import Histories
from recexp.data.pruning import distinct_pairs
from recexp.data.ratings import Ratings, Size
from recexp.data.splits.base import Split
from recexp.data.splits.folds import Seen
from recexp.data.splits.random_rows import Holdout
from recexp.evaluation.ranking import ListRules, Ranked
from recexp.evaluation.rating import RatingTask
from recexp.evaluation.task import Task
from recexp.models.support.context import Context, Needs, alone, one_blas_thread
from recexp.models.support.new_users import scores_from_score_users
from recexp.models.support.scorers import RowScorer, Scorer, checked_rows
from recexp.models.support.similar import NoSimilarItemsError, one_item_each, push_cosines
from recexp.models.support.top_lists import TopLists, popularity_ranks
from recexp.serving.protocols import RatingModel
from recexp.serving.recommend import recommend, recommend_quickly
from recexp.serving.requests import Audience
from recexp.serving.rules import Filters
from recexp.serving.similar import similar

M = TypeVar("M", bound="Recommender")
_PROBED_ITEMS = 8


@dataclass(frozen=True)
class Purpose:
    """What a model is fitted for."""

    task: Task = field(default_factory=RatingTask)  # which ratings are relevant, and which items a list may hold
    split: Split = field(default_factory=Holdout)  # how a model that holds out rows of its own should cut them


class Recommender:
    """A model that makes top-N lists. To write your own, subclass it, and write `learn` and `score_histories`.

    The attributes that `learn` sets are saved with the model, unless their names start with an underscore.

    Args:
        seed: The seed of all the model's random choices. The model finds it in `self.seed`.
        clip: Whether predicted ratings are kept within the scale.
        fitted_for: The task and the split that the model is for. A spec or `recexp.algorithm` sets it.
        params: The values of its parameters.

    Attributes:
        Params: The class whose fields are the model's parameters.
        params: The checked values of those parameters.
        train: The `Ratings` that the model was fitted on.
        curve: The training error after each epoch.
        name: What specs and tables call the model. By default it is the name of the class.
        revision: A number to raise when the same code and parameters give other scores, so that no stored trial is
            reused.

    >>> import recexp
    >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
    >>> class TwoSteps(recexp.Recommender):
    ...     def learn(self, train):
    ...         self.matrix = recexp.Histories.of_users(train, range(train.n_users)).matrix()
    ...
    ...     def score_histories(self, histories):
    ...         return (histories.matrix() @ self.matrix.T @ self.matrix).toarray()
    >>> TwoSteps().fit(ratings).recommend(["u001"], top=2)
       user  rank  item  score
    0  u001     1  i137  338.0
    1  u001     2  i133  222.0
    """

    Params: ClassVar[type[Any]] = Settings
    name: ClassVar[str] = ""  # in specs and tables; by default the name of the class
    revision: ClassVar[int] = 1  # raise it when the same parameters give other scores, so that no stale trial is reused
    tasks: ClassVar[tuple[str, ...]] = ("ranking",)
    needs_ratings: ClassVar[bool] = False  # it cannot learn from plain interactions
    takes_repeats: ClassVar[bool] = True  # if not, it is given each pair once even with `duplicates: keep`
    is_tunable: ClassVar[bool] = True  # a fair comparison would sweep its parameters
    epochs_parameter: ClassVar[str | None] = None  # the parameter that limits how often `learn` yields
    size_parameters: ClassVar[
        tuple[str, ...]
    ] = ()  # those that make a fit larger; a rehearsal on tiny data sets each to 2

    params: Any
    train: Ratings  # these two are set by `fit`
    context: Context

    def __init__(self, *, seed: int = 0, clip: bool = True, fitted_for: Purpose | None = None, **params: Any) -> None:
        self.params = self.Params.check(params)
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise SettingError(f"'seed' is {seed!r}. Expected: a whole number from 0.", "seed")
        self.seed, self.clip = int(seed), bool(clip)
        self.fitted_for = fitted_for or Purpose()
        self.curve: list[float] = []  # the training error after each epoch

    def __init_subclass__(cls) -> None:
        cls.name = cls.__dict__.get("name", cls.__name__)

    def __repr__(self) -> str:
        return f"{self.name}({self.params.__repr_str__(', ')})"

    # What a subclass writes.

    def learn(self, train: Ratings) -> Iterator[float] | None:
        """Override this to fit the model.

        To let validation pick the number of epochs, yield the training error after each one.

        Args:
            train: The training rows, whose arrays are read-only.
        """
        raise NotImplementedError

    def score_histories(self, histories: Histories) -> np.ndarray:
        """Override this to return a row for each history, with a score for every item. A higher score is better.

        A history's own items need no special care, because they are left out of its list afterwards.

        Args:
            histories: A block of `Histories`. Training users, new users and baskets all arrive this way.
        """
        return scores_from_score_users(self, histories)

    def score_users(self, users: np.ndarray) -> np.ndarray:
        """Override this in place of `score_histories` if the model can score only its training users.

        A known user then keeps the scores that training gave them. Anyone else gets a weighted mean of the scores of
        the ten training users with the most similar items, unless the model overrides `learn_new_user`.

        Args:
            users: Positions among the training users. Return a row of scores over all items for each.
        """
        raise NotImplementedError(f"{self.name} must define `score_histories` or `score_users`")

    def learn_new_user(self, new_user: Ratings) -> None:
        """Override this, beside `score_users` or `score`, to extend what was learned to one more user.

        Args:
            new_user: The new user's rows. They are already in `self.train`, whose last user this is.
        """
        self.fit(self.train, self.context, len(self.curve) or None)

    def item_vectors(self) -> np.ndarray | None:
        """Override this to return a row of factors for each item. `similar` then ranks items by their cosine."""
        return None

    # What it may write to be quicker, or to be checked before a run.

    def push_scores(self, lists: TopLists) -> None:
        """Push each history's scores into its list. Override this to find the top items without scoring all."""
        self._dense_scorer(lists.histories).push(lists, self.context)

    def score_candidates(self, histories: Histories, items: np.ndarray) -> np.ndarray:
        """Return the scores of a few items only. `items` has a row for each history."""
        return self._dense_scorer(histories).score_candidates(items)

    def push_candidates(self, lists: TopLists, items: np.ndarray) -> None:
        """Fill the lists from a few items only. `items` has a row for each list, in which -1 stands for no item."""
        lists.replace_with(Ranked(items, self.score_candidates(lists.histories, items.clip(min=0))))

    def top_items_of_basket(self, basket: list[int], top: int, may_repeat: bool) -> Ranked | None:
        """A quicker way, if the model has one, to the list that `top_items` gives one new user, as flat arrays."""
        return None

    def push_similar(self, lists: TopLists, items: np.ndarray) -> None:
        """Push into each list the items that are like its own one of `items`, which is also its whole history.

        A model without item vectors gives what it would recommend after that item alone.
        """
        if (vectors := self.item_vectors()) is not None:
            push_cosines(lists, items, vectors, self.context)
            return
        probed = popularity_ranks(self.train)[0][:_PROBED_ITEMS]
        scores = self._dense_scorer(one_item_each(self.train, probed)).score_rows(np.arange(len(probed)))
        if np.allclose(scores, scores[0], rtol=1e-6, atol=0):
            raise NoSimilarItemsError(self.name, "it gives the same list whatever items a user has")
        self.push_scores(lists)

    def push_scores_of_empty_histories(self, lists: TopLists) -> None:
        """Fill the lists of users of whom nothing is known. They get the most popular items."""
        lists.push_by_popularity(self.train.item_counts)

    def needs(self) -> Needs:
        """What the trials of a sweep can compute once: each key for `context.shared`, with the size that it needs."""
        return {}

    def uses_features(self, train: Ratings) -> bool:
        """Whether the features and links of such data can change its scores."""
        return not self.is_built_in()

    def inert_parameters(self) -> dict[str, str]:
        """The parameters that have no effect at these settings, each with advice on what would."""
        return {}

    def automatic_values(self) -> dict[str, float]:
        """After a fit: the value that each parameter took which was left to the model, for a methods table."""
        return {}

    def check_size(self, size: Size) -> None:
        """Raise `SettingError` if the parameters are impossible for training rows of this size."""

    def check_training_rows(self, train: Callable[[], Ratings]) -> None:
        """Like `check_size`, for a limit that depends on the rows. `train()` builds those of a spec's largest fold."""

    # Fitting.

    def fit(
        self,
        train: Ratings,
        context: Context | None = None,
        epochs: int | None = None,
        after_epoch: Callable[[], bool | None] | None = None,
    ) -> Self:
        """Learn from all the given rows, and return the model itself. Raise `DivergedError` if training blows up.

        Args:
            train: The `Ratings` to learn from, as `recexp.load_ratings` returns them.
            context: The threads and the shared work of an experiment. Leave it out in your own code.
            epochs: The most epochs to run. Left out, the model runs all that its parameters allow.
            after_epoch: A function that is called after each epoch. Training stops when it returns true.

        >>> import recexp
        >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
        >>> len(recexp.algorithm("BiasedMF", K=4).fit(ratings, epochs=3).curve)
        3
        """
        if context is None:
            with one_blas_thread():
                return self.fit(train, alone(), epochs, after_epoch)
        if not isinstance(train, Ratings):
            raise InputError("`fit` takes Ratings. Make them with recexp.load_ratings(frame_or_path).")
        if self.needs_ratings and not train.has_ratings:
            raise InputError(f"{self.name} needs ratings, and these are plain interactions. Use a ranking model.")
        if epochs is not None and epochs < 1:
            raise InputError("`epochs` must be at least 1.")
        self.train = train if self.takes_repeats else distinct_pairs(train)
        self.context, self.curve = context, []
        try:
            self.check_size(self.train.size)
            self._learn_by_epochs(epochs, after_epoch)
        except BaseException:
            del self.train  # so that a model that is half fitted is not served
            raise
        return self

    def _learn_by_epochs(self, epochs: int | None, after_epoch: Callable[[], bool | None] | None) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            for error in self.learn(self.train) or ():
                self.context.check()
                if not error <= self.largest_sound_error:
                    raise DivergedError(f"training error {error:.3g} in epoch {len(self.curve) + 1}")
                self.curve.append(float(error))
                if (after_epoch and after_epoch()) or len(self.curve) == epochs:
                    break

    def refitted(self, train: Ratings, context: Context | None = None) -> Self:
        """Return a new model with these settings and as many epochs, fitted on other ratings.

        Args:
            train: The `Ratings` to learn from. They replace the old ones, so include those if they still count.
            context: As in `fit`.

        >>> import recexp
        >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
        >>> model = recexp.algorithm("Baseline").fit(ratings)
        >>> model.refitted(recexp.load_ratings("synthetic", ratings=3000)).train
        Ratings(3,000 ratings, 173 users, 173 items)
        """
        return self.unfitted().fit(train, context, len(self.curve) or None)

    def unfitted(self) -> Self:
        """Return a new model with the same settings, which has learned nothing."""
        return type(self)(seed=self.seed, clip=self.clip, fitted_for=self.fitted_for, **self.params.model_dump())

    def restore(self, train: Ratings, state: Mapping[str, Any], curve: list[float], context: Context) -> Self:
        """Become fitted without learning, by taking on the attributes that `learn` would have set."""
        vars(self).update(state)
        self.train, self.context, self.curve = train, context, curve
        return self

    def fit_member(self, kind: type[M], train: Ratings, **params: Any) -> M:
        """Fit another model for this one's use. It has no part in what the trials of a sweep share."""
        context = self.context.apart()
        if train is not self.train:  # such a member serves only during the fit, and meets no unseen id
            context.expects_cold_pairs = False
        return kind(seed=self.seed, fitted_for=self.fitted_for, **params).fit(train, context)

    # Scoring.

    def top_items(self, histories: Histories, top: int, rules: ListRules | None = None) -> Ranked:
        """Return each history's best items as positions, with their scores. Every list is made here."""
        rules = rules or ListRules(self.fitted_for.task.seen)
        if histories.source.keeps_repeats and not self.takes_repeats:  # as in `fit`, and so as in a saved model
            histories = replace(histories, source=distinct_pairs(histories.source))
        lists = TopLists.empty(self.train, histories, min(top, self.train.n_items), rules)
        is_empty = histories.is_empty
        if rules.only is not None:
            for block, items in lists.candidate_blocks(rules.only):
                self._push_only(block, items)
        elif is_empty.any():
            with lists.only(~is_empty) as part:
                if len(part):
                    self.push_scores(replace(part, is_shared=histories.is_shared))
            with lists.only(is_empty) as part:
                self.push_scores_of_empty_histories(part)
        elif len(lists):
            self.push_scores(lists)
        return lists.ranked()

    def _push_only(self, lists: TopLists, items: np.ndarray) -> None:
        is_empty = lists.histories.is_empty
        if not is_empty.all():
            with lists.only(~is_empty) as part:
                self.push_candidates(part, items[~is_empty])
        if is_empty.any():
            [every_item], [scores] = self.top_items(Histories.of_users(self.train, np.array([-1])), self.train.n_items)
            with lists.only(is_empty) as part:
                part.replace_with(Ranked(items[is_empty], scores[np.argsort(every_item)][items[is_empty]]))

    def similar_items(self, items: np.ndarray, top: int, is_allowed: np.ndarray | None = None) -> Ranked:
        """Return the most similar other items of each of these items, as positions, with their scores."""
        rules = ListRules("exclude", is_allowed)
        lists = TopLists.empty(self.train, one_item_each(self.train, items), min(top, self.train.n_items), rules)
        if len(lists):
            self.push_similar(lists, items)
        return lists.ranked()

    # What users call.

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
    ) -> pd.DataFrame:
        """Return the best items for users or baskets, as a DataFrame with the columns `user, rank, item, score`.

        With new histories, the column `fallback` marks those without a known item, which get the popular list. The
        result's `attrs` count the `unknown_users` and `unknown_items`, and hold any `notes`. The model never changes.

        Args:
            users: The ids of the users. Left out, every training user gets a list.
            top: The number of items in each list.
            ratings: New rows: one user's `{item: rating}`, or any users' rows as a DataFrame, a `Path` or `Ratings`. A
                known user's rows join their history.
            basket: One anonymous history, as a list of item ids with the oldest first.
            baskets: Several such histories, as a list or a dict. This is much quicker than a call for each.
            guests: Whether a log's guests get lists too. Their ids start with `session:`.
            only: The items that may be listed: ids, `{user: ids}`, or a DataFrame or file with an item column and
                perhaps a user column.
            exclude: The items that may not be listed, in the same forms.
            seen: "allow" lets a list repeat the user's own items, and "exclude" does not. Left out, it is as in the
                model's spec.
            min_ratings: The fewest training rows that a listed item must have.

        >>> import recexp
        >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
        >>> model = recexp.algorithm("ItemKNN").fit(ratings)
        >>> model.recommend(basket=["i050", "i100"], exclude=["i001"], top=2).round(2)
               user  rank  item  score  fallback
        0  new user     1  i140   0.22     False
        1  new user     2  i141   0.22     False
        """
        filters = Filters(only, exclude, seen or self.fitted_for.task.seen, min_ratings or 1)
        audience = Audience(users, ratings, basket, baskets, guests)
        if (frame := recommend_quickly(self.require_fitted(), audience, top, filters)) is not None:
            return frame
        with one_blas_thread():
            return recommend(self, self, audience, top, filters)

    def similar(
        self, items: Any = None, top: int = 10, *, only: Any = None, exclude: Any = None, min_ratings: int | None = None
    ) -> pd.DataFrame:
        """Return each item's most similar items, as a DataFrame with the columns `item, rank, similar, score`.

        A model that relates no items to each other, such as `Popular`, raises `InputError`.

        Args:
            items: The ids of the items. Left out, every item gets a list.
            top: The number of similar items in each list.
            only: The items that may be listed: ids, or a DataFrame or file with an item column.
            exclude: The items that may not be listed, in the same forms.
            min_ratings: The fewest training rows that a listed item must have.

        >>> import recexp
        >>> ratings = recexp.load_ratings("synthetic", ratings=2000)
        >>> model = recexp.algorithm("ItemKNN").fit(ratings)
        >>> model.similar(["i050"], top=2).round(2)
           item  rank similar  score
        0  i050     1    i141   0.07
        1  i050     2    i133   0.06
        """
        with one_blas_thread():
            return similar(self.require_fitted(), items, top, Filters(only, exclude, min_ratings=min_ratings or 1))

    def _dense_scorer(self, histories: Histories) -> Scorer:
        def score_rows(rows: np.ndarray) -> np.ndarray:
            return checked_rows(self.name, self.score_histories(histories.take(rows)), len(rows), self.train.n_items)

        return RowScorer(score_rows, self.train.n_items)

    # Facts about a model.

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether the model comes with recexp, and is not a plug-in."""
        return cls.__module__.startswith("recexp.models.")

    def require_fitted(self) -> Self:
        """Return the model itself, or raise `InputError` if it is not fitted."""
        if not hasattr(self, "train"):
            raise InputError(f"this {self.name} is not fitted. Call `fit` first.")
        return self

    @property
    def least_relevant(self) -> float:
        """The least rating that counts as liking an item."""
        levels = self.train.levels
        return self.fitted_for.task.least_relevant(self.train.scale) if len(levels) > 1 else float(levels[0])

    @property
    def largest_sound_error(self) -> float:
        """A training error above this means that training has diverged."""
        return float(np.finfo(np.float32).max)

    def rating_model(self) -> RatingModel | None:
        """The model, if there is one, that predicts a rating to show beside each listed item."""
        return None
