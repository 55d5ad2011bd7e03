"""Addresses that lead from a figure to the rows behind it."""

from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from routing.usage import Selection


def to_activity(selection: Selection, **filters: Any) -> str:
    chosen = {"since": selection.period.start, "until": selection.period.end, **selection.only, **filters}
    written = {
        name: f"{value:%Y-%m-%dT%H:%M}" if isinstance(value, datetime) else value
        for name, value in chosen.items()
    }
    return f"{reverse('activity')}?{urlencode(written)}"
