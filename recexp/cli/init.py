"""`recexp init`: a first spec for a ratings file."""

import os
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from recexp.cli import console
from recexp.cli.schema import write_schema_beside
from recexp.cli.settings import dataset_settings, pointing_to_set
from recexp.core.errors import InputError
from recexp.core.outputs import Output
from recexp.core.text import visible
from recexp.data.dataset import Dataset
from recexp.data.loading import DatasetSpec, load_unpruned
from recexp.data.logs import MOST_KINDS_SHOWN, kinds_in_words
from recexp.data.read.options import AmbiguousError, as_yaml
from recexp.data.read.times import format_time
from recexp.data.side import SIDE_KEYS
from recexp.evaluation.ranking import RankingTask
from recexp.models.ranking.ease.model import is_quick_for_ease

_FOLDS = 5
_ONE_FOLD_FROM = 2_000_000
_NAME_ENDINGS = (".gz", ".zip")
_RATING_PART = """\
select_by: mae  # or rmse

# A list is a sweep. `recexp algorithms` shows every algorithm, and `recexp algorithms KNN` its parameters.
algorithms:
  - name: Baseline
  - {name: KNN, similarity: pearson_baseline, center: baseline, N: [10, 30, 100]}
  - {name: BiasedMF, reg: [0.04, 0.08, 0.16], epochs: 100}
  - name: BayesMF
"""


def init(ratings_file: Path, out: Path | None, task: str | None, changes: list[str] | None, force: bool) -> None:
    inner = ratings_file.with_suffix("") if ratings_file.suffix.lower() in _NAME_ENDINGS else ratings_file
    out = out or Path(f"{inner.stem}.yaml")
    output = Output(out, f"the first spec for {ratings_file}", force, [ratings_file])
    with pointing_to_set():
        unpruned, settings = _read(ratings_file, dataset_settings(changes), may_lack_ratings=task != "rating")
    data = unpruned.pruned()
    if task == "rating" and not data.ratings.has_ratings:
        raise InputError(f"{ratings_file} has no ratings to predict. Use --task ranking.")
    for note in (_summary(data), *unpruned.notes):  # the spec may merge repeats by another rule
        console.note(note)
    if advice := _advice_on_lost_rows(data):
        console.say(advice, "yellow")
    settings["path"] = str(ratings_file)
    for key in settings.keys() & {"path", "test_path", *SIDE_KEYS}:  # a spec's paths start at its own folder
        holder, name = (settings[key], "path") if isinstance(settings[key], dict) else (settings, key)
        if holder[name]:
            holder[name] = Path(
                os.path.relpath(Path(holder[name]).expanduser().resolve(), out.resolve().parent)
            ).as_posix()
    text = _spec_text(data, settings, task == "ranking" or not data.ratings.has_ratings)
    output.write((write_schema_beside(out) + text).encode())
    next_step = "Check its `columns`, and then" if advice else "Next"
    console.say(f"Wrote {out}. {next_step}: recexp run {shlex.quote(str(out))}")


def _read(path: Path, settings: dict[str, Any], may_lack_ratings: bool) -> tuple[Dataset, dict[str, Any]]:
    """The dataset, and its settings with the `columns` that a log turned out to need."""

    def load() -> Dataset:
        return load_unpruned(DatasetSpec.check({"path": str(path)} | settings), may_lack_ratings=may_lack_ratings)

    try:
        data = load()
    except AmbiguousError as error:
        # A log's columns are taken from their names, since they are written down for the user to check.
        columns = error.fix.get("columns", {})
        is_a_log = isinstance(columns.get("item"), str) and columns.get("rating") is None
        if not (may_lack_ratings and is_a_log) or "test_path" in settings:
            raise
        console.note(f"the columns were chosen by their names; check them in the spec: {as_yaml(columns)}")
        settings = settings | {"columns": columns}
        data = load()
    counts, columns = data.counts, settings.get("columns", {})
    if counts and counts.absent_ids and counts.unused_session and "session" not in columns:
        settings = settings | {"columns": columns | {"session": counts.unused_session}}
        data = load()
    return data, settings


def _advice_on_lost_rows(data: Dataset) -> str | None:
    """A log's views have no amount and its guests no user, so each needs a column that may not have been recognised."""
    names = data.ratings.reading["names"] if data.ratings.reading else {}
    if data.ratings.has_ratings or not data.counts:
        return None
    fixes = []
    if "amount" in names and "event" not in names and any("without a positive amount" in note for note in data.notes):
        fixes.append("If the rows without an amount are views or the like, name the column of their kind as `event`.")
    if data.counts.absent_ids and "session" not in names:
        fixes.append("If the rows without a user are guests', name the column of their visit as `session`.")
    return f"Some rows were left out. {' '.join(fixes)} Add that to `columns` in the spec." if fixes else None


