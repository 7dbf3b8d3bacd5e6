"""Runs on a Dask cluster."""

import secrets
import sys
import time
from contextlib import ExitStack, suppress
from typing import Any

from numpy.typing import NDArray

try:
    import distributed
except ImportError:
    raise ValueError("a Dask cluster needs the extra [dask]: pip install distributed") from None

from varilens.runs.design import Rows
from varilens.runs.dispatch import Finished
from varilens.runs.executors import FuturePool, Parcel
from varilens.runs.job import Job
from varilens.runs.outcome import Reply

_RECOUNT_SECONDS = 1.0


class _Delivery(distributed.WorkerPlugin):
    """The scheduler hands a plugin once to each worker, even to one that joins later."""

    def __init__(self, parcel: Parcel) -> None:
        self.parcel = parcel


def _evaluate(name: str, rows: Rows, X: NDArray) -> Reply:
    delivery: Any = distributed.get_worker().plugins[name]
    return delivery.parcel.evaluate(rows, X)


class DaskPool(FuturePool):
    """``cluster`` is a scheduler's address, a cluster or a client."""

    def __init__(self, cluster: Any, job: Job, workers: int | None, timeout: float | None) -> None:
        name, delivery = f"varilens-{secrets.token_hex(8)}", _Delivery(Parcel(job, timeout))
        with ExitStack() as undo:
            client = cluster
            if not isinstance(cluster, distributed.Client):
                client = distributed.Client(
                    getattr(cluster, "scheduler_address", cluster), set_as_default=False
                )
                undo.callback(client.close)
            client.register_plugin(delivery, name=name)
            undo.callback(client.unregister_worker_plugin, name)
            self._undo = undo.pop_all()
        super().__init__(lambda rows, X: client.submit(_evaluate, name, rows, X, pure=False), 1)
        self._client, self._most = client, workers
        if not self._recount():
            print("Waiting for the Dask cluster to get a worker", file=sys.stderr)

    def collect(self, wait: float) -> list[Finished]:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            with suppress(OSError):  # the futures will tell if the scheduler is gone
                self._recount()
        return super().collect(wait)

    def close(self) -> None:
        with suppress(OSError, RuntimeError), self._undo:
            self._client.cancel(list(self._rows))

    def _recount(self) -> int:
        """Keep a few tasks waiting: that hides the latency, and lets an adaptive cluster grow."""
        self._counted = time.monotonic()
        threads = sum(self._client.nthreads().values())
        self.slots = self._most or 2 * threads + 2
        return threads
