"""What a fit may use besides its ratings: spare cores, and parts that a sweep's trials share."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from recexp.core.machine import usable_cores
from recexp.data.ratings import Pairs

T = TypeVar("T")
Needs = Mapping[Hashable, int]
Block = tuple[int, int]


def blocks_of(cumulative_work: np.ndarray, smallest: int, most: int = 64) -> list[Block]:
    """Ranges of rows with about equal work. They never depend on the number of cores."""
    count = (
        min(1 << int(cumulative_work[-1] // smallest).bit_length() >> 1, most) or 1
    )  # a power of two shares out evenly
    cuts = np.searchsorted(cumulative_work, np.arange(1, count) * (cumulative_work[-1] / count))
    edges = sorted({0, *cuts.tolist(), len(cumulative_work) - 1})
    return list(pairwise(edges))


class Cores:
    """A fixed number of cores. Each running trial holds one, and may borrow those that are idle."""

    def __init__(self, count: int, held: int = 0) -> None:
        self.count = count
        self.stopped = False
        self._idle = threading.Semaphore(count - held)
        self._helpers = ThreadPoolExecutor(max(count - 1, 1))

    @contextmanager
    def holding_one(self) -> Iterator[None]:
        with self._idle:
            yield

    @contextmanager
    def lending_mine(self) -> Iterator[None]:
        self._idle.release()
        try:
            yield
        finally:
            self._idle.acquire()

    def check(self) -> None:
        if self.stopped:
            raise CancelledError

    def map(self, work: Callable[[Any], T], blocks: Sequence[Any], borrow: bool) -> list[T]:
        results: list[Any] = [None] * len(blocks)
        remaining = iter(range(len(blocks)))
        helpers: list[Future[None]] = []

        def help_out() -> None:
            try:
                for index in remaining:
                    self.check()
                    results[index] = work(blocks[index])
            finally:
                self._idle.release()

        try:
            for index in remaining:
                self.check()
                while borrow and len(helpers) < min(len(blocks) - index, self.count) - 1 and self._idle.acquire(False):
                    helpers.append(self._helpers.submit(help_out))
                results[index] = work(blocks[index])
        finally:
            for _ in remaining:  # after an error, the helpers find nothing more to do
                pass
            for helper in helpers:
                helper.result()
        return results


class Demand(NamedTuple):
    """What all the trials on one training set want of a part."""

    depths: list[int]
    trials: int


def total_demand(needs_per_trial: Iterable[Needs]) -> dict[Hashable, Demand]:
    depths = defaultdict(list)
    for needs in needs_per_trial:
        for key, depth in needs.items():
            depths[key].append(depth)
    return {key: Demand(sorted(set(asked)), len(asked)) for key, asked in depths.items()}


@dataclass
class _Part:
    depths: list[int]
    trials_left: int
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Any = None
    seconds: float | None = None


class SharedParts:
    """Parts built from one training set: each once, for all depths asked for, and kept while needed."""

    def __init__(self) -> None:
        self._parts: dict[Hashable, _Part] = {}
        self._lock = threading.Lock()

    @contextmanager
    def serving(self, demand: Mapping[Hashable, Demand]) -> Iterator[None]:
        with self._lock:
            for key, wanted in demand.items():
                if key not in self._parts or self._parts[key].depths != wanted.depths:
                    self._parts[key] = _Part(*wanted)
        try:
            yield
        finally:
            with self._lock:
                for key in demand.keys() & self._parts.keys():
                    self._parts[key].trials_left -= 1
                    if not self._parts[key].trials_left:
                        del self._parts[key]

    def get(self, key: Hashable, depth: int, build: Callable[[list[int]], Any], cores: Cores) -> _Part:
        part = self._parts.get(key)
        if part is None or depth not in part.depths:
            part = _Part([depth], 1)
        while not part.lock.acquire(blocking=False):
            with cores.lending_mine(), part.lock:  # wait for the builder, who can use this core meanwhile
                pass
        try:
            if part.seconds is None:
                began = time.perf_counter()
                part.value = build(part.depths)
                part.seconds = time.perf_counter() - began
            return part
        finally:
            part.lock.release()


@dataclass
class Context:
    """One fit's surroundings. `asked` holds the only pairs that it will predict, where they are known."""

    cores: Cores
    parts: SharedParts = field(default_factory=SharedParts)
    asked: Pairs | None = None
    may_borrow: bool = True
    shared_seconds: float = 0.0
    seconds_on_shared: float = 0.0

    def map(self, work: Callable[[Any], T], blocks: Sequence[Any]) -> list[T]:
        return self.cores.map(work, blocks, self.may_borrow)

    def shared(self, key: Hashable, depth: int, build: Callable[[list[int]], T]) -> tuple[T, list[int]]:
        """The part and the depths that it was built for, `depth` among them."""
        began, may_borrow, self.may_borrow = time.perf_counter(), self.may_borrow, True
        part = self.parts.get(key, depth, build, self.cores)
        self.may_borrow = may_borrow
        self.shared_seconds += part.seconds or 0
        self.seconds_on_shared += time.perf_counter() - began
        return part.value, part.depths


def alone(jobs: int | None = None) -> Context:
    """The context of a model used outside a run: the caller's core, and the others to borrow."""
    return Context(Cores(jobs or usable_cores(), held=1))


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS sums depend on the number of threads, and its threads would compete with the trials."""
    import scipy.linalg  # noqa: F401  (threadpoolctl limits only the libraries that are loaded)
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)
