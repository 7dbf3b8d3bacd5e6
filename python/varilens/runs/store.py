"""The SQLite file that keeps every finished run.

A run is filed under its exact input values, so no order of finishing, and no change to the design, can pair
it with another row. Stores must open in every later release: see tests/runs/kept.
"""

import json
import random
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from varilens._files import FilePath, as_path
from varilens.runs.outcome import Outcome

VERSION = 1
_APPLICATION = int.from_bytes(b"VLRS")
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL);
CREATE TABLE runs (
    inputs TEXT NOT NULL, repeat INTEGER NOT NULL, layout TEXT, outputs BLOB, failure TEXT,
    PRIMARY KEY (inputs, repeat)
);
COMMIT;
"""
_SYNC_SECONDS = 1.0


@contextmanager
def open_store(path: FilePath) -> Iterator["Store"]:
    """Open or create a store, and hold it alone: whoever comes second waits."""
    path = as_path(path, "store")
    try:
        with closing(_connect(path)) as connection:
            yield Store(connection, path)
    except sqlite3.OperationalError as error:
        raise OSError(
            f"the run store {path} cannot be written ({error}); the runs in it are safe. Check the free "
            "space and the permissions, then run the same command again"
        ) from None
    except sqlite3.DatabaseError as error:
        raise ValueError(f"{path} is not a varilens run store, or it is damaged: {error}") from None


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    announced = False
    while True:
        connection = sqlite3.connect(path.absolute(), timeout=0, isolation_level=None)
        try:
            _prepare(connection, path)
        except BaseException as error:
            connection.close()  # also while waiting, or two that wait would block each other
            if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                raise
        else:
            return connection
        if not announced:
            print(f"Waiting for another process to finish with {path}", file=sys.stderr)
            announced = True
        time.sleep(random.SystemRandom().uniform(0.05, 0.3))


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    def value(query: str) -> Any:
        return connection.execute(query).fetchone()[0]

    # With an exclusive lock the write-ahead log needs no shared memory, which network file systems lack.
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    connection.executescript("BEGIN EXCLUSIVE; COMMIT")
    is_new = value("SELECT count(*) FROM sqlite_master") == 0
    if not is_new and value("PRAGMA application_id") != _APPLICATION:
        raise ValueError(f"{path} is not a varilens run store, but another program's database")
    if (version := value("PRAGMA user_version")) > VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than this release's {VERSION}: "
            "upgrade varilens"
        )
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")  # `Store.add` syncs
    if is_new:
        connection.executescript(_SCHEMA)


class Store:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self.path = path
        self._synced = 0.0

    def __len__(self) -> int:
        return self._connection.execute("SELECT count(*) FROM runs").fetchone()[0]

    def fact(self, name: str) -> Any:
        found = self._connection.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return found and found[0]

    def note(self, name: str, value: str | bytes) -> None:
        self._connection.execute("REPLACE INTO facts VALUES (?, ?)", [name, value])

    def claim(self, columns: Sequence[str] | int, same_model: bool, **fingerprints: str) -> None:
        """Make sure that the runs are for these columns, and for whatever each fingerprint stands for."""
        described = json.dumps(columns)
        unknown = [what for what, mark in fingerprints.items() if not self.fact(f"{what} {mark}")]
        if not unknown and self.fact("columns") == described:
            return
        if not self._connection.execute("SELECT 1 FROM runs WHERE failure IS NULL LIMIT 1").fetchone():
            # Nothing of value is here, as when a model that always failed has been mended.
            self._connection.executescript("BEGIN; DELETE FROM runs; DELETE FROM facts; COMMIT")
            self.note("columns", described)
        elif self.fact("columns") != described:
            raise ValueError(
                f"{self.path} holds runs for other inputs ({self.fact('columns')}, not {described}): "
                "use another store"
            )
        elif not same_model:
            what = "another model, or an earlier version of it" if "model" in unknown else "other inputs"
            raise ValueError(
                f"{self.path} holds runs that were made for {what}. Use another store, or, if those runs "
                "are still right, say so with --same-model (in Python, same_model=True)"
            )
        for what, mark in fingerprints.items():
            self.accept(what, mark)

    def accept(self, what: str, fingerprint: str) -> None:
        self.note(f"{what} {fingerprint}", "accepted")

    def find(self, key: str, repeat: int) -> Outcome | None:
        query = "SELECT layout, outputs, failure FROM runs WHERE inputs = ? AND repeat = ?"
        found = self._connection.execute(query, (key, repeat)).fetchone()
        return found and (found[:2] if found[2] is None else found[2])

    def add(self, keys: Iterable[tuple[str, int]], outcomes: Iterable[Outcome]) -> None:
        """Commit runs. That is enough to outlive this process; to outlive a power cut, they need a sync."""
        due = time.monotonic() - self._synced > _SYNC_SECONDS
        if due:
            self._connection.execute("PRAGMA synchronous = FULL")
        with self._connection:
            self._connection.execute("BEGIN")
            self._connection.executemany(
                "REPLACE INTO runs VALUES (?, ?, ?, ?, ?)",
                (
                    (*key, *((None, None, outcome) if isinstance(outcome, str) else (*outcome, None)))
                    for key, outcome in zip(keys, outcomes, strict=True)
                ),
            )
        if due:
            self._connection.execute("PRAGMA synchronous = NORMAL")
            self._synced = time.monotonic()
