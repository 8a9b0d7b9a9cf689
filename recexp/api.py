"""The Python API. It prints nothing; problems are `InputError`s with the CLI's messages."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from recexp.data.cleaning import CleanOptions
from recexp.data.dataset import DatasetSpec, dataset_keys, load_dataset, read_dataset
from recexp.data.ratings import Ratings
from recexp.evaluation.rating import RatingTask
from recexp.experiment.runner import Observer
from recexp.experiment.spec.load import load_spec
from recexp.models.registry import find_algorithm
from recexp.models.saved import load_model, save_model
from recexp.report.comparison import Question, compare_experiments
from recexp.report.experiments import find_experiments
from recexp.workflows.run import Options, run_spec

__all__ = ["algorithm", "compare", "load_model", "load_ratings", "run", "save_model"]


def load_ratings(source: pd.DataFrame | str | Path, **options: Any) -> Ratings:
    """Ratings from a DataFrame, a file or a named dataset. `options` are the keys of a spec's `dataset`.

    What was guessed, merged or left out is listed in the result's `notes`.
    """
    options = {key: list(value) if isinstance(value, tuple) else value for key, value in options.items()}
    if isinstance(source, pd.DataFrame):
        data = read_dataset("DataFrame", source, None, CleanOptions.check(options))
    else:
        keys = {"path": str(source)} if isinstance(source, Path) else dataset_keys(source)
        data = load_dataset(DatasetSpec.check(keys | options))
    return replace(data.whole, notes=tuple(data.notes))


def algorithm(name: str, **params: Any) -> Any:
    """An unfitted model. Besides its parameters, it takes `seed`, `clip` and `relevant`."""
    kind = find_algorithm(name).model
    relevant = None if "relevant" in kind.Params.model_fields else params.pop("relevant", None)
    model = kind(**params)
    model.purpose = RatingTask(relevant=relevant)
    return model


def run(
    spec: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    jobs: int | None = None,
    force: bool = False,
    scheduler: str | None = None,
    figures: bool = True,
) -> pd.DataFrame:
    """Run a spec, given as a file or a dict, as `recexp run` does. Returns the rows of results.csv."""
    checked = load_spec(Path(spec) if isinstance(spec, str) else spec)
    options = Options(jobs, force, scheduler, figures)
    finished = run_spec(checked, Path(out) if out else None, options, Observer())
    finished.results.attrs["notes"] = finished.runner.plan.data.notes
    return finished.results


def compare(
    *paths: str | Path,
    metric: str | None = None,
    every_configuration: bool = False,
    against: str | None = None,
    cutoff: int | None = None,
    relevant: float | None = None,
) -> pd.DataFrame:
    """The table of `recexp compare --format csv`. The audit's findings are in its `attrs["audit"]`."""
    comparisons = compare_experiments(
        find_experiments(map(Path, paths)), Question(metric, every_configuration, against, cutoff, relevant)
    )
    frame = pd.concat([comparison.frame() for comparison in comparisons], ignore_index=True)
    frame.attrs["audit"] = [finding for comparison in comparisons for finding in comparison.findings]
    return frame
