"""A job's journey to another process.

The user's scripts and loose modules travel by value where they can. Workers then need no copy of the files,
and they run what is loaded here, even if a file or one of its variables has changed since.
"""

import importlib
import pickle
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType

from varilens.runs.identity import is_users
from varilens.runs.job import Job
from varilens.runs.outcome import StudyError, reason_for


def pack(job: Job) -> bytes:
    import cloudpickle

    loose = [module for name, module in list(sys.modules.items()) if _is_loose(name, module)]
    by_value = b""
    with ExitStack() as undo, suppress(Exception):
        for module in loose:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        by_value = cloudpickle.dumps(job)
    used = [module for module in loose if str(module.__file__).encode(errors="replace") in by_value]
    forms = [by_value] if by_value else []
    if used or not forms:  # some things only an import can make, such as the handle of a C library
        try:
            forms.append(cloudpickle.dumps(job))
        except Exception as error:
            if not forms:
                raise ValueError(
                    f"the model cannot be sent to another process ({error}): create that object inside the "
                    "model, or run it in this process with executor=ThreadPoolExecutor(1)"
                ) from error
    # Importing a module may set up a library that its functions need. One that is still being imported is
    # what has called us, and would do so again.
    imports = [module.__name__ for module in used if not getattr(module.__spec__, "_initializing", False)]
    return pickle.dumps(([str(Path(entry).absolute()) for entry in sys.path], imports, forms))


def unpack(packed: bytes) -> Job:
    path, imports, forms = pickle.loads(packed)
    sys.path += [entry for entry in path if entry not in sys.path]
    for name in imports:
        with suppress(Exception, SystemExit):  # a cluster may lack the file
            importlib.import_module(name)
    for form in forms:
        try:
            return pickle.loads(form)
        except (Exception, SystemExit) as error:
            reason = reason_for(error)
    raise StudyError(f"a worker cannot load the model: {reason}")


def _is_loose(name: str, module: object) -> bool:
    """Whether it is one of the user's Python files, outside any package."""
    if type(module) is not ModuleType or name == "__main__" or vars(module).get("__name__") != name:
        return False
    file = str(vars(module).get("__file__"))
    return file.endswith(".py") and is_users(name) and not Path(file).with_name("__init__.py").exists()