def _summary(data: Dataset) -> str:
    time = data.ratings.time
    span = "" if time is None else f"; from {format_time(time.min())} to {format_time(time.max())} UTC"
    kinds = f"; {kinds_in_words(data.counts.by_kind)}" if data.counts and data.counts.by_kind else ""
    repeats = f"; {data.repeats:,} row(s) repeat a pair" if data.repeats else ""
    return f"{data.title}: {data.ratings.summary}{repeats}{kinds}{span}"


def _spec_text(data: Dataset, settings: dict[str, Any], is_ranking: bool) -> str:
    ratings = data.ratings
    validation_rows = "the item before it" if _is_next_item(data) else "this share of the training rows"
    return f"""\
# {visible(data.title)}: {ratings.summary}.
# Read as: {visible(data.how_read)}.
dataset:
  {_dataset_part(data, settings)}

split:
  {_split_part(data, is_ranking)}
  validation: 0.1  # {validation_rows} picks parameters and epochs

{_ranking_part(data, settings) if is_ranking else _RATING_PART}"""


def _dataset_part(data: Dataset, settings: dict[str, Any]) -> str:
    ratings = data.ratings
    settings = {"path": settings["path"]} | settings
    names = ratings.reading["names"] if ratings.reading and not data.n_given_train else {}  # a test file has its own
    if names and all(names.values()) and not ratings.has_ratings:
        settings["columns"] = names | {"rating": None} | settings.get("columns", {})
    lines = [f"{key}: {visible(as_yaml(value))}" for key, value in settings.items()]
    if not ratings.has_ratings:
        lines += _log_lines(data, settings)
    elif "scale" not in settings:
        lines.append(f"# scale: [{ratings.scale[0]:g}, {ratings.scale[1]:g}]  # as found; set it to catch strays")
    return "\n  ".join([*lines, "# min_user_ratings: 5  # k-core filtering, with min_item_ratings"])


def _log_lines(data: Dataset, settings: dict[str, Any]) -> list[str]:
    kinds, lines = data.counts.by_kind if data.counts else {}, []
    if "events" not in settings and 1 < len(kinds) <= MOST_KINDS_SHOWN:
        lines.append("events:  # what each kind weighs; remove one to leave its rows out")
        lines += [f"  {visible(as_yaml(kind))}: 1  # {count:,} row(s)" for kind, count in kinds.items()]
    has_counts = data.ratings.amount is not None or data.repeats or lines
    if "duplicates" not in settings and has_counts and not data.ratings.is_ordered_within_users_only:
        lines.append("duplicates: sum  # a pair's events add up to its amount; `seen: allow` needs keep")
    return lines


def _is_next_item(data: Dataset) -> bool:
    return data.ratings.is_ordered_within_users_only and not data.n_given_train


def _split_part(data: Dataset, is_ranking: bool) -> str:
    ratings = data.ratings
    has_times = ratings.order is not None and np.ptp(ratings.order) > 0
    if data.n_given_train:
        lines = ["method: given"]
    elif _is_next_item(data):
        lines = ["# Each line is in order of time, so its last item is held out.", "method: leave_out", "n: 1"]
    elif has_times and is_ranking:
        lines = [
            "# The file has times, so the latest rows are held out. Random folds would let a model learn from the",
            "# future, which can change the order of the models.",
            "method: temporal",
            "test: 0.2",
        ]
    else:
        folds = max(min(_FOLDS, len(ratings)), 2)
        is_large = len(ratings) >= _ONE_FOLD_FROM
        lines = ["method: holdout", "test: 0.1"] if is_large else ["method: kfold", f"folds: {folds}"]
        if has_times:
            lines += ["# The file has times. To predict the future from the past, replace the above with:"]
            lines += ["# method: temporal", "# test: 0.2"]
    return "\n  ".join(lines)


def _ranking_part(data: Dataset, settings: dict[str, Any]) -> str:
    ratings = data.ratings
    has_amounts = ratings.amount is not None or (not ratings.has_ratings and bool(_log_lines(data, settings)))
    has_order = ratings.order is not None and np.ptp(ratings.order) > 0 and not data.n_given_train
    relevant = RankingTask().least_relevant(ratings.scale)
    has_ratings = len(ratings.levels) > 1
    hits = f"# relevant: {relevant:g}  # the least rating that makes a held-out item a hit\n" * has_ratings
    return (
        f"""\
task: ranking
cutoff: 10
{hits}select_by: ndcg  # or recall, precision, map, mrr or hit_rate

# A list is a sweep. `recexp algorithms` shows every algorithm, and `recexp algorithms EASE` its parameters.
algorithms:
  - name: Popular
  - {{name: RP3beta, beta: [0, 0.3, 0.6]}}
"""
        + ("  - {name: iALS, alpha: [0, 1, 5]}  # how much amounts count\n" if has_amounts else "  - name: iALS\n")
        + "  - name: Recent\n  - {name: SeqRules, history_decay: [0.3, 0.6, 0.9]}\n" * bool(has_order)
        + ("  - {name: EASE, user_power: [0, 0.3, 0.6]}\n" if is_quick_for_ease(ratings) else "  - name: SparseEASE\n")
        + "  - name: Liked\n" * has_ratings
        + "  - name: AutoRank\n"
    )
