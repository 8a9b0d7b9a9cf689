"""What every model is: something that learns from ratings, and scores all items for a user."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from recexp.core.errors import DivergedError, InputError, ModelError, SettingError
from recexp.core.layout import Layout
from recexp.core.settings import Settings
from recexp.data.ratings import Ratings
from recexp.models.context import Context, Needs, alone, one_blas_thread

MAX_FACTORS = 2048
MAX_EPOCHS = 100_000


class Size(NamedTuple):
    users: int
    items: int
    ratings: int
    levels: int = 0  # distinct rating values


class Recommender:
    """Subclasses write `learn` and `score_users`. Attributes that `learn` sets are saved, unless they start with _."""

    Params: ClassVar[type[Any]] = Settings
    name: ClassVar[str] = ""
    # Raise it when the same parameters would give other scores: stored trials are then not reused.
    revision: ClassVar[int] = 1
    is_tunable: ClassVar[bool] = True  # whether a fair comparison would sweep its parameters
    needs_ratings: ClassVar[bool] = False
    has_members: ClassVar[bool] = False  # it combines other entries of a spec, whose labels are in `of`
    epochs_parameter: ClassVar[str | None] = None  # the limit on how often `learn` yields
    size_parameters: ClassVar[tuple[str, ...]] = ()  # those that make a fit larger, and may be as low as 2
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
        """Fit. To have epochs picked on validation, yield the training error after each one."""
        raise NotImplementedError

    def score_users(self, users: np.ndarray) -> np.ndarray:
        """A row of scores over all items for each user of a block."""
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
        return 40 * size.ratings + 200 * (size.users + size.items)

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
        if self.needs_ratings and not train.has_ratings:
            raise InputError(f"{self.name} needs ratings, and these are plain interactions. Use a ranking model.")
        self.check_size(Size(train.n_users, train.n_items, len(train), len(train.levels)))
        self.train, self.context, self.curve = train, context, []
        self.__dict__.pop("fallback", None)
        with np.errstate(over="ignore", invalid="ignore"):
            for error in self.learn(train) or ():
                context.check()
                if not error <= self.largest_sound_error:
                    raise DivergedError(f"training error {error:.3g} in epoch {len(self.curve) + 1}")
                self.curve.append(float(error))
                if after_epoch:
                    after_epoch()
                if len(self.curve) == epochs:
                    break
        return self

    @property
    def largest_sound_error(self) -> float:
        return float(np.finfo(np.float32).max)

    def _checked_shape(self, scores: Any, *shape: int) -> np.ndarray:
        if np.shape(scores) != shape:
            raise ModelError(f"{self.name} gave scores of shape {np.shape(scores)}, where {shape} was expected")
        return scores

    def with_new_user(self, user_id: str, items: np.ndarray, values: np.ndarray) -> Self:
        """A copy that also knows one more user, who rated these item positions."""
        old = self.train
        user = np.zeros(len(items), np.int32)
        newcomer = Ratings(user, items, values, None, np.array([user_id], object), old.item_ids, old.scale)

        def with_the_latest(times: np.ndarray | None) -> np.ndarray | None:
            return None if times is None else np.r_[times, np.full(len(items), times.max())]

        extended = copy.copy(self)
        extended.__dict__.pop("fallback", None)
        extended.train = replace(
            old,
            user=np.r_[old.user, user + old.n_users],
            item=np.r_[old.item, items],
            value=np.r_[old.value, values],
            time=with_the_latest(old.time),
            sequence=with_the_latest(old.sequence),
            user_ids=np.r_[old.user_ids, newcomer.user_ids],
            declared_scale=old.scale,
        )
        extended.learn_new_user(newcomer)
        return extended

    def require_fitted(self) -> Self:
        if not hasattr(self, "train"):
            raise InputError(f"this {self.name} is not fitted. Call `fit` first.")
        return self
