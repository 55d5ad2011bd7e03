"""Tells gateway processes that something they keep a copy of (configuration, keys, steering) has changed."""

from collections.abc import Callable

from django.db import transaction
from django.db.models import F

from core.models import Revision

listeners: list[Callable[[], None]] = []


def announce() -> None:
    """Call inside the changing transaction. This process reloads on commit, the others at their next poll."""
    Revision.objects.get_or_create(pk=1)
    Revision.objects.update(number=F("number") + 1)
    for listener in listeners:
        transaction.on_commit(listener, robust=True)


def revision() -> int:
    return Revision.objects.values_list("number", flat=True).first() or 0
