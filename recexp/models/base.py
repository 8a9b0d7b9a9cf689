"""What every model is, and everything that they have in common: epochs, fallback, clipping, the median."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from recexp.core.errors import DivergedError, InputError, ModelError, SettingError
from recexp.core.layout import Layout
from recexp.core.settings import Settings
from recexp.data.ratings import Pairs, Ratings
from recexp.models.biases import Biases, damped_biases
from recexp.models.context import Context, Needs, alone, one_blas_thread

if TYPE_CHECKING:
    import pandas as pd

MAX_FACTORS = 2048
MAX_EPOCHS = 100_000
_DIVERGED_SPANS = 2


class Params(Settings):
    """A model's parameters. Subclass it with a typed field, and a default, for each."""

    estimate: Literal["mean", "median"] = Field("mean", description="median: the best guess under MAE")


class Size(NamedTuple):
    users: int
    items: int
    ratings: int
    levels: int = 0  # distinct rating values


@dataclass
class Explanation:
    """Parts that add up to the unclipped score, other figures, and each pair's neighbours with their shares."""

    parts: dict[str, np.ndarray]
    figures: dict[str, np.ndarray] = field(default_factory=dict)
    neighbours: list[list[tuple[str, float]]] | None = None


def nearest_level(levels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, scores, side="right")]


