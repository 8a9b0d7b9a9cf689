"""What a fit may use besides its ratings: spare cores, and parts that a sweep's trials share."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from recexp.data.ratings import Pairs

T = TypeVar("T")
Needs = Mapping[Hashable, int]
Block = tuple[int, int]


def blocks_of(cumulative_work: np.ndarray, smallest: int, most: int = 64) -> list[Block]:
    """Ranges of rows with about equal work. They never depend on the number of cores."""
    count = int(np.clip(cumulative_work[-1] // smallest, 1, most))
    cuts = np.searchsorted(cumulative_work, np.arange(1, count) * (cumulative_work[-1] / count))
    edges = sorted({0, *cuts.tolist(), len(cumulative_work) - 1})
    return list(zip(edges, edges[1:], strict=False))


class Cores:
    """A fixed number of cores. Each running trial holds one, and may borrow those that are idle."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.stopped = False
        self._idle = threading.Semaphore(count)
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
                while (
                    borrow
                    and len(helpers) < min(len(blocks) - index, self.count) - 1
                    and self._idle.acquire(False)
                ):
                    helpers.append(self._helpers.submit(help_out))
                results[index] = work(blocks[index])
        finally:
            for _ in remaining:  # after an error, the helpers find nothing more to do
                pass
            for helper in helpers:
                helper.result()
        return results


@dataclass
class _Part:
    depths: list[int]
    value: Any
    seconds: float


class SharedParts:
    """Parts built from one training set: each once, for all depths asked for, and kept while needed."""

    def __init__(self, expected: Sequence[Needs] = ()) -> None:
        self._users = Counter(key for needs in expected for key in needs)
        self._depths: dict[Hashable, set[int]] = defaultdict(set)
        for needs in expected:
            for key, depth in needs.items():
                self._depths[key].add(depth)
        self._parts: dict[Hashable, _Part] = {}
        self._locks = {key: threading.Lock() for key in self._users}

    def get(self, key: Hashable, depth: int, build: Callable[[list[int]], Any], cores: Cores) -> _Part:
        def timed(depths: list[int]) -> _Part:
            began = time.perf_counter()
            return _Part(depths, build(depths), time.perf_counter() - began)

        if depth not in self._depths.get(key, ()):
            return timed([depth])
        lock = self._locks[key]
        if not lock.acquire(blocking=False):
            with cores.lending_mine(), lock:  # wait for the builder, who can use this core meanwhile
                pass
            return self.get(key, depth, build, cores)
        try:
            if key not in self._parts:
                self._parts[key] = timed(sorted(self._depths[key]))
            return self._parts[key]
        finally:
            lock.release()

    def release(self, needs: Needs) -> None:
        for key in needs.keys() & self._locks.keys():
            self._users[key] -= 1
            if self._users[key] <= 0:
                self._parts.pop(key, None)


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
        self.shared_seconds += part.seconds
        self.seconds_on_shared += time.perf_counter() - began
        return part.value, part.depths


def alone(jobs: int | None = None) -> Context:
    """The context of a model used outside a run: the caller's core, and the others to borrow."""
    cores = Cores(jobs or usable_cores())
    cores._idle.acquire()
    return Context(cores)


def usable_cores() -> int:
    from joblib import cpu_count  # it knows about containers' limits

    return int(cpu_count())
