from contextlib import suppress

from config import retention
from core import heartbeats, jobs
from core.schedule import every

JOB = "retention"
jobs.kind(JOB, long=True)(retention.prune)


@every(3600)
def apply_retention() -> None:
    heartbeats.forget_old()
    if retention.is_due():
        with suppress(jobs.AlreadyRunning):
            jobs.start(JOB, JOB, subject="all")
