"""Run whatever a plan still lacks, through joblib: on this machine's threads, or on a Dask cluster."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from joblib import Parallel, delayed

from recexp.experiment.blending import blend, blend_trials
from recexp.experiment.plan import FoldPlan, Plan, Trial
from recexp.experiment.record import Outcome, Record
from recexp.experiment.search import search
from recexp.experiment.store import Store
from recexp.experiment.trial import TrialRunner
from recexp.models.context import Demand, one_blas_thread, total_demand


class Observer:
    """Told how a run goes. This one stays silent."""

    def note(self, message: str) -> None:
        pass

    def started(self, plan: Plan) -> None:
        pass

    def finished(self, trial: Trial, record: Record, was_stored: bool) -> None:
        pass


class Runner:
    def __init__(self, plan: Plan, store: Store, observer: Observer, force: bool) -> None:
        self.plan, self.store, self.observer, self.force = plan, store, observer, force
        self.trials: list[Trial] = list(plan.grid_trials)
        self.records: dict[str, Record] = {}
        for trial in self.trials:
            self._recall(trial)

    def run(self, jobs: int, at_once: int, scheduler: str | None) -> None:
        """At most `at_once` trials share `jobs` cores."""
        spec = self.plan.spec
        self._laboratory = TrialRunner(self.plan.data, spec.split, spec.select_by, jobs)
        self._at_once, self._scheduler = at_once, scheduler
        try:
            with one_blas_thread(), self._backend_for(scheduler) as self._backend:
                self._execute(self.trials)
                search(self.plan, self._add_and_execute, self.records)
                for trial, members in list(blend_trials(self.plan, self.trials, self.records)):
                    self.trials.append(trial)
                    if not self._recall(trial):
                        self._keep(trial, blend(self.plan, self.store, trial, members))
        finally:
            self._laboratory.cores.stopped = True  # after Ctrl-C, threads leave at their next epoch or block

    def _backend_for(self, scheduler: str | None) -> AbstractContextManager[Any]:
        if not scheduler:
            return nullcontext("threading")
        from recexp.experiment.cluster import cluster_backend

        return cluster_backend(scheduler, self._laboratory)

    def _recall(self, trial: Trial) -> bool:
        if trial.id not in self.records and not self.force and (stored := self.store.load(trial.id)):
            self.records[trial.id] = stored.record
            self.observer.finished(trial, stored.record, was_stored=True)
        return trial.id in self.records

    def _keep(self, trial: Trial, outcome: Outcome) -> None:
        if outcome.record.status != "failed":  # a failure may be the machine's, so it is tried again next time
            about = {"experiment": self.plan.spec.name, "algorithm": trial.algorithm.model.name, "params": trial.params}
            self.store.save(outcome, about | {"fold": trial.fold.number, "seed": trial.seed})
        self.records[trial.id] = outcome.record
        self.observer.finished(trial, outcome.record, was_stored=False)

    def _add_and_execute(self, trials: Sequence[Trial]) -> None:
        self.trials += trials
        self._execute([trial for trial in trials if not self._recall(trial)])

    def _execute(self, trials: Sequence[Trial]) -> None:
        missing = {trial.id: trial for trial in trials if trial.id not in self.records}
        if not missing:
            return
        laboratory, cores = self._laboratory, self._laboratory.cores.count
        at_once = min(self._at_once, cores, len(missing))
        if not self._scheduler:
            for trial in missing.values():
                laboratory.rehearse(trial)
        # Trials borrow cores only if some would stay idle throughout, which keeps a sweep's times comparable.
        may_borrow = at_once < cores and not self._scheduler
        calls = (delayed(_run)(laboratory, *job, may_borrow) for job in _in_running_order(list(missing.values())))
        laboratory.admit(at_once)
        # Even one job gets a pool of threads, so that the main thread is free to answer Ctrl-C.
        parallel = Parallel(max(at_once, 2), self._backend, return_as="generator_unordered", batch_size=1)
        for outcome in parallel(calls):
            self._keep(missing[outcome.trial_id], outcome)


def _run(laboratory: TrialRunner, trial: Trial, demand: Mapping[Hashable, Demand], may_borrow: bool) -> Outcome:
    return laboratory.run(trial, demand, may_borrow)


def _in_running_order(trials: list[Trial]) -> Iterator[tuple[Trial, dict[Hashable, Demand]]]:
    """Fold by fold, with trials that share a part together, each with the fold's demand for its parts."""
    by_fold: dict[FoldPlan, list[Trial]] = defaultdict(list)
    for trial in trials:
        by_fold[trial.fold].append(trial)
    for in_fold in by_fold.values():
        needs = {trial.id: trial.model().needs() for trial in in_fold}
        demand = total_demand(needs.values())
        first_use = {key: place for place, key in enumerate(demand)}
        for trial in sorted(in_fold, key=lambda trial: [first_use[key] for key in needs[trial.id]]):
            yield trial, {key: demand[key] for key in needs[trial.id]}
