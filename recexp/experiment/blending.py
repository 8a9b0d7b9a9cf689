"""Blend trials, made from the stored predictions of trials that already ran."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from recexp.data.splits import make_fold
from recexp.experiment.plan import FoldPlan, Plan, Trial
from recexp.experiment.record import Outcome, Record
from recexp.experiment.store import Store
from recexp.models.base import nearest_level
from recexp.models.blend import blend_weights


def blend_trials(
    plan: Plan, finished: Iterable[Trial], records: Mapping[str, Record]
) -> Iterator[tuple[Trial, list[Trial]]]:
    """Each blend trial with its members: per label, what that fold's validation prefers."""
    runs: dict[tuple[str, FoldPlan], dict[str, dict[int, Trial]]] = defaultdict(lambda: defaultdict(dict))
    for trial in finished:
        runs[trial.label, trial.fold][json.dumps(trial.params)][trial.seed] = trial

    def preference(by_seed: dict[int, Trial]) -> tuple[bool, bool, float]:
        error = float(np.mean([records[t.id].validation_error(plan.spec.select_by) for t in by_seed.values()]))
        # An average of means is a mean; medians come in only where a label has nothing else.
        return error == np.inf, next(iter(by_seed.values())).params["estimate"] != "mean", error

    for entry in (entry for entry in plan.spec.entries if entry.is_blend):
        for params in entry.grid():
            labels = plan.spec.members_of(params["of"])
            for fold in plan.folds:
                best = [min(runs[label, fold].values(), key=preference) for label in labels]
                usable = [by_seed for by_seed in best if not preference(by_seed)[0]]
                for position, seed in enumerate(plan.spec.seeds):
                    members = [by_seed[seed] for by_seed in usable]
                    identity = [(member.label, member.id) for member in members]
                    yield plan.trials(entry, params | {"of": labels}, fold, identity)[position], members


def blend(plan: Plan, store: Store, trial: Trial, members: list[Trial]) -> Outcome:
    outcomes = [outcome for member in members if (outcome := store.load(member.id))]
    if not outcomes or len(outcomes) < len(members):
        return Outcome(trial.id, Record("failed", "no member has a result"))
    ratings = plan.data.ratings.value
    fold = make_fold(plan.data, plan.spec.split, trial.fold.number, trial.fold.train_fraction)
    validation, test = (np.column_stack([o.predictions[rows] for o in outcomes]) for rows in ("validation", "test"))
    answers = ratings[fold.validation]
    weights = blend_weights(validation, answers)
    began = time.perf_counter()  # after the first solve, which imports SciPy's optimisers
    predictions = {"test": test @ weights, "validation": validation @ weights}
    # Its validation score must not profit from the weights having seen those rows: each half gets the other's.
    for half, other in ((0, 1), (1, 0)) if len(answers) > 1 else ():
        predictions["validation"][half::2] = validation[half::2] @ blend_weights(
            validation[other::2], answers[other::2]
        )
    for rows, seen in (("test", fold.train), ("validation", fold.fit)):
        if trial.params["estimate"] == "median":
            predictions[rows] = nearest_level(np.unique(ratings[seen]), predictions[rows])
        predictions[rows] = predictions[rows].astype(np.float32)

    used = [outcome.record for outcome, weight in zip(outcomes, weights, strict=True) if weight]
    record = Record(
        fallback_share=used[0].fallback_share,
        fit_seconds=time.perf_counter() - began,
        predict_seconds=sum(member.predict_seconds or 0 for member in used),
        shared_seconds=sum((member.fit_seconds or 0) + (member.shared_seconds or 0) for member in used),
        members=[
            {"label": m.label, "trial": m.id, "weight": w} for m, w in zip(members, weights.tolist(), strict=True)
        ],
    )
    record.score_validation(predictions["validation"], answers)
    record.score_test(predictions["test"], ratings[fold.test])
    return Outcome(trial.id, record, predictions)
