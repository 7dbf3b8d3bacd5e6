"""Paths as users give them, and writing a file without ever leaving half of one."""

import os
from pathlib import Path

FilePath = str | os.PathLike[str]


def as_path(value: FilePath, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ValueError(f"{name} must be the path of a file, not {value!r}")
    return Path(value)


def write_whole(target: FilePath, content: bytes) -> None:
    """Write a file. An existing one keeps its permissions, and is replaced only once the new is on disk."""
    path = as_path(target, "the target")
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_bytes(content)
        return
    path = path.resolve()
    draft = path.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(target)) from None
    finally:
        draft.unlink(missing_ok=True)
