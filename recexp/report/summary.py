"""The files that a folder derives from its results: `summary.csv` and the figures."""

import re

import pandas as pd

from recexp.core.files import write_text
from recexp.core.text import csv_text
from recexp.experiment.store import LEARNING_CURVES, SUMMARY, SWEEP_FIGURE, Store
from recexp.report.experiments import Experiment

_KEYS = ["algorithm", "label", "N", "K", "params", "train_fraction", "estimate"]
_MEASURES = ["mae", "rmse", "mse", "val_mae", "val_rmse", "fit_seconds", "predict_seconds", "shared_seconds"]


def write_summary(store: Store, results: pd.DataFrame) -> None:
    """Mean and deviation over folds and seeds. A configuration that lost a trial has neither."""
    groups = results.assign(ok=results["status"] == "ok").groupby(_KEYS, dropna=False, sort=False)
    counts = groups.agg(trials=("ok", "size"), trials_ok=("ok", "sum"))
    figures = pd.concat([groups[_MEASURES].mean(), groups[_MEASURES].std().add_suffix("_std")], axis=1)
    figures = figures[[name + end for name in _MEASURES for end in ("", "_std")]]
    figures[(counts["trials"] > counts["trials_ok"]).to_numpy()] = float("nan")
    write_text(store.folder / SUMMARY, csv_text(pd.concat([counts, figures], axis=1).reset_index()))


def remove_derived_files(store: Store) -> None:
    for path in (store.folder / SUMMARY, store.folder / LEARNING_CURVES, *store.folder.glob(SWEEP_FIGURE.format("*"))):
        path.unlink(missing_ok=True)


def write_figures(experiment: Experiment) -> None:
    from recexp.report import figures
    from recexp.report.drawing import save_figure

    drawn = {SWEEP_FIGURE.format(re.sub(r"\W", "_", key)): figure for key, figure in figures.sweep_figures(experiment)}
    if curves := figures.learning_curves(experiment):
        drawn[LEARNING_CURVES] = curves
    for name, figure in drawn.items():
        save_figure(figure, experiment.store.folder / name)
