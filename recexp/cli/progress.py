"""The progress bar and the messages of a run."""

import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from recexp.cli import console
from recexp.core.text import as_typed
from recexp.experiment.plan import Plan, Trial
from recexp.experiment.record import Record
from recexp.experiment.runner import Observer
from recexp.experiment.spec.spec import Spec

_MOST_PROBLEMS_NAMED = 20


class ConsoleObserver(Observer):
    def __init__(self, spec: Spec) -> None:
        self.counts: Counter[str] = Counter()
        self.entries = {entry.position: entry for entry in spec.entries}
        times = (TimeElapsedColumn(), TimeRemainingColumn(), TextColumn("left"))
        columns = (BarColumn(), MofNCompleteColumn(), TextColumn("trials"), *times)
        self.bar = Progress(*columns, console=console.messages, transient=True, speed_estimate_period=3600)
        self.bar.disable = not console.messages.is_terminal

    def note(self, message: str) -> None:
        console.note(message)

    def planned(self, plans: Sequence[Plan]) -> None:
        self.total = sum(plan.total for plan in plans)
        self.task = self.bar.add_task("", total=self.total)

    def started(self, plan: Plan) -> None:
        self.where = f"{plan.title}, " if plan.spec.keys else ""
        self.bar.start()

    def finished(self, trial: Trial, record: Record, was_stored: bool) -> None:
        self.counts["reused" if was_stored else "ran"] += 1
        self.counts[record.status] += 1
        # Stored trials leave the bar, or they would shorten the time left.
        self.bar.update(self.task, total=self.total - self.counts["reused"], advance=not was_stored)
        if record.status != "ok" and self.counts["failed"] + self.counts["diverged"] <= _MOST_PROBLEMS_NAMED:
            name = f"{trial.label} {self.setting(trial)}".strip()
            console.say(f"{record.status}: {name}, {self.where}fold {trial.fold.number}: {record.message}", "yellow")

    def setting(self, trial: Trial) -> str:
        entry = self.entries[trial.position]
        return " ".join(f"{key}={as_typed(trial.params[key])}" for key in (*entry.lists, *entry.ranges))


@contextmanager
def watched(spec: Spec) -> Iterator[ConsoleObserver]:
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
