"""Writes that must outlive a killed process, yet must not make a request wait for the database.

`append` is one write to a file, which the operating system keeps whatever becomes of the process. `drain`
later hands the rows to their writers in one transaction, and deletes the file. A process holds a lock on the
file it appends to, so any unlocked file is finished or orphaned, and any process may drain it. A crash between
commit and delete replays the file, so writers must ignore rows that they have already stored.
"""

import fcntl
import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import orjson
from django.conf import settings
from django.db import DataError, Error, IntegrityError, transaction

logger = logging.getLogger(__name__)

Writer = Callable[[list[Any]], None]

# Keeps each transaction, and the memory it needs, small after an outage.
_FILE_BYTES = 4 * 2**20

_writers: dict[str, Writer] = {}
_appending = threading.Lock()
_draining = threading.Lock()
_file: IO[bytes] | None = None
_written = 0
_staged: list[bytes] = []


def writer(kind: str) -> Callable[[Writer], Writer]:
    """Registers the function that stores rows of this kind. Kinds are stored in the order they were registered.

    Every process may meet every kind, so import the module from its app's `ready()`.
    """

    def register(function: Writer) -> Writer:
        _writers[kind] = function
        return function

    return register


def append(kind: str, row: Any) -> None:
    stage(kind, row)
    flush()


def stage(kind: str, row: Any) -> None:
    """The row is safe only after the next `flush`, which one caller can do for many."""
    _staged.append(orjson.dumps((kind, row), option=orjson.OPT_APPEND_NEWLINE))


def flush() -> None:
    global _file, _written
    with _appending:
        if not (lines := _staged[:]):
            return
        _file = _file or _open()
        try:
            _written += _file.write(b"".join(lines))
            _file.flush()
        except OSError:
            # The next row must not follow a torn one. These stay staged, so that each of their callers is told.
            _file = None
            raise
        del _staged[: len(lines)]
        if _written > _FILE_BYTES:
            _close()


def drain() -> None:
    """Stores all that this process has appended, and all that dead processes left."""
    flush()
    with _draining:
        with _appending:
            _close()
        for path in sorted(_folder().glob("*.jsonl")):
            _drain_file(path)


def _folder() -> Path:
    return settings.DATA_DIR / "journal"


def _open() -> IO[bytes]:
    _folder().mkdir(exist_ok=True)
    # It gets the name that `drain` looks for only once it is locked.
    path = _folder() / f"{time.time_ns()}-{os.getpid()}.new"
    file = path.open("ab")
    fcntl.flock(file, fcntl.LOCK_EX)
    path.rename(path.with_suffix(".jsonl"))
    return file


def _close() -> None:
    global _file, _written
    if _file:
        _file.close()
    _file, _written = None, 0


def _drain_file(path: Path) -> None:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not path.exists():
                return
            lines = file.readlines()
            if not _stored(lines) and (rejected := [line for line in lines if not _stored([line])]):
                path.with_suffix(".rejected").write_bytes(b"".join(rejected))
            path.unlink()
    except (BlockingIOError, FileNotFoundError):
        return


def _stored(lines: list[bytes]) -> bool:
    """False if the rows themselves are at fault. An outage raises, and leaves the file for the next time."""
    try:
        rows = defaultdict(list)
        for kind, row in map(orjson.loads, lines):
            rows[kind].append(row)
        with transaction.atomic():
            for kind in sorted(rows, key=list(_writers).index):
                _writers[kind](rows[kind])
    except Exception as error:
        # A database that is read-only after a failover, or not yet migrated, is an outage too.
        if isinstance(error, Error) and not isinstance(error, DataError | IntegrityError):
            raise
        logger.error("%d journal rows were not stored together: %s", len(lines), type(error).__name__)
        return False
    return True
