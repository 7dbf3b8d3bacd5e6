"""Ends a worker with every process that it has started.

Run as a script, this guards a worker against the death of its parent. A thread in the worker would not do,
because a model in C or Fortran may never let go of the interpreter's lock.
"""

import os
import signal
import sys
from contextlib import suppress


def kill_family(leader: int) -> None:
    """Its session and their descendants, because launchers such as mpirun leave the process group."""
    import psutil

    family = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == leader:
                member = psutil.Process(pid)
                member.suspend()  # so that it starts no more
                family.append(member)
                family += member.children(recursive=True)
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    for member in family:
        with suppress(psutil.Error):
            member.kill()


if __name__ == "__main__":
    sys.stdin.read()  # nothing is ever written, so this returns when the parent is gone
    kill_family(int(sys.argv[1]))
