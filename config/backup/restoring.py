"""Restoring a backup: at the schema it was made with, which the usual migrations then bring up to date."""

import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from django.apps.registry import Apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model

from accounts import audit
from config import installation
from config.backup import FORMAT, VERSION, cells
from config.backup.writing import applied_state, tables
from core import changes, journal
from core.errors import Refused

# Every change is audited, so an installation with no row in these holds only what `init` stored.
_SIGNS_OF_USE = ("accounts.auditentry", "accounts.member", "routing.activity")
_BATCH_BYTES = 2**21
_DAMAGED = "The backup is damaged or cut short. Nothing was restored."


@dataclass(frozen=True)
class Restored:
    made_at: str
    rows: int
    replaced_nuls: int


def restore(actor: audit.Actor, source: IO[bytes]) -> Restored:
    """A backup that cannot be read to its end leaves the database as it was."""
    lines = gzip.GzipFile(mode="rb", fileobj=source)
    header = _header(lines)
    reader, waiting = cells.Reader(header["secretKey"]), list[Path]()
    with installation.sole_server(), installation.setting_up():
        try:
            # SQLite can switch its checks off only outside a transaction.
            with connection.constraint_checks_disabled(), transaction.atomic():
                _clear_unused()
                apps = _migrate_to({(app, name) for app, name in header["migrations"]})
                rows = _load(apps, lines, reader, waiting)
            for path in waiting:
                path.rename(path.with_suffix(".jsonl"))
        finally:
            for path in waiting:
                path.unlink(missing_ok=True)
        installation.bring_up_to_date()
        journal.drain()
        with transaction.atomic():
            audit.record(actor, "installation.restore", made_at=header["createdAt"], rows=rows)
            changes.announce()
    return Restored(header["createdAt"], rows, reader.replaced_nuls)


def _header(lines: gzip.GzipFile) -> dict[str, Any]:
    try:
        header = json.loads(lines.readline(2**20))
    except (OSError, EOFError, ValueError, zlib.error):
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise Refused("This is not a file that `turnout backup` wrote.")
    if header["version"] > VERSION:
        raise Refused("The backup was made by a newer release. Upgrade Turnout, then restore it.")
    return header


def _clear_unused() -> None:
    migrations, apps = applied_state()
    models = tables(apps)
    if any(model._base_manager.exists() for model in models if model._meta.label_lower in _SIGNS_OF_USE):
        raise Refused(
            f"The installation in {installation.place()} is in use, and a restore overwrites nothing. "
            "Restore into a new TURNOUT_DATA_DIR or an empty database."
        )
    with connection.schema_editor() as editor:
        for model in models:
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(model._meta.db_table)})
        if migrations:
            editor.execute("DELETE FROM django_migrations")


def _migrate_to(applied: set[tuple[str, str]]) -> Apps:
    executor = MigrationExecutor(connection)
    loader = executor.loader
    replaced = {key for migration in loader.replacements.values() for key in migration.replaces}
    if unknown := applied - set(loader.graph.nodes) - replaced:
        raise Refused(
            f"The backup was made by a newer release: it has the migration {'.'.join(min(unknown))}. "
            "Upgrade Turnout, then restore it."
        )
    # The backup may stop in the middle of migrations that have been squashed since.
    loader.replace_migrations = False  # type: ignore[attr-defined]
    loader.build_graph()
    whole = executor.migration_plan(loader.graph.leaf_nodes(), clean_start=True)
    wanted = [step for step in whole if (step[0].app_label, step[0].name) in applied]
    names = {(migration.app_label, migration.name) for migration, _ in wanted}
    plan = [step for step in wanted if not names.intersection(step[0].replaces)]
    return executor.migrate([], plan).apps


def _load(apps: Apps, lines: gzip.GzipFile, reader: cells.Reader, waiting: list[Path]) -> int:
    table, count, promised = None, 0, None
    for item, size in _items(lines):
        if isinstance(item, list) and table:
            table.add(item, size)
            count += 1
            continue
        if table:
            table.flush()
        if "table" in item:
            table = _Table(apps.get_model(item["table"]), item["columns"], reader)
        elif "journal" in item:
            waiting.append(path := settings.DATA_DIR / "journal" / f"0-{len(waiting):06}.restoring")
            path.parent.mkdir(exist_ok=True)
            path.write_text(reader.rekeyed("".join(item["journal"])), encoding="utf-8")
        else:
            promised = item["rows"]
    if promised != count:
        raise Refused(_DAMAGED)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), tables(apps)):
            cursor.execute(statement)
    connection.check_constraints()
    return count


def _items(lines: gzip.GzipFile) -> Iterator[tuple[Any, int]]:
    try:
        for line in lines:
            yield json.loads(line), len(line)
    except (OSError, EOFError, ValueError, zlib.error):
        raise Refused(_DAMAGED) from None


class _Table:
    """Plain SQL, because saving a model would stamp it with today's date."""

    def __init__(self, model: type[Model], columns: list[str], reader: cells.Reader) -> None:
        fields: list[Any] = [model._meta.get_field(name) for name in columns]
        self._name, quote = model._meta.db_table, connection.ops.quote_name
        self._insert = (
            f"INSERT INTO {quote(self._name)} ({', '.join(quote(field.column) for field in fields)}) "
            f"VALUES ({', '.join(['%s'] * len(fields))})"
        )
        self._readers = [reader.of(field) for field in fields]
        self._rows: list[list[Any]] = []
        self._bytes = 0
        # A migration may have stored rows that the backup has too.
        connection.cursor().execute(f"DELETE FROM {quote(self._name)}")

    def add(self, row: list[Any], size: int) -> None:
        try:
            pairs = zip(self._readers, row, strict=True)
            self._rows.append([None if value is None else read(value) for read, value in pairs])
        except (ValueError, TypeError):
            raise Refused(_DAMAGED) from None
        self._bytes += size
        if self._bytes > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        try:
            with connection.cursor() as cursor:
                cursor.executemany(self._insert, self._rows)
        except (DataError, IntegrityError) as error:
            cause = str(error).partition("\n")[0]
            raise Refused(f"A row of {self._name} cannot be stored: {cause}. Nothing was restored.") from None
        self._rows, self._bytes = [], 0
