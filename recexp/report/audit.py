"""Reasons to distrust a table. Each check says nothing unless it finds something."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from recexp.core.text import in_a_sentence, is_number
from recexp.evaluation.choice import mean_loss
from recexp.evaluation.metrics.base import Metric
from recexp.experiment.manifest import LabelFacts
from recexp.report.reading.experiments import Experiment, Group
from recexp.report.reading.rows import Row, grouped

_LARGE_FALLBACK_SHARE = 0.1
_UNEQUAL_BUDGETS = 3
_RANGE_EDGE, _RANGE_INSIDE = 0.05, 0.25  # shares of a searched range, from one end
_WORTH_EXTENDING = 1e-3  # the step to the edge must have gained this share of the validation score
_NAMES_SHOWN = 6


def audit(group: Group, rows: list[Row], metric: Metric) -> list[str]:
    """Return the findings as sentences. `rows` must have one row per label wherever validation can choose."""
    scored = [row for row in rows if row.status == "ok"]
    return [
        *unfinished(group.experiments),
        *group.manifest.split.cautions(),
        *_leaked_pairs(group),
        *_lost_trials(group),
        *_nothing_beats_baseline(scored, metric, group.task.baseline),
        *_fallbacks(group),
        *_sweep_advice(group, scored),
        *_still_improving(scored),
        *_unequal_budgets(group, scored),
    ]


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _facts(group: Group, row: Row) -> LabelFacts:
    first = row.tried[0]
    return group.experiments[first.experiment].manifest.labels[first.label]


def unfinished(experiments: list[Experiment]) -> Iterator[str]:
    for each in experiments:
        if not each.manifest.complete:
            lacking = f", with no result of {_listed(list(each.unreached))}" if each.unreached else ""
            yield f"Unfinished: {each.store.folder.as_posix()}{lacking}. Run the spec again to complete it."


def absent_datasets(experiments: list[Experiment]) -> Iterator[str]:
    """A run that was stopped leaves no folder for the datasets that it did not reach."""
    specs = [each.manifest.spec for each in experiments]
    present = {(spec.name, spec.key) for spec in specs}
    if absent := [key for spec in specs for key in spec.keys if (spec.name, key) not in present]:
        yield f"No results here on {_listed(absent)}, which the spec also lists."


def _leaked_pairs(group: Group) -> Iterator[str]:
    if not (count := sum(fold.test_pairs_in_train for fold in group.folds)):
        return
    pairs = f"{count:,} of {group.n_test:,} test pairs are also in training"
    if group.task.can_repeat:
        yield f"{pairs}, which flatters models that memorise."
    else:  # a folder from before `seen`
        yield f"{pairs}, and count as misses. Run the spec again to leave them out."


def _lost_trials(group: Group) -> Iterator[str]:
    for status, fix in (("diverged", "Lower the learning rates."), ("failed", "See `note` in results.csv.")):
        if len(lost := group.trials[group.trials["status"] == status]):
            yield f"{len(lost):,} trial(s) {status} and are not ranked: {_listed(lost['label'].tolist())}. {fix}"


def _nothing_beats_baseline(rows: list[Row], metric: Metric, name: str) -> Iterator[str]:
    loss = {row: metric.sign * row.figures[metric.name] for row in rows}
    baseline = [value for row, value in loss.items() if row.algorithm == name]
    others = [value for row, value in loss.items() if row.algorithm not in (name, "Mean")]
    if metric.has_best and baseline and others and min(others) >= min(baseline):
        yield f"Nothing beats {name} on {metric.title}."


def _fallbacks(group: Group) -> Iterator[str]:
    share = group.trials["fallback_share"].mean()
    if share >= _LARGE_FALLBACK_SHARE and not group.manifest.split.unseen_side:
        fate = group.task.fate_of_cold_pairs
        yield (
            f"{share:.0%} of test pairs have an unseen user or item, and {fate}. That narrows the gaps between the "
            "models. To score the other pairs alone, set `cold: drop` in the split."
        )


def _sweep_advice(group: Group, rows: list[Row]) -> Iterator[str]:
    """Give each piece of advice once, after all the rows that it is for."""
    labels = defaultdict(list)
    for row in rows:
        for advice in _advice_for(group, row) if row.was_chosen else ():
            labels[advice].append(row.label)
    return (f"{in_a_sentence(own)}: {advice}" for advice, own in labels.items())


class _Tried(NamedTuple):
    """One configuration in one fold, with its mean validation loss over the seeds."""

    fold: int
    params: dict[str, Any]
    loss: float


class _Point(NamedTuple):
    """A configuration's place along one parameter: 0 at the edge in question, and 1 at the other edge."""

    fold: int
    distance: float
    loss: float


