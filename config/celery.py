"""The entry point of the worker and beat: `celery -A config.celery worker`."""

import os
from typing import Any

from celery import Celery

from core import schedule

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")

app = Celery("turnout")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
# The current app is per thread; views and the gateway send jobs from threads of their own.
app.set_default()


@app.on_after_finalize.connect
def _schedule_recurring_work(sender: Celery, **_: Any) -> None:
    sender.conf.beat_schedule = schedule.entries
