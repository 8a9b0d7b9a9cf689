"""A group, ranked, tested and audited: everything that a table shows, before any formatting."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from recexp.core.errors import InputError, suggest
from recexp.evaluation.paired import holm, paired_difference
from recexp.evaluation.task import Metric, Task
from recexp.report.audit import audit, unfinished
from recexp.report.experiments import Experiment, Group, groups_of
from recexp.report.predictions import NoPredictionsError, StoredAnswers
from recexp.report.rows import Row, mean_and_deviation, rows_of

_FIGURES = ("gain_over_baseline", "seconds", "difference", "ci_low", "ci_high", "p_holm")


@dataclass(frozen=True)
class Question:
    """What the user asked `compare` for. With no metric, it is the one that validation selected by."""

    metric: str | None = None
    every_configuration: bool = False
    against: str | None = None
    cutoff: int | None = None
    relevant: float | None = None
    paired: bool = True


@dataclass
class Comparison:
    group: Group
    metric: Metric
    rows: list[Row]
    stored: StoredAnswers
    findings: list[str] = field(default_factory=list)
    reference: Row | None = None
    baseline: Row | None = None
    lacks_predictions: bool = False

    @property
    def task(self) -> Task:
        return self.stored.task

    @property
    def ranks(self) -> dict[Row, int]:
        """Empty if any row is one of several configurations: a place would then be picked on test ratings."""
        ranked = self.scored if all(row.competes for row in self.scored) else []
        return {row: place for place, row in enumerate(ranked, 1)}

    @property
    def scored(self) -> list[Row]:
        return [row for row in self.rows if row.status == "ok"]

    def slices(self) -> pd.DataFrame:
        return self.stored.slices(self.scored, self.slice_metric)

    @property
    def slice_metric(self) -> Metric:
        """One that means the same on a part of a user's test rows."""
        is_fit = (self.metric.is_stored or self.metric.from_stored) and self.metric.is_by_user
        return self.metric if is_fit else self.task.metric(self.task.stored[0])

    def frame(self) -> pd.DataFrame:
        metrics = [self.task.metric(name) for name in dict.fromkeys((*self.task.stored, self.metric.name))]
        measures = {metric.column + end: metric.name + end for metric in metrics for end in ("", "_std")}
        measures |= {name: name for name in _FIGURES}
        group, ranks, lines = self.group, self.ranks, []
        for row in self.rows:
            line: dict[str, Any] = {"dataset": group.data.title, "split": group.split_words, "rank": ranks.get(row)}
            line |= {"algorithm": row.algorithm, "label": row.label, "estimate": group.estimate, "setting": row.setting}
            line |= {"status": row.status, "configurations": row.budget, "preferred_in_folds": row.preferred_in_folds}
            line |= {column: row.figures.get(name, np.nan) for column, name in measures.items()}
            folders = dict.fromkeys(group.folders[trial.experiment] for trial in row.tried)
            lines.append(line | {"against": self.reference and self.reference.label, "folders": "; ".join(folders)})
            if not self.task.needs_ratings:
                lines[-1] |= {"task": self.task.name, "cutoff": self.task.cutoff}
        return pd.DataFrame(lines).astype({"rank": "Int64", "preferred_in_folds": "Int64"})


def compare_experiments(experiments: list[Experiment], question: Question) -> list[Comparison]:
    if question.cutoff is not None and question.cutoff < 1:
        raise InputError("the cut-off must be at least 1.")
    if not (groups := groups_of(experiments)):
        raise InputError("no trial has finished yet. Run the spec again.")
    known = [metric.name for group in groups for metric in group.task.metrics]
    if question.metric and question.metric.lower() not in known:
        raise InputError(f"unknown metric {question.metric!r} for these results. {suggest(question.metric, known)}")
    comparisons = [_compare(group, question) for group in groups]
    shown = {experiment for group in groups for experiment in group.experiments}
    comparisons[0].findings += unfinished([experiment for experiment in experiments if experiment not in shown])
    if question.against and not any(each.reference or not each.metric.is_by_user for each in comparisons):
        names = [_full_name(row) for comparison in comparisons for row in comparison.scored]
        raise InputError(f"--against: no single row is {question.against!r}. {suggest(question.against, names)}")
    return comparisons


def _compare(group: Group, question: Question) -> Comparison:
    asked = {"cutoff": question.cutoff, "relevant": question.relevant}
    task = replace(group.task, **{key: value for key, value in asked.items() if value is not None})  # type: ignore[arg-type]
    selected_by = {experiment.manifest.spec.select_by for experiment in group.experiments}
    default = selected_by.pop() if len(selected_by) == 1 else task.selecting[0]
    name = (question.metric or default).lower()
    metric = task.metric(name if name in [each.name for each in task.metrics] else default)
    comparison = Comparison(group, metric, rows_of(group, every_configuration=False), StoredAnswers(group, task))
    _measure(comparison)
    comparison.findings = audit(group, comparison.rows, metric)
    if question.every_configuration:
        comparison.rows = rows_of(group, every_configuration=True)
        _measure(comparison)

    def place(row: Row) -> tuple[int, float]:
        """Only rows that compete are ordered by their test score; the others keep the spec's order."""
        return (0, metric.sign * row.figures[metric.name]) if row.competes and row.status == "ok" else (1, 0)

    comparison.rows.sort(key=place)
    if question.paired and metric.is_by_user:
        _test_differences(comparison, question.against)
    return comparison


def _measure(comparison: Comparison) -> None:
    task, metric, scored = comparison.task, comparison.metric, comparison.scored
    metrics = [task.metric(name) for name in dict.fromkeys((*task.stored, metric.name))]
    for row in scored:
        scores = [[comparison.stored.score(each, trial) for each in metrics] for trial in row.trials]
        for each, own in zip(metrics, zip(*scores, strict=True), strict=True):
            row.figures[each.name], row.figures[f"{each.name}_std"] = mean_and_deviation(list(own))
        row.figures["seconds"] = mean_and_deviation([trial.seconds for trial in row.trials])[0]
    baseline = comparison.baseline = next((r for r in scored if r.algorithm == task.baseline and r.competes), None)
    if baseline and (base := baseline.figures[metric.name]):
        for row in scored:
            row.figures["gain_over_baseline"] = metric.sign * (base - row.figures[metric.name]) / base + 0.0


def _full_name(row: Row) -> str:
    return row.label if row.competes else f"{row.label} {row.setting}"


def _test_differences(comparison: Comparison, against: str | None) -> None:
    scored, metric = comparison.scored, comparison.metric
    if against:
        named = [row for row in scored if _full_name(row) == against]
        named = named or [row for row in scored if _full_name(row).lower() == against.lower()]
        reference = named[0] if len(named) == 1 else None
    else:
        reference = next((row for row in scored if row.competes), None)
    others = [row for row in scored if row is not reference]
    if reference is None or not others:
        return
    try:
        theirs = comparison.stored.per_user(reference, metric)
    except NoPredictionsError:
        if against:
            raise
        comparison.lacks_predictions = True
        return
    differences = {}
    for row in others:
        try:
            differences[row] = paired_difference(metric, comparison.stored.per_user(row, metric), theirs)
        except NoPredictionsError:
            comparison.lacks_predictions = True
    comparison.reference = reference if differences else None
    for (row, found), p in zip(differences.items(), holm([d.p for d in differences.values()]), strict=True):
        row.figures |= {"difference": found.estimate, "ci_low": found.low, "ci_high": found.high, "p_holm": p}
