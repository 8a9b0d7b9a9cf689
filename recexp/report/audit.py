"""Reasons to distrust a table. Each check says nothing unless it finds something."""

import json
import math
from collections.abc import Iterator

from recexp.core.text import is_number
from recexp.evaluation.metrics import Metric
from recexp.report.experiments import Group
from recexp.report.rows import Row

_LARGE_FALLBACK_SHARE = 0.1
_UNEQUAL_BUDGETS = 3
_RANGE_EDGE = 0.05
_NOTHING_TO_TUNE = ("Mean", "Baseline", "Blend")
_NAMES_SHOWN = 6


def audit(group: Group, rows: list[Row], metric: Metric) -> list[str]:
    """`rows` are the standings with one row per label wherever validation can choose."""
    scored = [row for row in rows if row.status == "ok"]
    return [
        *_unfinished(group),
        *_leaked_pairs(group),
        *_lost_trials(group),
        *_nothing_beats_baseline(scored, metric),
        *_fallbacks(group),
        *(finding for row in scored if row.was_chosen for finding in _at_edge(group, row)),
        *_still_improving(scored),
        *_unequal_budgets(scored),
    ]


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _unfinished(group: Group) -> Iterator[str]:
    if names := [each.manifest["name"] for each in group.experiments if not each.manifest["complete"]]:
        yield f"Unfinished: {_listed(names)}. Run the spec again to complete it."


def _leaked_pairs(group: Group) -> Iterator[str]:
    if count := sum(fold["test_pairs_in_train"] for fold in group.folds):
        yield f"{count:,} of {group.n_test:,} test pairs are also in training, which flatters models that memorise."


def _lost_trials(group: Group) -> Iterator[str]:
    for status, fix in (("diverged", "Lower the learning rates."), ("failed", "See `note` in results.csv.")):
        if len(lost := group.trials[group.trials["status"] == status]):
            yield f"{len(lost):,} trial(s) {status} and are not ranked: {_listed(lost['label'].tolist())}. {fix}"


def _nothing_beats_baseline(rows: list[Row], metric: Metric) -> Iterator[str]:
    loss = {row: metric.sign * row.figures[metric.name] for row in rows}
    baseline = [value for row, value in loss.items() if row.algorithm == "Baseline"]
    others = [value for row, value in loss.items() if row.algorithm not in ("Baseline", "Mean")]
    if baseline and others and min(others) >= min(baseline):
        yield f"Nothing beats Baseline on {metric.title}."


def _fallbacks(group: Group) -> Iterator[str]:
    if (share := group.trials["fallback_share"].mean()) >= _LARGE_FALLBACK_SHARE:
        yield (
            f"{share:.0%} of test pairs have an unseen user or item and get the fallback, which shrinks the "
            "differences between models."
        )


def _at_edge(group: Group, row: Row) -> Iterator[str]:
    tried = [json.loads(params) for params in {trial.params for trial in row.tried}]
    chosen = list(row.settings_by_fold().values())
    entries = group.experiments[row.tried[0].experiment].spec["algorithms"]
    for key in row.varied:
        if not all(is_number(params[key]) for params in tried):
            continue
        span = next((e[key] for e in entries if e["label"] == row.tried[0].label and isinstance(e[key], dict)), None)
        low, high = (span["low"], span["high"]) if span else (min(p[key] for p in tried), max(p[key] for p in tried))
        warp = math.log if span and span["log"] else float
        margin = _RANGE_EDGE * (warp(high) - warp(low)) if span else 0
        for end, side in ((low, "lower"), (high, "upper")):
            hits = sum(abs(warp(params[key]) - warp(end)) <= margin for params in chosen if params[key] or not span)
            is_natural_limit = end == 0 or (end == 1 and (isinstance(end, int) or key == "weight_prior"))
            if 2 * hits > len(chosen) and not is_natural_limit:
                kind = "range" if span else "grid"
                yield f"{row.label}: the best {key} lies at the {side} edge of its {kind} ({end:g}). Extend it."


def _still_improving(rows: list[Row]) -> Iterator[str]:
    if names := [row.label for row in rows if 2 * sum(t.still_improving for t in row.trials) > len(row.trials)]:
        yield f"Still improving at the epoch limit: {_listed(names)}. Raise `epochs`."


def _unequal_budgets(rows: list[Row]) -> Iterator[str]:
    tunable = [row for row in rows if row.competes and row.algorithm not in _NOTHING_TO_TUNE]
    if tunable:
        least, most = min(tunable, key=lambda row: row.budget), max(tunable, key=lambda row: row.budget)
        if most.budget >= _UNEQUAL_BUDGETS * least.budget:
            budgets = f"{most.budget} configurations for {most.label}, {least.budget} for {least.label}"
            yield f"Unequal tuning budgets: {budgets}."
