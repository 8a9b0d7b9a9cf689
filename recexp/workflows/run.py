"""A spec from start to finish: data, plan, trials, tables and figures. The CLI and the API both call this."""

import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from recexp.core import machine
from recexp.core.errors import InputError, RunStoppedError
from recexp.core.machine import usable_cores
from recexp.data.dataset import Dataset, load_dataset
from recexp.experiment.describing import manifest_of, write_test_rows
from recexp.experiment.manifest import Manifest
from recexp.experiment.plan import Plan, make_plan
from recexp.experiment.results_table import results_frame
from recexp.experiment.runner import Observer, Runner
from recexp.experiment.spec.load import Spec
from recexp.experiment.store import Store
from recexp.report.experiments import Experiment, read_experiment
from recexp.workflows.publishing import Publisher

_SOURCE_KEYS = ("name", "path", "test_path")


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


def store_for(spec: Spec, out: Path | None, data: Dataset | None = None) -> Store:
    """The spec's folder, or one inside it where that holds its results on another dataset."""
    folder = out or Path("results") / spec.name
    for store in map(Store, _folders(folder, data)):
        store.check_owner(spec.name, spec.path if spec.is_named_by_file else None)
        manifest = store.usable_manifest()
        if not manifest or not data or _is_about(manifest, spec, data):
            break
    return store


def _folders(folder: Path, data: Dataset | None) -> Iterator[Path]:
    yield folder
    assert data
    name = "on-" + re.sub(r"[^\w.-]+", "-", data.title).strip("-.")[:100]
    yield folder / name
    yield from (folder / f"{name}-{number}" for number in itertools.count(2))


def _is_about(manifest: Manifest, spec: Spec, data: Dataset) -> bool:
    """A file that has grown, or is read with other options, is still the same dataset."""
    is_same_source = all(manifest.spec.dataset.get(key) == getattr(spec.dataset, key) for key in _SOURCE_KEYS)
    return is_same_source or manifest.data.digest == data.digest


def plan_for(spec: Spec, observer: Observer) -> Plan:
    with spec.origin.locating("dataset"):
        data = load_dataset(spec.dataset, spec.folder, may_lack_ratings=not spec.task.needs_ratings)
    ratings = data.ratings
    observer.note(f"{data.title}: {ratings.summary}")
    for note in data.notes:
        observer.note(note)
    plan = make_plan(spec, data)
    whole = [fold for fold in plan.folds if fold.train_fraction == max(spec.fractions)]
    if dropped := sum(fold.cold_dropped for fold in whole):
        observer.note(f"{dropped:,} test pair(s) with an unseen user or item left out (cold: drop)")
    if tied := whole[0].tied_users:
        observer.note(f"{tied:,} user(s) have equal times at the cut; those ties fall by the split's seed")
    return plan


def jobs_to_use(jobs: int | None) -> int:
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"--jobs is {jobs}. Give 1 or more, or leave it out to use every core.")
    return usable_cores() if jobs in (None, -1) else min(jobs or 1, 4 * usable_cores())


def run_spec(spec: Spec, out: Path | None, options: Options, observer: Observer) -> Finished:
    jobs = jobs_to_use(options.jobs)
    store_for(spec, out)  # a refusal should not wait for the data
    plan = plan_for(spec, observer)
    at_once = jobs if options.scheduler else plan.trials_that_fit(machine.free_bytes())
    if at_once < jobs:
        observer.note(f"memory allows {at_once} trial(s) at a time")
    with _locked_store(plan, out, observer) as store:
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
def _locked_store(plan: Plan, out: Path | None, observer: Observer) -> Iterator[Store]:
    while True:
        store = store_for(plan.spec, out, plan.data)
        with store.locked(partial(observer.note, f"waiting for another run in {store.folder} to finish")):
            if store_for(plan.spec, out, plan.data) == store:  # or that run has claimed the folder
                yield store
                return
