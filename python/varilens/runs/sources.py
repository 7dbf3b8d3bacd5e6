"""Where a model's code comes from: the user's own files, or an installed package."""

import hashlib
import os
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from varilens._files import FilePath
from varilens.runs.outcome import StudyError

_STABLE = {"varilens", "numpy", "scipy", "pandas", *sys.stdlib_module_names}  # a new release is no new model
_INSTALLED = (f"{Path(os.__file__).parent}/", f"{Path(__file__).parents[1]}/")


def file_digest(path: Path) -> Any:
    """Of a file's content, or of every file in a folder."""
    if path.is_dir():
        return {each.name: file_digest(each) for each in sorted(path.iterdir()) if each.name != "__pycache__"}
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class Watch:
    """Files that a model reads anew in each run. If one changed, the runs of two models would mix."""

    def __init__(self, paths: Iterable[FilePath] = ()) -> None:
        self._stamps = {Path(path).absolute(): _stamp(Path(path)) for path in paths}

    def require_unchanged(self) -> None:
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise StudyError(
                    f"{path} is part of the model, and has changed; the runs from before that are kept. "
                    "Start again (in Python, with a new Program). A file that the runs write must not be in "
                    "'files', nor be an argument by itself: write --option=PATH"
                )


def _stamp(path: Path) -> Any:
    if path.is_dir():
        return {each.name: _stamp(each) for each in path.iterdir() if each.name != "__pycache__"}
    return path.exists() and (path.stat().st_size, path.stat().st_mtime_ns)


def is_users(module: str | None) -> bool:
    """Whether a module is the user's own, and not installed."""
    loaded = sys.modules.get(module or "")
    file = getattr(loaded, "__file__", None)
    if module == "__main__" or loaded is None:
        return True
    if file is None:  # built in, or a folder of modules
        return str(module).partition(".")[0] not in _STABLE
    return not is_installed(file)


def is_wrapper(value: Any) -> bool:
    """Whether a library has only compiled or cached a function, as Numba and lru_cache do."""
    return "__wrapped__" in getattr(value, "__dict__", ()) and not is_users(type(value).__module__)


@cache
def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED) or "site-packages" in file or "dist-packages" in file


def users_modules() -> dict[str, str]:
    """The file of each loaded module that is the user's own, by the module's name."""
    return {
        name: file
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType and isinstance(file := module.__dict__.get("__file__"), str)
        if not is_installed(file) and name != "__main__" and module.__dict__.get("__name__") == name
    }


@cache
def release(module: str) -> Any:
    """The installer's checksums of a package: people reinstall their own without raising its version."""
    package, dot, _ = module.partition(".")
    if package in _STABLE:
        return None
    if dot:
        return release(package)
    from importlib.metadata import distributions

    records = (each.read_text("RECORD") or "" for each in distributions())
    starts = (f"{package}/", f"{package}.")
    checksums = {
        line
        for record in records
        if package in record
        for line in record.splitlines()
        if line.startswith(starts) and "__pycache__" not in line
    }
    return "\n".join(sorted(checksums)) or str(getattr(sys.modules.get(package), "__version__", ""))


def library(file: str) -> Any:
    """Compiled code has only its file to show."""
    return file_digest(Path(file)) if Path(file).is_file() else Path(file).name