def _advice_for(group: Group, row: Row) -> Iterator[str]:
    """Say which of a row's swept parameters have no effect, and which should be swept further."""
    label = row.label_in_spec
    manifests = [group.experiments[position].manifest for position in row.experiments]
    entries = [entry for manifest in manifests for entry in manifest.spec.algorithms if entry["label"] == label]
    tried = [
        _Tried(fold, json.loads(params), mean_loss(trial.loss for trial in seeds))
        for (fold, params), seeds in grouped(row.tried, "fold", "params").items()
    ]
    for key in row.varied:
        inert = [manifest.labels[label].inert.get(key, "") for manifest in manifests]
        if all(inert):
            yield min(inert, key=len)  # as within one folder, the shortest asks for nothing that was already tried
        elif all(is_number(each.params.get(key)) for each in tried):
            ranges = [entry[key] for entry in entries if isinstance(entry.get(key), dict)]
            limits = _facts(group, row).limits.get(key, [])
            yield from _edges_to_extend(key, tried, ranges, limits)


def _edges_to_extend(key: str, tried: list[_Tried], ranges: list[dict[str, Any]], limits: list[float]) -> Iterator[str]:
    """Name each edge of the grid or range at which the best value lies, unless the parameter cannot go further."""
    covered = [each.params[key] for each in tried] + [each[end] for each in ranges for end in ("low", "high")]
    low, high = min(covered), max(covered)
    is_log = bool(ranges) and ranges[0]["log"] and low > 0
    for edge, other_edge, side in ((low, high, "lower"), (high, low, "upper")):
        is_smallest_count = edge == 1 and isinstance(edge, int)
        if edge in (0, *limits) or is_smallest_count:
            continue
        points = [_Point(fold, _distance(params[key], edge, other_edge, is_log), loss) for fold, params, loss in tried]
        if _gains_toward_the_edge(points, bool(ranges)):
            kind = "range" if ranges else "grid"
            yield f"the best {key} lies at the {side} edge of its {kind} ({edge:g}). Extend it."


def _distance(value: float, edge: float, other_edge: float, is_log: bool) -> float:
    """Return how far a value lies from one edge, as a share of the way to the other."""
    if is_log:
        return math.log(value / edge) / math.log(other_edge / edge)
    return (value - edge) / (other_edge - edge)


def _gains_toward_the_edge(points: list[_Point], is_range: bool) -> bool:
    """Whether most folds do best at the edge, and noticeably worse further in."""
    edge, inside = (_RANGE_EDGE, _RANGE_INSIDE) if is_range else (0, 0)
    gains = []
    for in_fold in grouped(points, "fold").values():
        best = min(in_fold, key=lambda point: point.loss)
        further_in = min((point.loss for point in in_fold if point.distance > inside), default=math.inf)
        gains.append(best.distance <= edge and further_in - best.loss > _WORTH_EXTENDING * abs(best.loss))
    return 2 * sum(gains) > len(gains)


def _still_improving(rows: list[Row]) -> Iterator[str]:
    names = [row.label for row in rows if 2 * sum(trial.still_improving for trial in row.trials) > len(row.trials)]
    if names:
        yield f"Still improving at the epoch limit: {_listed(names)}. Raise `epochs`."


def _unequal_budgets(group: Group, rows: list[Row]) -> Iterator[str]:
    facts = {row: _facts(group, row) for row in rows if row.competes}
    if tunable := [row for row, own in facts.items() if own.is_tunable and not own.like]:  # an ablation has its model's
        least, most = min(tunable, key=lambda row: row.budget), max(tunable, key=lambda row: row.budget)
        if most.budget >= _UNEQUAL_BUDGETS * least.budget:
            budgets = f"{most.budget} configurations for {most.label}, {least.budget} for {least.label}"
            yield f"Unequal tuning budgets: {budgets}."
