"""Paging by position rather than offset: a late page costs no more than the first, and none repeats a row."""

import base64
import json
from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from core.errors import Invalid


@dataclass(frozen=True)
class Slice:
    rows: list[Any]
    next_cursor: str | None


def slice_after(rows: QuerySet[Any], cursor: str | None, size: int) -> Slice:
    """`rows` is ordered by its own non-null columns, the last of them unique, as in ("-at", "-id")."""
    ordering = [str(column) for column in rows.query.order_by] or ["-pk"]
    rows = rows.order_by(*ordering)
    if cursor:
        try:
            rows = rows.filter(_after(ordering, _decode(cursor)))
        except (ValueError, TypeError, ValidationError, RecursionError):
            raise Invalid(
                {"cursor": "This is not a position in this list. Start from its first page."}
            ) from None
    found = list(rows[: size + 1])
    if len(found) <= size:
        return Slice(found, None)
    last = found[size - 1]
    columns = [column.lstrip("-") for column in ordering]
    position = [str(last[column] if isinstance(last, dict) else getattr(last, column)) for column in columns]
    return Slice(found[:size], base64.urlsafe_b64encode(json.dumps(position).encode()).decode())


def _decode(cursor: str) -> list[str]:
    position = json.loads(base64.urlsafe_b64decode(cursor))
    if b"\0" in "".join(position).encode():
        raise ValueError
    return list(position)


def _after(ordering: list[str], position: list[str]) -> Q:
    later = Q()
    for column, value in reversed(list(zip(ordering, position, strict=True))):
        beyond = f"{column[1:]}__lt" if column.startswith("-") else f"{column}__gt"
        # The outer inclusive bound is what lets the database seek in an index.
        later = Q((f"{beyond}e", value)) & (Q((beyond, value)) | later) if later else Q((beyond, value))
    return later
