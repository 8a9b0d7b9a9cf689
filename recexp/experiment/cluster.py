"""Running trials on a Dask cluster, with the data sent once to each worker."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from recexp import __version__
from recexp.core.errors import InputError, RunStoppedError, import_extra
from recexp.experiment.record import Outcome
from recexp.experiment.workers import Workers
from recexp.models.registry import unsealed_edits

_CONNECT_SECONDS = 10


def _version() -> str:
    return __version__ + unsealed_edits()


@contextmanager
def on_cluster(address: str, workers: Workers) -> Iterator[tuple[Callable[..., Outcome], int]]:
    """What stands in for `workers.run`, and how many trials keep the cluster busy."""
    distributed = import_extra("distributed", "cluster", "--scheduler")
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its failures are reported below, once
    with ExitStack() as stack:
        try:
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_SECONDS))
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
            if set(client.run(_version).values()) != {_version()}:
                raise ImportError("a worker has another version of recexp")
            remote = client.scatter(workers, broadcast=True, hash=False)
            threads = sum(client.nthreads().values())
        except Exception as error:  # Dask has no one type for a bad address, a timeout or a missing module
            raise InputError(
                f"--scheduler {address}: {error}. Check the address, and that workers with recexp {_version()} "
                "have joined."
            ) from error

        def run(*job: Any) -> Outcome:
            try:
                # Wrapped, or Dask would search the arguments for its own keys and copy every dataclass.
                return client.submit(lambda workers: workers.run(*job), remote, pure=False).result()
            except Exception as error:  # a trial reports its own failure, so this is the cluster's
                raise RunStoppedError(
                    f"the cluster lost its scheduler or its workers ({type(error).__name__})"
                ) from error

        yield run, 2 * threads
