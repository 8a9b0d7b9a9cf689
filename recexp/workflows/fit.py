"""Train what validation prefers on all the data."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

import numpy as np

from recexp.core import machine
from recexp.core.errors import InputError
from recexp.data.ratings import Ratings
from recexp.experiment.plan import Trial
from recexp.experiment.runner import Observer, Runner
from recexp.experiment.spec.load import Spec
from recexp.models.base import Model
from recexp.models.blend import Blend
from recexp.models.context import Context, alone, one_blas_thread
from recexp.workflows.run import Options, jobs_to_use, plan_for, run_spec


@dataclass(frozen=True)
class Winner:
    model: Model
    label: str
    validation_error: float | None


def fit_winner(spec: Spec, label: str | None, out: Path | None, jobs: int | None, observer: Observer) -> Winner:
    part = spec.only(label) if label else spec
    wanted = {part.entries[-1].label} if label else {entry.label for entry in spec.entries}
    configurations = sum(entry.budget for entry in part.entries)
    if configurations > 1 and not spec.split.validation:
        raise InputError(
            f"{spec.origin.document.source}: with `validation: 0` nothing may choose among its {configurations} "
            "configurations. Set `split.validation`, or narrow them to one with --algorithm and --set."
        )
    context, first = alone(jobs_to_use(jobs)), part.entries[0]
    has_epochs = "epochs" in first.algorithm.model.Params.model_fields
    if configurations == 1 and not first.ranges and not (has_epochs and spec.split.validation):
        plan = plan_for(part, observer)
        plan.trials_that_fit(machine.free_bytes())
        with one_blas_thread():
            return Winner(plan.grid_trials[0].model().fit(plan.data.whole, context), first.label, None)
    options = Options(jobs, is_partial=len(part.entries) < len(spec.entries))
    runner = run_spec(part, out, options, observer).runner
    trials = _preferred(runner, [trial for trial in runner.trials if trial.label in wanted])
    with one_blas_thread():
        model = _train(runner, trials, runner.plan.data.whole, context)
    return Winner(model, trials[0].label, mean(runner.records[t.id].validation_error(spec.select_by) for t in trials))


def _preferred(runner: Runner, candidates: list[Trial]) -> list[Trial]:
    """The trials of the configuration with the least validation error over all folds and seeds."""
    spec = runner.plan.spec
    trials = [t for t in candidates if t.fold.train_fraction == max(spec.fractions)]
    error = {trial.id: runner.records[trial.id].validation_error(spec.select_by) for trial in trials}
    in_fold, runs = defaultdict(list), defaultdict(list)
    for trial in trials:
        in_fold[trial.fold].append(error[trial.id])
        runs[trial.label, json.dumps(trial.params)].append(trial)
    # A search tries other configurations in each fold, so errors count from each fold's best.
    best = {fold: min(errors) for fold, errors in in_fold.items()}
    usable = {key: own for key, own in runs.items() if all(np.isfinite(error[trial.id]) for trial in own)}
    if not usable:
        raise InputError("every configuration diverged or failed, so there is nothing to fit. Change the spec.")
    return usable[min(usable, key=lambda key: (mean(error[t.id] - best[t.fold] for t in usable[key]), key))]


def _train(runner: Runner, trials: list[Trial], ratings: Ratings, context: Context) -> Model:
    model, records = trials[0].model(), [runner.records[trial.id] for trial in trials]
    if not isinstance(model, Blend):
        picked = [record.epochs for record in records if record.epochs]
        return model.fit(ratings, context, round(median(picked)) if picked else None)
    weights: dict[str, float] = defaultdict(float)
    for member in (member for record in records for member in record.members if member["weight"]):
        weights[member["label"]] += member["weight"] / len(records)
    used = {member["trial"] for record in records for member in record.members}
    members = []
    for label in weights:
        own = [trial for trial in runner.trials if trial.label == label]
        blended = [trial.params for trial in own if trial.id in used]
        members.append(_train(runner, _preferred(runner, [t for t in own if t.params in blended]), ratings, context))
    return model.adopt(list(weights), members, list(weights.values()))
