"""The life of a local worker. The fork server imports this, and so all that a worker needs but its model."""

import atexit
import ctypes
import encodings.utf_8_sig  # noqa: F401  for a program's output
import gc
import io
import os
import pickle
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

import cloudpickle  # noqa: F401
import numpy as np

from varilens.runs.outcome import StudyError
from varilens.runs.packing import unpack


def work(channel: int) -> None:
    os.set_inheritable(channel, False)
    sys.stdout = sys.stderr
    sys.path_importer_cache.clear()  # the server has looked at these folders, perhaps long ago
    np.random.seed()  # noqa: NPY002  or every fork would draw the server's numbers
    modules = len(sys.modules)
    _answer(channel)
    # Unloading NumPy takes longer than a thousand quick runs, and only a model's own modules need it.
    if len(sys.modules) == modules and threading.active_count() == 1:
        atexit._run_exitfuncs()
        files = [each for each in gc.get_objects() if issubclass(type(each), io.IOBase)]
        for file in (*files, sys.__stdout__, sys.__stderr__):
            with suppress(Exception):
                file.flush()  # type: ignore[union-attr]
        del files
        gc.collect()
        ctypes.PyDLL(None).exit(0)  # unlike os._exit, this flushes the files of C and Fortran


def _answer(channel: int) -> None:
    """Load the job and say so, then answer batches until the connection closes."""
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
