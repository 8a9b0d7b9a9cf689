"""A spec from start to finish: data, plan, trials, tables and figures. The CLI and the API both call this."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from recexp.core import machine
from recexp.core.errors import InputError, RunStoppedError
from recexp.core.machine import usable_cores
from recexp.data.dataset import load_dataset
from recexp.experiment import results_table
from recexp.experiment.plan import Plan, make_plan
from recexp.experiment.runner import Observer, Runner
from recexp.experiment.spec.load import Spec
from recexp.experiment.store import Store
from recexp.report import summary
from recexp.report.experiments import Experiment, read_experiment


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    force: bool = False
    scheduler: str | None = None
    figures: bool = True
    # A run of only part of a spec adds its trials to the folder, and leaves the whole spec's tables alone.
    is_partial: bool = False


@dataclass(frozen=True)
class Finished:
    runner: Runner
    results: pd.DataFrame
    experiment: Experiment | None


def store_for(spec: Spec, out: Path | None) -> Store:
    store = Store(out or Path("results") / spec.name)
    store.check_owner(spec.name, spec.path if spec.is_named_by_file else None)
    return store


def plan_for(spec: Spec, observer: Observer) -> Plan:
    with spec.origin.locating("dataset"):
        data = load_dataset(spec.dataset, spec.folder)
    ratings = data.ratings
    observer.note(f"{data.title}: {len(ratings):,} ratings, {ratings.n_users:,} users, {ratings.n_items:,} items")
    for note in data.notes:
        observer.note(note)
    plan = make_plan(spec, data)
    whole = [fold for fold in plan.folds if fold.train_fraction == max(spec.fractions)]
    if dropped := sum(fold.cold_dropped for fold in whole):
        observer.note(f"{dropped:,} test pair(s) with an unseen user or item left out (cold: drop)")
    return plan


def jobs_to_use(jobs: int | None) -> int:
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"--jobs is {jobs}. Give 1 or more, or leave it out to use every core.")
    return usable_cores() if jobs in (None, -1) else min(jobs or 1, 4 * usable_cores())


def run_spec(spec: Spec, out: Path | None, options: Options, observer: Observer) -> Finished:
    jobs, store = jobs_to_use(options.jobs), store_for(spec, out)
    plan = plan_for(spec, observer)
    at_once = jobs if options.scheduler else plan.trials_that_fit(machine.free_bytes())
    if at_once < jobs:
        observer.note(f"memory allows {at_once} trial(s) at a time")
    with store.locked(on_wait=lambda: observer.note(f"waiting for another run in {store.folder} to finish")):
        store_for(spec, out)  # that run may have claimed the folder
        observer.started(plan)
        runner = Runner(plan, store, observer, options.force)
        writes_tables = not (options.is_partial and store.manifest())

        def publish(is_complete: bool) -> pd.DataFrame:
            results = results_table.results_frame(runner.trials, runner.records)
            if writes_tables:
                results_table.write_results(store, plan, results, jobs, is_complete and not options.is_partial)
            return results

        try:
            publish(is_complete=False)
            if writes_tables:
                summary.remove_derived_files(store)
            results_table.write_test_rows(store, plan)
            try:
                runner.run(jobs, at_once, options.scheduler)
            except BaseException:
                results = publish(is_complete=False)
                if writes_tables:
                    summary.write_summary(store, results)
                raise
            results = publish(is_complete=True)
            if not writes_tables:
                return Finished(runner, results, None)
            summary.write_summary(store, results)
            if (experiment := read_experiment(store.folder)) and options.figures:
                summary.write_figures(experiment)
        except OSError as error:
            raise RunStoppedError(f"cannot write {error.filename}: {error.strerror}. Make room, or fix it") from error
    return Finished(runner, results, experiment)
