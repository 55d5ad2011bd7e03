"""Filters for numbers and times. Each shows a missing value as a dash."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html

register = template.Library()


def _figure(show: Callable[..., str]) -> Any:
    @wraps(show)
    def show_or_dash(value: Any, *arguments: Any) -> str:
        missing = value is None or value == "" or (isinstance(value, float) and not math.isfinite(value))
        return "–" if missing else show(value, *arguments)

    return register.filter(show_or_dash)


@_figure
def number(value: Any, digits: int = 0) -> str:
    return f"{float(value):,.{digits}f}"


@_figure
def money(dollars: Any) -> str:
    """Cents from 10 cents up, and two significant digits below, since one request costs far less."""
    size = abs(float(dollars))
    digits = 2 if size >= 0.1 or size < 1e-9 else 1 - math.floor(math.log10(size))
    return f"{'−' if float(dollars) <= -1e-9 else ''}${size:,.{digits}f}"


@_figure
def percent(rate: Any, digits: int = 1) -> str:
    """Takes a rate from 0 to 1."""
    return f"{float(rate) * 100:,.{digits}f}".removesuffix(".0").replace("-", "−") + "%"


@_figure
def points(difference: Any) -> str:
    """A difference of two rates, in percentage points."""
    return f"{round(float(difference) * 100, 1) + 0:g}".replace("-", "−")


@_figure
def tokens(count: Any) -> str:
    for least, unit, suffix in ((999.95e6, 1e9, "B"), (999.95e3, 1e6, "M"), (1e4, 1e3, "k")):
        if abs(float(count)) >= least:
            return f"{float(count) / unit:,.1f}".removesuffix(".0") + suffix
    return number(count)


@_figure
def milliseconds(value: Any) -> str:
    if value >= 999.5:
        return f"{value / 1000:,.1f} s"
    return f"{value:.1f} ms" if 0 < value < 10 else f"{value:.0f} ms"


@_figure
def when(moment: datetime) -> str:
    """The date and time. The browser rewrites it in the reader's time zone."""
    moment = moment.astimezone(UTC)
    return format_html(
        '<time datetime="{}" data-local>{}</time>', moment.isoformat(), f"{moment:%d %b %Y, %H:%M} UTC"
    )


@_figure
def ago(moment: datetime) -> str:
    """As in "5 min ago" or "in 3 d", with the exact time on hover."""
    seconds = (timezone.now() - moment).total_seconds()
    words = "just now"
    for unit, name in ((86400, "d"), (3600, "h"), (60, "min")):
        if abs(seconds) >= unit:
            span = f"{round(abs(seconds) / unit)} {name}"
            words = f"{span} ago" if seconds > 0 else f"in {span}"
            break
    return format_html('<time datetime="{}">{}</time>', moment.isoformat(), words)
