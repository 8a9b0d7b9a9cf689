"""A joblib backend on a Dask cluster, with the data sent once to each worker."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Any

from joblib._dask import DaskDistributedBackend

from recexp import __version__
from recexp.core.errors import InputError, RunStoppedError, import_extra

_CONNECT_SECONDS = 10


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        # Told of one job, joblib would run everything here and leave the worker idle.
        return max(super().effective_n_jobs(n_jobs), 2)

    def submit(self, func: Any, callback: Callable[[Any], Any]) -> Future[Any]:
        # joblib hears nothing of a task that Dask gives up on, and would wait for ever.
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if not isinstance(out, list):
            raise RunStoppedError(f"the cluster lost its scheduler or its workers ({type(out).__name__})")
        return out


def _version() -> str:
    return __version__


@contextmanager
def cluster_backend(address: str, data: Any) -> Iterator[Any]:
    distributed = import_extra("distributed", "cluster", "--scheduler")
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its failures are reported below, once
    with ExitStack() as stack:
        try:
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_SECONDS))
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
            if set(client.run(_version).values()) != {__version__}:
                raise ImportError("a worker has another version of recexp")
            backend = _Backend(client=client, scatter=[data])
        except Exception as error:  # Dask has no one type for a bad address, a timeout or a missing module
            raise InputError(
                f"--scheduler {address}: {error}. Check the address, and that workers with recexp {__version__} "
                "have joined."
            ) from error
        try:
            yield backend
        except (TimeoutError, ConnectionError, distributed.comm.CommClosedError) as error:
            raise RunStoppedError(f"the cluster stopped answering ({type(error).__name__})") from error
