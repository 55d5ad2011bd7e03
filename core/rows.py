"""Inserting many rows as plain SQL, where building model instances would cost several times as much."""

from collections.abc import Sequence
from itertools import chain

from django.db import connection, models

_ROWS_AT_ONCE = 20


def insert_statement(model: type[models.Model], columns: Sequence[str], count: int = 1) -> str:
    """For `cursor.executemany`."""
    names = ", ".join(map(connection.ops.quote_name, columns))
    row = f"({', '.join(['%s'] * len(columns))})"
    return f"INSERT INTO {model._meta.db_table} ({names}) VALUES {', '.join([row] * count)}"


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[tuple]) -> None:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "sqlite":
            # SQLite lets go of the interpreter's lock for each statement, and getting it back is slow.
            whole = len(rows) - len(rows) % _ROWS_AT_ONCE
            groups = [list(chain(*rows[at : at + _ROWS_AT_ONCE])) for at in range(0, whole, _ROWS_AT_ONCE)]
            cursor.executemany(insert_statement(model, columns, _ROWS_AT_ONCE), groups)
            cursor.executemany(insert_statement(model, columns), rows[whole:])
            return
        # A statement for each row would cost both ends much more.
        names = ", ".join(map(connection.ops.quote_name, columns))
        with cursor.copy(f"COPY {model._meta.db_table} ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
