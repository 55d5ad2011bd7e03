"""Inserting many rows as plain SQL, where building model instances would cost several times as much."""

from collections.abc import Sequence

from django.db import connection, models


def insert_statement(model: type[models.Model], columns: Sequence[str]) -> str:
    """For `cursor.executemany`."""
    names = ", ".join(map(connection.ops.quote_name, columns))
    return f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({', '.join(['%s'] * len(columns))})"


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[tuple]) -> None:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "sqlite":
            cursor.executemany(insert_statement(model, columns), rows)
            return
        # A statement for each row would cost both ends much more.
        names = ", ".join(map(connection.ops.quote_name, columns))
        with cursor.copy(f"COPY {model._meta.db_table} ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
