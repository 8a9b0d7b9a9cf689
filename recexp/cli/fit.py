"""`recexp fit`."""

from pathlib import Path

from recexp.cli import console
from recexp.cli.progress import watched
from recexp.core.text import as_typed
from recexp.experiment.spec.load import load_spec
from recexp.experiment.spec.spec import Spec
from recexp.experiment.spec.yaml_text import parse_assignments
from recexp.models.registry import blaming
from recexp.models.saved import model_file, save_model
from recexp.workflows.fit import fit_winner


def read_spec(path: Path, changes: list[str] | None, dataset: str | None) -> Spec:
    return load_spec(path, parse_assignments(changes or ()), dataset)


def fit(spec: Spec, path: Path, label: str | None, out: Path | None, jobs: int | None, force: bool) -> None:
    model_file(path, force, spec.files)
    with watched(spec) as observer:
        winner = fit_winner(spec, label, out, jobs, observer)
    model = winner.model
    with blaming(type(model)):
        save_model(model, path, force=force)
    words = [f"{key}={as_typed(value)}" for key, value in model.params.model_dump(exclude_defaults=True).items()]
    words += [f"{len(model.curve)} epochs"] if model.curve else []
    if winner.validation_score is not None:
        words.append(f"validation {spec.select_by.title} {winner.validation_score:.4f}")
    details = f" ({', '.join(words)})" if words else ""
    console.say(f"Saved {winner.label}{details}, trained on all {model.train.summary.split(', ')[0]}, to {path}")
