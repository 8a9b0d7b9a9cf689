"""`recexp fit`."""

from pathlib import Path

from recexp.cli import console
from recexp.cli.progress import watched
from recexp.cli.settings import dataset_settings, pointing_to_set
from recexp.core.text import as_typed
from recexp.experiment.spec.load import load_spec
from recexp.experiment.spec.spec import Spec
from recexp.experiment.spec.yaml_text import parse_assignments
from recexp.models.recommender import Recommender
from recexp.models.registry import plugin_error_context
from recexp.models.saving.model_file import load_model, model_file, save_model
from recexp.workflows.fit import fit_winner
from recexp.workflows.refresh import refresh, source_like


def read_spec(path: Path, changes: list[str] | None, dataset: str | None) -> Spec:
    return load_spec(path, parse_assignments(changes or ()), dataset)


def fit(spec: Spec, path: Path, label: str | None, out: Path | None, jobs: int | None, force: bool) -> None:
    model_file(path, force, spec.files)
    with watched(spec) as observer:
        winner = fit_winner(spec, label, out, jobs, observer)
    score = winner.validation_score
    words = [] if score is None else [f"validation {spec.select_by.title} {score:.4f}"]
    _save(winner.model, winner.label, words, path, force, winner.swept)
    if winner.swept and spec.split.n_folds > 1:
        console.note(
            f"this setting has the best mean validation {spec.select_by.title} over all {spec.split.n_folds} folds; "
            "`compare` chooses within each fold, so it may show another"
        )
    elif score is not None and label is None and len(spec.entries) > 1:
        console.note("the validation rows chose it; `compare` ranks by the test rows, so it may put another first")


def fit_like(
    like: Path,
    plugin: str | None,
    name_or_path: str,
    changes: list[str] | None,
    path: Path,
    jobs: int | None,
    force: bool,
) -> None:
    console.announce_compiling()
    old = load_model(like, plugin)
    with pointing_to_set():
        source = source_like(old.train, name_or_path, dataset_settings(changes))
        output = model_file(path, force, source.files())
        replaced = path if not force and path.is_file() and output.is_ours() else None
        model = refresh(old, source, jobs, console.note, replaced)
    _save(model, model.name, [], path, force)


def _save(
    model: Recommender, label: str, more_words: list[str], path: Path, force: bool, swept: tuple[str, ...] = ()
) -> None:
    """Save the model, and name each of its parameters that was swept or is not at its default."""
    with plugin_error_context(type(model)):
        save_model(model, path, force=force)
    named = {*swept, *model.params.model_dump(exclude_defaults=True)}
    words = [f"{key}={as_typed(value)}" for key, value in model.params.model_dump().items() if key in named]
    words += [f"{len(model.curve)} epochs"] if model.curve else []
    details = f" ({', '.join(words + more_words)})" if words or more_words else ""
    console.say(f"Saved {label}{details}, trained on all {model.train.summary.split(', ')[0]}, to {path}")
