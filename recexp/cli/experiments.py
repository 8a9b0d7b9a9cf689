"""`recexp run` and `recexp fit`."""

import shlex
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from recexp.cli import console
from recexp.core import machine
from recexp.core.text import as_typed
from recexp.experiment.plan import Plan, Trial
from recexp.experiment.record import Record
from recexp.experiment.runner import Observer, Runner
from recexp.experiment.spec.load import Spec, load_spec
from recexp.experiment.spec.yaml_text import parse_assignments
from recexp.models.registry import blaming
from recexp.report.comparison import Question, compare_experiments
from recexp.report.formats import for_terminal
from recexp.report.tables import main_table
from recexp.workflows.run import Options, plan_for, run_spec, store_for

_MOST_PROBLEMS_NAMED = 20
_MOST_CONFIGURATIONS_SHOWN = 60
_MOST_CONFIGURATIONS_LISTED = 500


class ConsoleObserver(Observer):
    def __init__(self, spec: Spec) -> None:
        self.counts: Counter[str] = Counter()
        self.entries = {entry.position: entry for entry in spec.entries}
        columns = (BarColumn(), MofNCompleteColumn(), TextColumn("trials"), TimeElapsedColumn())
        self.bar = Progress(
            *columns,
            TimeRemainingColumn(),
            TextColumn("left"),
            console=console.messages,
            transient=True,
            disable=not console.messages.is_terminal,
            refresh_per_second=4,
            speed_estimate_period=3600,
        )

    def note(self, message: str) -> None:
        console.note(message)

    def started(self, plan: Plan) -> None:
        self.total = plan.total
        self.task = self.bar.add_task("", total=self.total)
        self.bar.start()

    def finished(self, trial: Trial, record: Record, was_stored: bool) -> None:
        self.counts["reused" if was_stored else "ran"] += 1
        self.counts[record.status] += 1
        # Stored trials leave the bar, or they would shorten the time left.
        self.bar.update(self.task, total=self.total - self.counts["reused"], advance=not was_stored)
        if record.status != "ok" and self.counts["failed"] + self.counts["diverged"] <= _MOST_PROBLEMS_NAMED:
            name = f"{trial.label} {self.setting(trial)}".strip()
            console.say(f"{record.status}: {name}, fold {trial.fold.number}: {record.message}", "yellow")

    def setting(self, trial: Trial) -> str:
        entry = self.entries[trial.position]
        return " ".join(f"{key}={as_typed(trial.params[key])}" for key in (*entry.lists, *entry.ranges))


@contextmanager
def _watched(spec: Spec) -> Iterator[ConsoleObserver]:
    console.announce_compiling()
    observer = ConsoleObserver(spec)
    try:
        yield observer
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        saved = observer.counts["ok"] + observer.counts["diverged"]
        console.say(f"Interrupted. {saved:,} finished trial(s) are saved; run the same command (no --force) to go on.")
        raise
    finally:
        if observer.bar.live.is_started:
            observer.bar.stop()


def read_spec(path: Path, changes: list[str] | None, dataset: str | None) -> Spec:
    return load_spec(path, parse_assignments(changes or ()), dataset)


def run(spec: Spec, out: Path | None, options: Options) -> int:
    with _watched(spec) as observer:
        finished = run_spec(spec, out, options, observer)
    assert finished.experiment
    is_short = sum(entry.budget for entry in spec.entries) * len(spec.fractions) <= _MOST_CONFIGURATIONS_SHOWN
    lists_sweeps = is_short and not any(entry.ranges for entry in spec.entries)
    for comparison in compare_experiments([finished.experiment], Question(None, lists_sweeps, paired=False)):
        console.output.print(for_terminal(main_table(comparison)))
    counts, folder = observer.counts, finished.experiment.store.folder
    tally = ", ".join(
        f"{counts[kind]:,} {kind}" for kind in ("ran", "reused", "diverged", "failed") if counts[kind] or kind == "ran"
    )
    console.say(f"Trials: {tally}. Next: recexp compare {shlex.quote(str(folder))}")
    return 1 if counts["failed"] else 0


def dry_run(spec: Spec, out: Path | None, force: bool) -> None:
    observer = ConsoleObserver(spec)
    plan = plan_for(spec, observer)
    stored = Runner(plan, store_for(spec, out, plan.data), Observer(), force).records
    trials, done = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for trial in plan.grid_trials:
        trials[key := (trial.label, observer.setting(trial))] += 1
        done[key] += trial.id in stored
    lines: list[tuple] = [(*key, count, done[key]) for key, count in trials.items()][:_MOST_CONFIGURATIONS_LISTED]
    if len(trials) > len(lines):
        lines.append((f"and {len(trials) - len(lines):,} more", "", "", ""))
    for entry in spec.entries:
        if entry.ranges or entry.is_blend:
            lines.append((entry.label, "follows from results", entry.budget * spec.repeats, "?"))
    console.print_grid(("Algorithm", "Setting", "Trials", "Done"), lines, right=(2, 3))
    free = machine.free_bytes()
    console.output.print(
        f"{plan.total:,} trials, {done.total():,} already done. Memory: about {plan.data_bytes / 1e6:,.0f} MB for the "
        f"data and {plan.largest_trial[0] / 1e6:,.0f} MB for the largest trial; {free / 1e6:,.0f} MB free."
    )
    plan.trials_that_fit(free)


def fit(spec: Spec, path: Path, label: str | None, out: Path | None, jobs: int | None, force: bool) -> None:
    from recexp.models.saved import model_file, save_model
    from recexp.workflows.fit import fit_winner

    model_file(path, force, spec.files)
    with _watched(spec) as observer:
        winner = fit_winner(spec, label, out, jobs, observer)
    model = winner.model
    with blaming(type(model)):
        save_model(model, path, force=force)
    words = [f"{key}={as_typed(value)}" for key, value in model.params.model_dump(exclude_defaults=True).items()]
    words += [f"{len(model.curve)} epochs"] if model.curve else []
    if winner.validation_score is not None:
        words.append(f"validation {spec.select_by.title} {winner.validation_score:.4f}")
    details = f" ({', '.join(words)})" if words else ""
    console.say(f"Saved {winner.label}{details}, trained on all {len(model.train):,} ratings, to {path}")
