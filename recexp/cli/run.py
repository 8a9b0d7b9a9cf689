"""`recexp run`."""

import shlex
from collections import Counter
from pathlib import Path

import pyarrow

from recexp.cli import console
from recexp.cli.progress import ConsoleObserver, watched
from recexp.core import machine
from recexp.experiment.runner import Observer, Runner
from recexp.experiment.spec.load import Spec, load_spec
from recexp.experiment.spec.yaml_text import parse_assignments
from recexp.report.comparison import Question, compare_experiments
from recexp.report.formats import for_terminal
from recexp.report.tables import main_table
from recexp.workflows.run import Options, jobs_to_use, plan_for, run_spec, store_for

_MOST_CONFIGURATIONS_SHOWN = 60
_MOST_CONFIGURATIONS_LISTED = 500


def read_spec(path: Path, changes: list[str] | None, dataset: str | None) -> Spec:
    return load_spec(path, parse_assignments(changes or ()), dataset)


def run(spec: Spec, out: Path | None, options: Options) -> int:
    pyarrow.set_cpu_count(jobs_to_use(options.jobs))  # the reader's threads
    with watched(spec) as observer:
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
