"""Recognises a prompt that came through the gateway as local-only, by what Activity kept of it."""

from collections.abc import Iterator

from django.db.models.functions import Left

from routing.models import Activity
from routing.redaction import PREVIEW_LENGTH, preview


def opening_of(prompt: str) -> str:
    """As much of a prompt as every member may see."""
    return preview(prompt.strip(), "Redacted").text.strip()


def openings_of(prompt: str) -> set[str]:
    """How its entry would begin, masked or not."""
    return {opening_of(prompt), prompt[:PREVIEW_LENGTH].strip()}


def local_only_openings() -> Iterator[str]:
    seen = Activity.objects.filter(local_only=True).annotate(opening=Left("preview", PREVIEW_LENGTH))
    return (text.strip() for text in seen.values_list("opening", flat=True).distinct().iterator())


def came_local_only(prompt: str) -> bool:
    return bool(openings_of(prompt).intersection(local_only_openings()))