class Model:
    """Subclasses write `learn` and `score`. Attributes that `learn` sets are saved, unless they start with _."""

    Params: ClassVar[type[Any]] = Params
    name: ClassVar[str] = ""
    # Raise it when the same parameters would give other predictions: stored trials are then not reused.
    revision: ClassVar[int] = 1
    is_tunable: ClassVar[bool] = True  # whether a fair comparison would sweep its parameters
    UNSAVED: ClassVar[frozenset[str]] = frozenset({"params", "seed", "clip", "train", "context", "curve", "fallback"})

    params: Any
    train: Ratings
    context: Context

    def __init__(self, *, seed: int = 0, clip: bool = True, **params: Any) -> None:
        self.params = self.Params.check(params)
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise SettingError(f"'seed' is {seed!r}. Expected: a whole number from 0.", "seed")
        self.seed, self.clip = int(seed), bool(clip)
        self.curve: list[float] = []

    def __init_subclass__(cls) -> None:
        cls.name = cls.__dict__.get("name", cls.__name__)

    def __repr__(self) -> str:
        return f"{self.name}({self.params.__repr_str__(', ')})"

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("recexp.models.")

    # What subclasses provide.

    def learn(self, train: Ratings) -> Iterator[float] | None:
        """Fit. To have epochs picked on validation, yield the training RMSE after each one."""
        raise NotImplementedError

    def score(self, pairs: Pairs) -> np.ndarray:
        """Unclipped scores for pairs whose user and item are both in the training ratings."""
        raise NotImplementedError

    def needs(self) -> Needs:
        """The shared parts that this model asks its context for, each with a depth."""
        return {}

    def layout(self) -> Layout:
        """The attributes that `learn` sets, and what a file must hold for each before a kernel may see it."""
        return {}

    def inert_parameters(self) -> dict[str, str]:
        """Those that sweeping cannot help at these settings, each with what would."""
        return {}

    def check_size(self, size: Size) -> None:
        """Raise `SettingError` if the parameters are impossible for training ratings of this size."""

    def memory_bytes(self, size: Size) -> int:
        """A rough peak for a fit, beyond the ratings themselves."""
        return 40 * size.ratings + 12 * (getattr(self.params, "K", 0) + 16) * (size.users + size.items)

    def score_users(self, users: np.ndarray) -> np.ndarray:
        """A row of scores over all items for each user of a block."""
        items = np.arange(self.train.n_items, dtype=np.int32)
        return self.score(Pairs(users.repeat(len(items)), np.tile(items, len(users)))).reshape(len(users), -1)

    def explain_scores(self, pairs: Pairs) -> Explanation:
        return Explanation({"score": self.score(pairs)})

    def median(self, pairs: Pairs, scores: np.ndarray) -> np.ndarray:
        """With noise that is symmetric around the score, the median is the nearest rating in use."""
        return nearest_level(self.train.levels, scores)

    def interval(self, pairs: Pairs, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """Bounds that should hold this share of the ratings."""
        raise InputError(f"{self.name} gives no intervals. BayesMF does.")

    def learn_new_user(self, newcomer: Ratings) -> None:
        """Extend the state to the last user of `train`, whose rows `newcomer` holds. By default: fit again."""
        self.fit(self.train, self.context)

    # What they get.

    def fit(
        self,
        train: Ratings,
        context: Context | None = None,
        epochs: int | None = None,
        after_epoch: Callable[[], None] | None = None,
    ) -> Self:
        """Learn from `train`, for at most `epochs` epochs. Raises `DivergedError` if training blows up."""
        if context is None:
            with one_blas_thread():
                return self.fit(train, alone(), epochs, after_epoch)
        if not isinstance(train, Ratings):
            raise InputError("`fit` takes Ratings. Make them with recexp.load_ratings(frame_or_path).")
        self.check_size(Size(train.n_users, train.n_items, len(train), len(train.levels)))
        self.train, self.context, self.curve = train, context, []
        self.__dict__.pop("fallback", None)
        with np.errstate(over="ignore", invalid="ignore"):
            for error in self.learn(train) or ():
                context.check()
                if not error <= _DIVERGED_SPANS * max(self.span, self.unit):
                    raise DivergedError(f"training RMSE {error:.3g} in epoch {len(self.curve) + 1}")
                self.curve.append(float(error))
                if after_epoch:
                    after_epoch()
                if len(self.curve) == epochs:
                    break
        return self

    @cached_property
    def fallback(self) -> Biases:
        return damped_biases(self.train)

    @property
    def span(self) -> float:
        return self.train.scale[1] - self.train.scale[0]

    @property
    def unit(self) -> float:
        """Rates and penalties are meant for scales such as 1..5 and 0..10; others are fitted in quarters."""
        return 1.0 if 3 <= self.span <= 10 or not self.span else self.span / 4

    def unclipped(self, pairs: Pairs) -> np.ndarray:
        known = pairs.is_known
        scores = np.empty(len(pairs))
        if known.any():
            with np.errstate(over="ignore", invalid="ignore"):
                scores[known] = self._checked_shape(self.score(pairs.known), len(pairs.known))
        if not known.all():
            scores[~known] = self.fallback.predict(pairs.take(~known))
        if bad := np.count_nonzero(~np.isfinite(scores)):
            if self.is_built_in():
                raise DivergedError("some predictions are not finite")
            raise ModelError(f"`score` of {self.name} gave NaN or infinity for {bad:,} of {len(pairs):,} pairs")
        return scores

    def _checked_shape(self, scores: Any, *shape: int) -> np.ndarray:
        if np.shape(scores) != shape:
            raise ModelError(f"{self.name} gave scores of shape {np.shape(scores)}, where {shape} was expected")
        return scores

    def predict_pairs(self, pairs: Pairs) -> np.ndarray:
        scores = self.unclipped(pairs)
        if self.params.estimate == "median":
            return self.median(pairs, scores)
        return scores.clip(*self.train.scale) if self.clip else scores

    def with_new_user(self, user_id: str, items: np.ndarray, values: np.ndarray) -> Self:
        """A copy that also knows one more user, who rated these item positions."""
        old = self.train
        user = np.zeros(len(items), np.int32)
        newcomer = Ratings(user, items, values, None, np.array([user_id], object), old.item_ids, old.scale)
        extended = copy.copy(self)
        extended.__dict__.pop("fallback", None)
        extended.train = replace(
            old,
            user=np.r_[old.user, user + old.n_users],
            item=np.r_[old.item, items],
            value=np.r_[old.value, values],
            time=None if old.time is None else np.r_[old.time, np.full(len(items), old.time.max())],
            user_ids=np.r_[old.user_ids, newcomer.user_ids],
            declared_scale=old.scale,
        )
        extended.learn_new_user(newcomer)
        return extended

    def predict(
        self,
        users: Iterable[Any],
        items: Iterable[Any],
        times: Iterable[Any] | None = None,
        *,
        explain: bool = False,
        interval: float | None = None,
    ) -> "pd.DataFrame":
        """A row per pair of ids, in order: `user, item, prediction, fallback`, and `low, high` with `interval`."""
        from recexp.models.serving import predict_ids

        return predict_ids(self.require_fitted(), users, items, times, explain, interval)

    def recommend(
        self,
        users: Iterable[Any] | None = None,
        top: int = 10,
        *,
        ratings: "dict[Any, float] | None" = None,
        min_ratings: int | None = None,
    ) -> "pd.DataFrame":
        """`user, rank, item, score` for these users (default: all), or for a new user's `{item: rating}`."""
        from recexp.models.serving import recommend

        return recommend(self.require_fitted(), users, top, ratings, min_ratings)

    def require_fitted(self) -> Self:
        if not hasattr(self, "train"):
            raise InputError(f"this {self.name} is not fitted. Call `fit` first.")
        return self
