"""Running one trial: validate, refit, predict. The same object does it in a thread and on a cluster worker."""

import threading
import time
import traceback
from collections.abc import Hashable, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recexp.core.errors import DivergedError
from recexp.data.dataset import Dataset
from recexp.data.ratings import Pairs, Ratings
from recexp.data.splits import SplitSpec, make_fold
from recexp.experiment.plan import FoldPlan, Trial
from recexp.experiment.record import Outcome, Record, errors_of
from recexp.models.base import Model
from recexp.models.context import Context, Cores, Demand, SharedParts, one_blas_thread
from recexp.models.registry import is_built_in

_REHEARSAL_RATINGS = 400
_ANY_NUMBER = 1024  # of trials at once: a cluster worker decides that itself
_IMPROVING = 2e-4  # the share of the validation error that the last tenth of the epochs must still remove


@dataclass
class Stage:
    """Training rows, the pairs to predict, and their ratings, which no model is given."""

    train: Ratings
    asked: Pairs
    answers: np.ndarray
    parts: SharedParts = field(default_factory=SharedParts)

    def train_for(self, model: Model) -> Ratings:
        # Built-in kernels would be compiled a second time for read-only arrays.
        return self.train if is_built_in(type(model)) else self.train.read_only()


def make_stage(ratings: Ratings, train: np.ndarray, held_out: np.ndarray) -> Stage:
    stage = Stage(*ratings.divide(train, held_out), ratings.value[held_out])
    _ = stage.asked.known  # made now, so that every thread sees the same object
    return stage


class TrialRunner:
    def __init__(self, data: Dataset, split: SplitSpec, select_by: str, cores: int) -> None:
        self.data, self.split, self.select_by = data, split, select_by
        self.cores = Cores(cores)
        self._lock = threading.Lock()
        self.admit(cores)
        self._rehearsed: set[Hashable] = set()
        self._open_fold: tuple[FoldPlan, list[Stage]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_a_worker, (self.data, self.split, self.select_by)

    def admit(self, at_once: int) -> None:
        self._door = threading.Semaphore(at_once)

    def run(self, trial: Trial, demand: Mapping[Hashable, Demand], may_borrow: bool) -> Outcome:
        outcome = Outcome(trial.id, Record())
        try:
            self.rehearse(trial)
            with self._door, self.cores.holding_one(), ExitStack() as stack:
                self.cores.check()
                *inner, outer = stages = self._stages(trial.fold)
                for stage in stages:
                    stack.enter_context(stage.parts.serving(demand))
                contexts = [Context(self.cores, stage.parts, stage.asked, may_borrow) for stage in stages]
                epochs = self._validate(trial.model(), inner[0], contexts[0], outcome) if inner else None
                self._test(trial.model(), outer, contexts[-1], epochs, outcome)
        except CancelledError:
            return Outcome(trial.id, Record("failed", "interrupted"))
        except DivergedError as error:
            return Outcome(trial.id, Record("diverged", str(error)))
        except Exception as error:  # one trial's failure must not end the others
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{frame.filename.replace(chr(92), '/').rsplit('/', 1)[-1]}, line {frame.lineno}"
            return Outcome(trial.id, Record("failed", f"{type(error).__name__}: {error} ({where})"))
        return outcome

    def _stages(self, plan: FoldPlan) -> list[Stage]:
        """The validation stage, if any, and the test stage. Trials come fold by fold, so one fold is kept."""
        with self._lock:
            if self._open_fold is None or self._open_fold[0] != plan:
                self._open_fold = None
                fold = make_fold(self.data, self.split, plan.number, plan.train_fraction)
                rows = [(fold.fit, fold.validation), (fold.train, fold.test)]
                self._open_fold = (plan, [make_stage(self.data.ratings, *each) for each in rows if len(each[1])])
            return self._open_fold[1]

    def rehearse(self, trial: Trial) -> None:
        """Fit a few ratings first, so that compiling and loading kernels is in no trial's time."""
        kind = trial.algorithm.model
        variant = (kind, *(value for value in trial.params.values() if isinstance(value, str)))
        if variant in self._rehearsed or not is_built_in(kind):
            return
        ratings = self.data.ratings
        rows = np.arange(min(len(ratings), _REHEARSAL_RATINGS))
        small: dict[str, Any] = {key: 2 for key in ("K", "epochs", "sweeps") if key in trial.params}
        train, pairs = ratings.divide(rows[1:], rows[:9])
        with suppress(Exception):  # whatever is wrong, the trial itself will report it
            model = kind(**(trial.params | small)).fit(train, Context(Cores(1, held=1), asked=pairs))
            model.predict_pairs(pairs)
            _ = model.fallback
        self._rehearsed.add(variant)

    def _validate(self, model: Model, stage: Stage, context: Context, outcome: Outcome) -> int | None:
        """Score the validation rows after each epoch. Returns the best number of epochs."""
        curve = outcome.record.validation_curve

        def look() -> None:
            predictions = model.predict_pairs(stage.asked).astype(np.float32)
            error = errors_of(predictions, stage.answers)[self.select_by]
            if error < min(curve, default=np.inf):
                outcome.predictions["validation"] = predictions
            curve.append(error)

        model.fit(stage.train_for(model), context, after_epoch=look)
        if not model.curve:
            look()
            curve.clear()
        outcome.record.score_validation(outcome.predictions["validation"], stage.answers)
        if not curve:
            return None
        earlier = min(curve[: -max(len(curve) // 10, 1)], default=np.inf)
        at_limit = len(curve) == getattr(model.params, "epochs", None)
        outcome.record.still_improving = at_limit and curve[-1] < earlier * (1 - _IMPROVING)
        return int(np.argmin(curve)) + 1

    def _test(self, model: Model, stage: Stage, context: Context, epochs: int | None, outcome: Outcome) -> None:
        def own_clock() -> float:
            return time.perf_counter() - context.seconds_on_shared

        record, began = outcome.record, own_clock()
        model.fit(stage.train_for(model), context, epochs)
        fitted = own_clock()
        predictions = outcome.predictions["test"] = model.predict_pairs(stage.asked).astype(np.float32)
        record.fit_seconds, record.predict_seconds = fitted - began, own_clock() - fitted
        record.shared_seconds = context.shared_seconds
        record.training_curve, record.epochs = model.curve, len(model.curve) or None
        record.fallback_share = 1 - float(stage.asked.is_known.mean())
        record.score_test(predictions, stage.answers)


def _on_a_worker(data: Dataset, split: SplitSpec, select_by: str) -> TrialRunner:
    one_blas_thread()  # from now on, so that a worker's sums are those of a local run
    return TrialRunner(data, split, select_by, _ANY_NUMBER)
