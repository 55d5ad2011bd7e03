"""Writing a backup while the installation goes on working."""

import gzip
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from django.apps.registry import Apps
from django.conf import settings
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model
from django.utils import timezone

from config.backup import FORMAT, VERSION, cells
from core.errors import Refused

# Answers on their way to the judge; sign-in sessions and signs of life; and what Django makes for itself.
LEFT_OUT = {
    "feedback.waitinganswer",
    "sessions.session",
    "core.heartbeat",
    "contenttypes.contenttype",
    "auth.permission",
}
# The same answers, while they are still in the journal.
_FOR_THE_JUDGE = b'["sample",'


def write_backup(target: IO[bytes]) -> int:
    """Returns the number of rows."""
    encode = json.JSONEncoder(default=cells.written, separators=(",", ":")).encode
    with gzip.GzipFile("", "wb", 3, target) as packed, _held_journal() as journal, _snapshot():
        for line in _lines(journal):
            packed.write(f"{encode(line)}\n".encode())
    return line["rows"]


def applied_state() -> tuple[list[tuple[str, str]], Apps]:
    """The applied migrations and their models, which are older than the code's until `init` has upgraded."""
    loader = MigrationLoader(connection)
    applied = sorted(loader.applied_migrations)
    known = [key for key in applied if key in loader.graph.nodes]
    replaced = {key for migration in loader.replacements.values() for key in migration.replaces}
    if unknown := set(applied) - set(known) - replaced:
        raise Refused(
            f"The database belongs to another release: it has the migration {'.'.join(min(unknown))}."
        )
    return applied, loader.project_state(known).apps


def tables(apps: Apps) -> list[type[Model]]:
    found = apps.get_models(include_auto_created=True)
    return sorted((model for model in found if not model._meta.proxy), key=lambda model: model._meta.label)


def _lines(journal: list[IO[bytes]]) -> Iterator[Any]:
    migrations, apps = applied_state()
    if not migrations:
        raise Refused("There is no installation in this database, so nothing to back up.")
    yield {
        "format": FORMAT,
        "version": VERSION,
        "createdAt": timezone.now(),
        "secretKey": settings.SECRET_KEY,
        "migrations": migrations,
    }
    count = 0
    for model in tables(apps):
        if model._meta.label_lower in LEFT_OUT:
            continue
        fields = model._meta.local_concrete_fields
        yield {"table": model._meta.label_lower, "columns": [field.name for field in fields]}
        rows = model._base_manager.order_by()
        # Few at a time, since one may be a whole transcript. In a short table it may be a whole configuration.
        at_once = min(50, 1 + rows.count() // 1000)
        for row in rows.values_list(*map(cells.selected, fields)).iterator(at_once):
            count += 1
            yield row
    for file in journal:
        # The last line may be half written.
        whole = (line for line in file if line.endswith(b"\n"))
        yield {"journal": [line.decode() for line in whole if not line.startswith(_FOR_THE_JUDGE)]}
    yield {"rows": count}


@contextmanager
def _held_journal() -> Iterator[list[IO[bytes]]]:
    """Opened before the snapshot, so that a row that moves to the database meanwhile is in one or both."""
    files: list[IO[bytes]] = []
    try:
        for path in sorted((settings.DATA_DIR / "journal").glob("*.jsonl")):
            with suppress(FileNotFoundError):
                files.append(path.open("rb"))
        yield files
    finally:
        for file in files:
            file.close()


@contextmanager
def _snapshot() -> Iterator[None]:
    """All reads see one moment, and no writer waits."""
    if connection.vendor == "sqlite":
        # Django would begin with the write lock.
        connection.cursor().execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            connection.cursor().execute("ROLLBACK")
    else:
        with transaction.atomic():
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
