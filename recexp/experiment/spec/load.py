"""The spec: read, overridden and checked as a whole before any work."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from recexp.core.errors import InputError, SettingError, import_extra, suggest
from recexp.core.settings import OneOrMany, Settings
from recexp.data.dataset import DatasetSpec
from recexp.data.splits import SplitSpec
from recexp.evaluation.task import Metric, Task
from recexp.evaluation.tasks import TASKS
from recexp.experiment.spec.entries import MAX_TRIALS, Entry, parse_entry
from recexp.experiment.spec.overrides import dataset_from_argument, override
from recexp.experiment.spec.yaml_text import MAX_SPEC_BYTES, Document, Keys, parse_yaml
from recexp.models.rating import Model

MAX_CUTOFF = 1000


class _Top(Settings):
    name: str | None = Field(None, max_length=120)
    task: str = "rating"
    cutoff: int = Field(10, ge=1, le=MAX_CUTOFF)
    relevant: float | None = None
    dataset: DatasetSpec
    split: SplitSpec
    algorithms: Annotated[list[Any], Field(min_length=1)]
    clip: bool = True
    select_by: str | None = None
    seed: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1), OneOrMany] = [0]

    @field_validator("name")
    @classmethod
    def _can_name_a_folder(cls, name: str | None) -> str | None:
        if name is not None and (not name.strip(". ") or any(sign in name for sign in "/\\\0")):
            raise SettingError("`name` names the results folder, so it needs letters and no slashes.")
        return name


@dataclass(frozen=True)
class Origin:
    """Where each setting was written."""

    document: Document
    overridden: dict[Keys, str] = field(default_factory=dict)

    @contextmanager
    def locating(self, *prefix: str | int) -> Iterator[None]:
        """Add the file and line, or the option, to errors about settings."""
        try:
            yield
        except SettingError as error:
            keys = (*prefix, *error.keys)
            parents = [keys[:size] for size in range(len(keys), -1, -1)]
            option = next((self.overridden[path] for path in parents if path in self.overridden), None)
            line = next((self.document.lines[path] for path in parents if path in self.document.lines), None)
            place = option or self.document.source + (f", line {line}" if line else "")
            raise InputError(f"{place}: {error}") from error


@dataclass(frozen=True)
class Spec:
    name: str
    path: Path | None
    is_named_by_file: bool
    dataset: DatasetSpec
    split: SplitSpec
    entries: list[Entry]
    clip: bool
    task: Task
    select_by: Metric
    seeds: list[int]
    origin: Origin

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    @property
    def files(self) -> list[Path | None]:
        """The spec's own, and its dataset's."""
        return [self.path, *self.dataset.files(self.folder)]

    @property
    def fractions(self) -> list[float]:
        return list(dict.fromkeys(self.split.train_fraction))

    @property
    def repeats(self) -> int:
        """Trials per configuration."""
        return self.split.n_folds * len(self.fractions) * len(self.seeds)

    def members_of(self, of: list[str] | None) -> list[str]:
        """The labels that a blend with this `of` combines."""
        return sorted(set(of or [entry.label for entry in self.entries if not entry.is_blend]))

    def only(self, label: str) -> "Spec":
        """The entries that this label needs."""
        labels = [entry.label for entry in self.entries]
        own = [e for e in self.entries if e.label == label] or [
            e for e in self.entries if e.label.lower() == label.lower()
        ]
        if not own:
            raise InputError(f"the spec has no label {label!r}. {suggest(label, labels)}")
        members = {m for e in own if e.is_blend for params in e.grid() for m in self.members_of(params["of"])}
        return replace(self, entries=[entry for entry in self.entries if entry.label in members] + own)

    def resolved(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "task": self.task.name,
            "cutoff": self.task.cutoff,
            "relevant": self.task.relevant,
            "dataset": self.dataset.model_dump(exclude_defaults=True),
            "split": self.split.resolved(),
            "algorithms": [entry.resolved() for entry in self.entries],
            "clip": self.clip,
            "select_by": self.select_by.name,
            "seed": self.seeds,
        }


def load_spec(
    source: Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None, dataset: str | None = None
) -> Spec:
    path = source if isinstance(source, Path) else None
    document = _read(source) if isinstance(source, Path) else Document("the spec", copy.deepcopy(dict(source)))
    values, origin, folder = document.value, Origin(document), path.parent if path else Path()
    if not isinstance(values, dict):
        found = "is empty" if values is None else "is not a mapping of keys"
        raise InputError(
            f"{document.source}: the spec {found}. It needs `dataset` and `algorithms`; `recexp init` writes one."
        )
    if dataset is not None:
        values["dataset"], origin.overridden["dataset",] = dataset_from_argument(dataset), "--dataset"
    for key, value in (overrides or {}).items():
        for keys in override(values, key, value, _Top.model_fields, folder):
            origin.overridden[keys] = f"--set {key}"
    with origin.locating():
        top = _Top.check(values | {"split": _split_keys(values)})
        entries = [parse_entry(given, position, folder) for position, given in enumerate(top.algorithms)]
        name = top.name or (path.stem if path else "experiment")
        seeds = list(dict.fromkeys(top.seed))
        task = _task_of(top)
        scoring = (top.clip, task, _selecting_metric(task, top.select_by))
        spec = Spec(name, path, top.name is None, top.dataset, top.split, entries, *scoring, seeds, origin)
        _check_entries(spec)
    return spec


def _task_of(top: _Top) -> Task:
    if top.task not in TASKS:
        raise SettingError(f"'task' is {top.task!r}. {suggest(top.task, TASKS)}", "task")
    task = TASKS[top.task](top.cutoff, top.relevant)
    if task.needs_ratings and (given := sorted(top.model_fields_set & {"cutoff", "relevant"})):
        raise SettingError(f"`{given[0]}` is for lists. Remove it, or set `task: ranking`.", given[0])
    return task


def _selecting_metric(task: Task, name: str | None) -> Metric:
    if name is not None and name not in task.selecting:
        raise SettingError(f"'select_by' is {name!r}. {suggest(name, task.selecting)}", "select_by")
    return task.metric(name or task.selecting[0])


def _read(path: Path) -> Document:
    try:
        with path.open("rb") as stream:
            raw = stream.read(MAX_SPEC_BYTES + 1)
        if len(raw) > MAX_SPEC_BYTES:
            raise InputError(
                f"{path}: larger than the {MAX_SPEC_BYTES >> 10} KiB that a spec may be. Is it the right file?"
            )
        return parse_yaml(raw.decode("utf-8-sig"), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path to the spec.") from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the spec as UTF-8.") from error


def _split_keys(values: Mapping[str, Any]) -> Any:
    split = values.get("split")
    split = {"method": split} if isinstance(split, str) else {} if split is None else split
    if isinstance(split, dict) and "method" not in split and "dataset" in values:
        return split | {"method": "given" if DatasetSpec.check(values["dataset"], "dataset").has_test_file else "kfold"}
    return split


def _check_entries(spec: Spec) -> None:
    if (count := spec.repeats * sum(entry.budget for entry in spec.entries)) > MAX_TRIALS:
        largest = max(spec.entries, key=lambda entry: entry.budget)
        problem = (
            f"the spec has {count:,} trials, over the limit of {MAX_TRIALS:,}. Shorten the lists, or search a range."
        )
        raise SettingError(problem, "algorithms", largest.position)
    owners: dict[str, Entry] = {}
    candidates = [entry.label for entry in spec.entries if not entry.is_blend]
    for entry in spec.entries:
        keys = ("algorithms", entry.position)
        configurations = entry.grid()
        _check_task(spec, entry, configurations)
        if owners.setdefault(entry.label, entry).algorithm != entry.algorithm:
            raise SettingError(f"the label {entry.label!r} is on two algorithms. Change one.", *keys, "label")
        if (entry.ranges or entry.is_blend) and not spec.split.validation:
            what = "Blend fits its weights" if entry.is_blend else "a search runs"
            raise SettingError(f"{what} on validation rows. Set `split.validation` above 0.", *keys)
        if entry.ranges:
            import_extra("optuna", "tune", "A search over a range")
        if not entry.is_blend:
            continue
        if not candidates:
            raise SettingError("Blend has nothing to blend. List other algorithms too.", *keys)
        named = [label for params in configurations for label in params["of"] or ()]
        if unknown := next((label for label in named if label not in candidates), None):
            raise SettingError(f"no other entry has the label {unknown!r}. {suggest(unknown, candidates)}", *keys, "of")


def _check_task(spec: Spec, entry: Entry, configurations: list[dict[str, Any]]) -> None:
    keys = ("algorithms", entry.position)
    if spec.task.needs_ratings:
        if not issubclass(entry.algorithm.model, Model):
            raise SettingError(f"{entry.name} makes lists, and predicts no ratings. Set `task: ranking`.", *keys)
    elif entry.is_blend:
        raise SettingError("Blend averages predicted ratings, so it is not for `task: ranking`. Remove it.", *keys)
    elif any(params.get("estimate") == "median" for params in configurations):
        raise SettingError("lists are ranked by the unrounded prediction. Remove `estimate`.", *keys, "estimate")
