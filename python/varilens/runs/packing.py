"""A job's journey to another process.

A worker must run what is loaded here. It imports the user's modules if that gives the very same model, and
otherwise takes a copy of their code and values: a file or a variable may have changed, or a cluster lack it.
"""

import os
import pickle
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from contextvars import ContextVar

from varilens.runs.identity import fingerprint
from varilens.runs.job import Job
from varilens.runs.noise import Generators
from varilens.runs.outcome import StudyError, reason_for
from varilens.runs.sources import users_modules

_loading = ContextVar("whether a worker is importing its model", default=False)


def refuse_while_loading() -> None:
    """Runs that an import starts would multiply, or wait for a store that their own study holds."""
    if _loading.get():
        raise ValueError(
            "importing the model's module starts runs of its own; put those under if __name__ == '__main__'"
        )


def pack(job: Job) -> bytes:
    own = {name: file for name, file in users_modules().items() if file.endswith(".py")}
    copy = _pickled(job, own)
    imported = None
    if isinstance(copy, Exception) or any(os.fsencode(file) in copy for file in own.values()):
        # A module that is still being imported is what has called us, and would do so again.
        callers = [name for name in own if getattr(sys.modules[name].__spec__, "_initializing", False)]
        imported = _pickled(job, callers)
    forms = [form if isinstance(form, bytes) else None for form in (imported, copy)]
    if not any(forms):
        raise ValueError(
            f"the model cannot be sent to another process ({copy!s}): create that object inside the "
            "model, or run it in this process with executor=ThreadPoolExecutor(1)"
        )
    mark = forms[0] and fingerprint(job.model)
    path = list(map(os.path.abspath, sys.path))
    return pickle.dumps((path, mark, *forms))


def unpack(packed: bytes) -> Job:
    path, mark, by_import, by_value = pickle.loads(packed)
    sys.path += [entry for entry in path if entry not in sys.path]
    job = _same_job(mark, by_import, by_value)
    if by_value is None or b"random" in by_value:  # which spares other models the search
        job.generators = Generators(job.model)
    return job


def _same_job(mark: str | None, by_import: bytes | None, by_value: bytes | None) -> Job:
    imported = _loaded(by_import)
    if isinstance(imported, Job) and fingerprint(imported.model) == mark:
        return imported
    if isinstance(copy := _loaded(by_value), Job):
        return copy
    if not isinstance(imported, Job):
        raise StudyError(f"a worker cannot load the model: {copy or imported}")
    # Some things only an import can make, such as the handle of a C library.
    raise StudyError(
        "the model holds something that cannot be copied to a worker, and importing it there gives other "
        "code or values than it has here. Set such values in the module's file or inside the model, and "
        "start Python again; or run it in this process with executor=ThreadPoolExecutor(1)"
    )


def _pickled(job: Job, by_value: Iterable[str]) -> bytes | Exception:
    import cloudpickle

    with ExitStack() as undo:
        for name in set(by_value) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        try:
            return cloudpickle.dumps(job)
        except Exception as error:
            return error


def _loaded(form: bytes | None) -> Job | str | None:
    """The job, or why it does not load."""
    token = _loading.set(True)
    try:
        return pickle.loads(form) if form else None
    except (Exception, SystemExit) as error:
        return reason_for(error)
    finally:
        _loading.reset(token)
