"""The job that sorts what the gateway recorded, and stores what has gone idle."""

import time
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from core import jobs
from core.models import Job
from core.schedule import every
from graders.capture import closing, keys, outcomes, sorting
from graders.models import CaptureBatch

JOB = "capture"
# By then, a turn that another web process answered earlier is in the queue too.
_SETTLING = timedelta(seconds=1)
# After this long the job ends and the sweep starts another, so that other jobs get a turn at the thread.
_SHIFT_SECONDS = 120


@every(5)
def sweep_captures() -> None:
    if CaptureBatch.objects.exists() or closing.idle(timezone.now()).exists():
        with suppress(jobs.AlreadyRunning):
            jobs.start(JOB, closing.ACTOR.name, subject="all")


@every(60)
def tidy_captures() -> None:
    outcomes.forget_unclaimed()
    # A deleted agent takes its captured keys with it, and the gateway has to hear of that.
    keys.publish()


@jobs.kind(JOB)
def _sort_and_close(run: jobs.Run) -> None:
    Job.objects.filter(kind=JOB).exclude(state__in=Job.UNFINISHED).delete()
    began, ends = timezone.now(), time.monotonic() + _SHIFT_SECONDS
    while time.monotonic() < ends and sorting.sort_batches(began - _SETTLING):
        run.progress(0, 0)
    while closing.close_idle(began):
        run.progress(0, 0)
