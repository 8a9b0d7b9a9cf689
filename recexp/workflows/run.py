"""A spec from start to finish: data, plan, trials, tables and figures. The CLI and the API both call this."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from recexp.core import machine
from recexp.core.errors import InputError, RunStoppedError
from recexp.core.machine import usable_cores
from recexp.core.text import in_a_sentence
from recexp.data.loading import load_unpruned
from recexp.data.side import coverage, coverage_words
from recexp.experiment.describing import manifest_of, write_test_rows
from recexp.experiment.external import with_external
from recexp.experiment.plan import Plan, make_plan
from recexp.experiment.results_table import results_frame
from recexp.experiment.runner import Observer, Runner
from recexp.experiment.spec.spec import Spec
from recexp.experiment.store import Store
from recexp.report.reading.experiments import Experiment, read_experiment
from recexp.workflows.folders import store_for, stores_in_use
from recexp.workflows.publishing import Publisher


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    force: bool = False
    scheduler: str | None = None
    figures: bool = True
    # A run of only part of a spec adds its trials to the folder, and leaves the whole spec's tables alone.
    is_partial: bool = False
    afterwards: Callable[[Runner], None] | None = None  # may run more trials, which no table shows


@dataclass(frozen=True)
class Finished:
    runner: Runner
    results: pd.DataFrame
    experiment: Experiment | None


def plan_for(spec: Spec, observer: Observer) -> Plan:
    with spec.origin.locating("dataset"):
        data = load_unpruned(spec.dataset, spec.folder, may_lack_ratings=spec.task.takes_interactions)
    plan = make_plan(spec, data)
    for note in (*_notes_on_data(plan), *_notes_on_folds(plan)):
        observer.note(note)
    return plan


def _notes_on_data(plan: Plan) -> Iterator[str]:
    data, entries = plan.data, plan.spec.entries
    yield f"{plan.title}: {data.summary}"
    yield from data.notes
    for key, facts in coverage(data.ratings).items():
        yield coverage_words(key, facts)
    if not data.features_digest:
        return
    ignoring = [e.label for e in entries if e.is_fitted and not plan.uses_features(e)]
    if not any(map(plan.uses_features, entries)):
        yield "no algorithm of the spec uses the features; plug-ins can, and with ratings BayesMF"
    if ignoring:
        yield f"the features are ignored by {in_a_sentence(ignoring)}"


def _notes_on_folds(plan: Plan) -> Iterator[str]:
    folds = [fold for fold in plan.folds if fold.train_fraction == max(plan.spec.fractions)]
    if count := sum(fold.cold_dropped for fold in folds):
        yield f"{count:,} test pair(s) with an unseen user or item left out (cold: drop)"
    if count := sum(fold.seen_dropped for fold in folds):
        yield f"{count:,} test pair(s) are left out because training already has them (seen: exclude)"
    yield from folds[0].notes


def jobs_to_use(jobs: int | None) -> int:
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"--jobs is {jobs}. Give 1 or more, or leave it out to use every core.")
    return usable_cores() if jobs in (None, -1) else min(jobs or 1, 4 * usable_cores())


def run_spec(spec: Spec, out: Path | None, options: Options, observer: Observer) -> Finished:
    return run_specs([spec], out, options, observer)[0]


def run_specs(specs: Sequence[Spec], out: Path | None, options: Options, observer: Observer) -> list[Finished]:
    """A spec's datasets in turn, once all of them are read and checked."""
    jobs = jobs_to_use(options.jobs)
    stores_in_use(specs[0], out)  # a refusal should not wait for the data
    plans = [with_external(plan_for(spec, observer), observer.note) for spec in specs]
    limits = [jobs if options.scheduler else plan.trials_that_fit(machine.free_bytes()) for plan in plans]
    if min(limits) < jobs:
        observer.note(f"memory allows {min(limits)} trial(s) at a time")
    observer.planned(plans)
    finished: list[Finished] = []
    for plan, at_once in zip(plans, limits, strict=True):
        with _locked_store(plan, out, [each.runner.store for each in finished], observer) as store:
            finished.append(_run_plan(plan, store, at_once, options, observer))
    return finished


def _run_plan(plan: Plan, store: Store, at_once: int, options: Options, observer: Observer) -> Finished:
    jobs = jobs_to_use(options.jobs)
    earlier = store.usable_manifest()
    writes_tables = not (options.is_partial and earlier)
    publisher = Publisher(plan, store, jobs, earlier) if writes_tables else None
    observer.started(plan)
    runner = Runner(plan, store, observer, options.force)

    def publish(is_complete: bool) -> pd.DataFrame:
        results = results_frame(plan.spec.task, runner.trials, runner.records)
        if publisher:
            publisher.write_tables(results, is_complete and not options.is_partial)
        return results

    try:
        with runner.working(jobs, at_once, options.scheduler):
            publish(is_complete=False)
            write_test_rows(store, plan, manifest_of(plan, store, jobs))
            try:
                runner.run()
            except BaseException:
                publish(is_complete=False)
                raise
            results = publish(is_complete=True)
            if options.afterwards:
                options.afterwards(runner)
        experiment = read_experiment(store.folder) if publisher else None
        if publisher and experiment and options.figures:
            publisher.write_figures(experiment, observer.note)
    except OSError as error:
        fix = "Close it if it is open" if isinstance(error, PermissionError) else "Make room, or fix it"
        raise RunStoppedError(f"cannot write {error.filename}: {error.strerror}. {fix}") from error
    return Finished(runner, results, experiment)


@contextmanager
def _locked_store(plan: Plan, out: Path | None, taken: list[Store], observer: Observer) -> Iterator[Store]:
    while True:
        store = store_for(plan, out, taken)
        with store.locked(partial(observer.note, f"waiting for another run in {store.folder} to finish")):
            if store_for(plan, out, taken) == store:  # or that run has claimed the folder
                yield store
                return
