"""Recurring work for Celery beat."""

from collections.abc import Callable
from typing import Any

from celery import shared_task

entries: dict[str, dict[str, Any]] = {}


def every(seconds: float) -> Callable[[Callable[[], None]], Any]:
    """Makes a function in an app's tasks.py a recurring task. Keep it short: start a job for long work."""

    def register(function: Callable[[], None]) -> Any:
        name = f"{function.__module__}.{function.__name__}"
        # Ticks that no worker took in time are dropped, so they do not pile up.
        entries[name] = {"task": name, "schedule": seconds, "options": {"expires": seconds * 2}}
        return shared_task(name=name)(function)

    return register
