"""Inserting many rows as plain SQL, where building model instances would cost several times as much."""

from collections.abc import Sequence

from django.db import connection, models


def insert_statement(model: type[models.Model], columns: Sequence[str]) -> str:
    """For `cursor.executemany`."""
    names = ", ".join(map(connection.ops.quote_name, columns))
    return f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({', '.join(['%s'] * len(columns))})"
