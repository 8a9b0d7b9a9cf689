"""The figures of an experiment and of a comparison."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from recexp.core.text import as_typed, is_number
from recexp.report.comparison import Comparison
from recexp.report.drawing import MOST_SERIES, Drawing, short, styles
from recexp.report.experiments import Experiment, groups_of
from recexp.report.predictions import StoredAnswers
from recexp.report.rows import rows_of, varied_among

_MOST_CURVES = 8
_LOG_RATIO = 50
_MOST_CELLS_WITH_TEXT = 150


class _Sweeps:
    """An experiment's finished trials, with each swept parameter's value at hand."""

    def __init__(self, experiment: Experiment, like: Comparison | None) -> None:
        """In the metric of `like`, or else the one that validation selected by."""
        self.metric = like.metric if like else experiment.manifest.select_by
        self.title = experiment.manifest.data.title
        self.searched = {entry["label"] for entry in experiment.manifest.spec.algorithms if "trials" in entry}
        fractions = ["train_fraction"] if experiment.results["train_fraction"].nunique() > 1 else []
        by_label = experiment.results.groupby("label", sort=False)["params"]
        self.varied = {label: varied_among(params.unique()) + fractions for label, params in by_label}
        self.trials, self._scores = [], {}
        for group in groups_of([experiment]):
            stored = StoredAnswers(group, like.task if like else group.task)
            for trial in group.trials[group.trials["status"] == "ok"].itertuples():
                self.trials.append((trial, json.loads(trial.params) | {"train_fraction": trial.train_fraction}))
                self._scores[trial.trial] = partial(stored.score, self.metric, trial)

    def series(self, *keys: str) -> dict[tuple[str, str], dict[tuple, list[Any]]]:
        """Trials by label and other settings, and then by the values of `keys`, if the label sweeps them."""
        found: dict[tuple[str, str], dict[tuple, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for trial, params in self.trials:
            varied = self.varied[trial.label]
            if all(key in varied for key in keys):
                others = [] if trial.label in self.searched else [key for key in varied if key not in keys]
                setting = " ".join(f"{key}={as_typed(params[key])}" for key in others)
                found[trial.label, setting][tuple(_position(params[key]) for key in keys)].append(trial)
        # A setting that has a single value of `keys` belongs to another parameter's sweep.
        return {name: points for name, points in found.items() if len(points) > 1}

    def error(self, trials: list[Any]) -> float:
        return float(np.mean([self._scores[trial.trial]() for trial in trials]))


def _position(value: Any) -> Any:
    if not is_number(value):
        return short(as_typed(value), 14)
    return float(value) if abs(value) > 2**53 else value


def sweep_figures(experiment: Experiment, like: Comparison | None = None) -> Iterator[tuple[str, Figure]]:
    """Test error and running time against each swept parameter."""
    sweeps = _Sweeps(experiment, like)
    fixed = {label: [t for t, _ in sweeps.trials if t.label == label] for label, v in sweeps.varied.items() if not v}
    for key in dict.fromkeys(key for varied in sweeps.varied.values() for key in varied if key != "estimate"):
        if not (series := sweeps.series(key)):
            continue
        cut = f" (the first {MOST_SERIES} of {len(series)} curves)" if len(series) > MOST_SERIES else ""
        drawing = Drawing(
            sweeps.title + cut, (key, f"test {sweeps.metric.title}"), (key, "seconds per fit and prediction")
        )
        values = [value for points in series.values() for (value,) in points]
        is_numeric, looks = all(map(is_number, values)), styles()
        for (label, setting), points in list(series.items())[:MOST_SERIES]:
            xs = sorted(points) if is_numeric else list(points)
            look: dict[str, Any] = next(looks) | (
                {"linestyle": ""} if label in sweeps.searched or not is_numeric else {}
            )
            seconds = [np.mean([trial.seconds for trial in points[x]]) for x in xs]
            for panel, ys in zip(drawing.panels, ([sweeps.error(points[x]) for x in xs], seconds), strict=True):
                [line] = panel.plot([x if is_numeric else str(x) for (x,) in xs], ys, **look)
                drawing.name(line, f"{label} {setting}")
        for label, trials in list(fixed.items())[:_MOST_CURVES]:
            if trials:
                drawing.name(
                    drawing.panels[0].axhline(sweeps.error(trials), color=next(looks)["color"], linestyle="--"), label
                )
        drawing.panels[1].set_ylim(bottom=0)
        if is_numeric and 0 < _LOG_RATIO * min(values) < max(values):
            for panel in drawing.panels:
                panel.set_xscale("log")
        yield key, drawing.finished()


def heat_maps(experiment: Experiment, like: Comparison) -> Iterator[Figure]:
    sweeps = _Sweeps(experiment, like)
    grids = [(name, points) for name, points in sweeps.series("N", "K").items() if name[0] not in sweeps.searched]
    for (label, setting), points in grids[:_MOST_CURVES]:
        errors = pd.Series({cell: sweeps.error(trials) for cell, trials in points.items()}).unstack()
        drawing = Drawing(f"{sweeps.title}: test {sweeps.metric.title} of {label} {setting}", ("K", "N"))
        [panel] = drawing.panels
        image = panel.imshow(errors, cmap="viridis_r", aspect="auto", origin="lower")
        panel.grid(False)
        panel.set_xticks(range(errors.shape[1]), errors.columns)
        panel.set_yticks(range(errors.shape[0]), errors.index)
        if errors.size <= _MOST_CELLS_WITH_TEXT:
            for (y, x), error in np.ndenumerate(errors.to_numpy()):
                colour = "white" if error > np.mean(image.get_clim()) else "black"
                text = "" if np.isnan(error) else f"{error:.4f}"
                panel.text(x, y, text, ha="center", va="center", color=colour, fontsize=min(9, 75 / errors.shape[1]))
        else:
            drawing.figure.colorbar(image)
        yield drawing.finished()


def learning_curves(experiment: Experiment) -> Figure | None:
    """The first fold of each label's chosen configuration, or of every one where nothing chooses."""
    groups = groups_of([experiment])
    group = max(groups, key=lambda each: each.train_fraction)
    rows = [row for row in rows_of(group, every_configuration=False) if row.trials[0].epochs > 0]
    rows = rows[:: -(-len(rows) // _MOST_CURVES) or 1]
    records = {row: outcome.record for row in rows if (outcome := experiment.store.load(row.trials[0].trial))}
    if not records:
        return None
    axes = [("epoch", "training RMSE" if experiment.manifest.task.needs_ratings else "training loss")]
    if any(record.validation_curve for record in records.values()):
        axes.append(("epoch", f"validation {experiment.manifest.select_by.title}"))
    drawing = Drawing(f"{experiment.manifest.data.title}: learning curves, first fold", *axes)
    for (row, record), look in zip(records.items(), styles(), strict=False):
        setting = " ".join(f"{k}={as_typed(v)}" for k, v in row.settings_by_fold().get(row.trials[0].fold, {}).items())
        for panel, curve in zip(drawing.panels, (record.training_curve, record.validation_curve), strict=False):
            [line] = panel.plot(
                range(1, len(curve) + 1), curve, markevery=[len(record.training_curve) - 1] if curve else None, **look
            )
            drawing.name(line, f"{row.label} {setting}")
    return drawing.finished()


def error_against_time(comparison: Comparison) -> Figure:
    drawing = Drawing(comparison.group.title, ("seconds per fit and prediction", comparison.metric.title))
    by_name = defaultdict(list)
    for row in comparison.scored:
        by_name[row.label].append((row.figures["seconds"], row.figures[comparison.metric.name]))
    for (name, points), look in zip(list(by_name.items())[:MOST_SERIES], styles(), strict=False):
        look["markersize"] = 7
        [line] = drawing.panels[0].plot(*zip(*points, strict=True), linestyle="", **look)
        drawing.name(line, name)
    drawing.panels[0].set_xscale("log")
    return drawing.finished()
