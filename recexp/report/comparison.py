"""A group, ranked, tested and audited: everything that a table shows, before any formatting."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from recexp.core.errors import InputError, suggest
from recexp.evaluation.metrics import RANKING, STORED, Metric
from recexp.evaluation.paired import holm, paired_difference
from recexp.report.audit import audit
from recexp.report.experiments import Group
from recexp.report.predictions import NoPredictionsError, StoredPredictions
from recexp.report.rows import Row, mean_and_deviation, standings

_FIGURES = ("gain_over_baseline", "seconds", "difference", "ci_low", "ci_high", "p_holm")


@dataclass(frozen=True)
class Question:
    """What the user asked `compare` for. With no metric, it is the one that validation selected by."""

    metric: str | None = None
    every_configuration: bool = False
    against: str | None = None
    cutoff: int = 10
    relevant: float | None = None
    paired: bool = True


@dataclass
class Comparison:
    group: Group
    metric: Metric
    rows: list[Row]
    stored: StoredPredictions
    findings: list[str] = field(default_factory=list)
    reference: Row | None = None
    lacks_predictions: bool = False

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
        return self.metric if self.metric.sign > 0 else Metric("mae")

    def frame(self) -> pd.DataFrame:
        measures = [f"{name}{end}" for name in dict.fromkeys((*STORED, self.metric.name)) for end in ("", "_std")]
        ranks, lines = self.ranks, []
        for row in self.rows:
            line: dict[str, Any] = {"dataset": self.group.data["title"], "split": self.group.split_words}
            line |= {
                "rank": ranks.get(row),
                "algorithm": row.algorithm,
                "label": row.label,
                "estimate": self.group.estimate,
            }
            line |= {"setting": row.setting, "status": row.status, "configurations": row.budget}
            line |= {"preferred_in_folds": row.preferred_in_folds}
            line |= {name: row.figures.get(name, np.nan) for name in (*measures, *_FIGURES)}
            lines.append(line | {"against": self.reference.label if self.reference else None})
        frame = pd.DataFrame(lines).astype({"rank": "Int64", "preferred_in_folds": "Int64"})
        if self.metric.name in RANKING:
            full_name = f"test_item_{self.metric.name}_at_{self.metric.cutoff}"
            return frame.rename(columns=lambda name: name.replace(self.metric.name, full_name))
        return frame


def compare_groups(groups: list[Group], question: Question) -> list[Comparison]:
    if not groups:
        raise InputError("no trial has finished yet. Run the spec again.")
    comparisons = [_compare(group, question) for group in groups]
    if question.against and not any(comparison.reference for comparison in comparisons):
        names = [_full_name(row) for comparison in comparisons for row in comparison.scored]
        raise InputError(f"--against: no single row is {question.against!r}. {suggest(question.against, names)}")
    return comparisons


def _compare(group: Group, question: Question) -> Comparison:
    selected_by = {experiment.spec["select_by"] for experiment in group.experiments}
    name = question.metric or (selected_by.pop() if len(selected_by) == 1 else "mae")
    metric, stored = Metric(name.lower(), question.cutoff, question.relevant), StoredPredictions(group)
    rows = _measured(standings(group, every_configuration=False), metric, stored)
    findings = audit(group, rows, metric)
    if question.every_configuration:
        rows = _measured(standings(group, every_configuration=True), metric, stored)
    # Only rows that compete are ordered by their test score; the others keep the spec's order.
    rows.sort(key=lambda r: (0, metric.sign * r.figures[metric.name]) if r.competes and r.status == "ok" else (1, 0))
    comparison = Comparison(group, metric, rows, stored, findings)
    if question.paired:
        _test_differences(comparison, question.against)
    return comparison


def _measured(rows: list[Row], metric: Metric, stored: StoredPredictions) -> list[Row]:
    scored = [row for row in rows if row.status == "ok"]
    for row in scored:
        values = {name: [getattr(trial, name) for trial in row.trials] for name in (*STORED, "seconds")}
        if metric.name == "nmae":
            spans = [np.ptp(stored.group.folds[trial.fold - 1]["scale"]) or 1 for trial in row.trials]
            values["nmae"] = [trial.mae / span for trial, span in zip(row.trials, spans, strict=True)]
        elif metric.name not in STORED:
            values[metric.name] = stored.values(row, metric)
        for name, each in values.items():
            row.figures[name], row.figures[f"{name}_std"] = mean_and_deviation(each)
    baseline = next((row for row in scored if row.algorithm == "Baseline" and row.competes), None)
    if baseline and (base := baseline.figures[metric.name]):
        for row in scored:
            row.figures["gain_over_baseline"] = metric.sign * (base - row.figures[metric.name]) / base + 0.0
    return rows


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
