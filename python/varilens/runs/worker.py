"""The life of a local worker. The fork server imports this, and so all that a worker needs but its model."""

import os
import pickle
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

import cloudpickle  # noqa: F401

from varilens.runs.outcome import StudyError
from varilens.runs.packing import unpack


def work(channel: int) -> None:
    """Load the job and say so, then answer batches until the connection closes."""
    os.set_inheritable(channel, False)
    sys.stdout = sys.stderr
    sys.path_importer_cache.clear()  # the server has looked at these folders, perhaps long ago
    with Connection(channel) as connection, suppress(EOFError, ConnectionError):
        try:
            packed, batch = connection.recv_bytes(), connection.recv_bytes()
            job = unpack(packed)
            connection.send_bytes(pickle.dumps(None))
            while True:
                connection.send_bytes(pickle.dumps(job.evaluate(*pickle.loads(batch))))
                batch = connection.recv_bytes()
        except (StudyError, OSError) as error:
            connection.send(error)
