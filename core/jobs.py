"""Background work. A job is a row, and the broker only points at it: a lost message loses no work.

@jobs.kind("count")                        # in an app's tasks.py
def count(run: jobs.Run) -> dict:
    for n in range(run.checkpoint or 0, run.arguments["to"]):
        run.progress(n + 1, run.arguments["to"], checkpoint=n + 1)
    return {"counted": True}

job = jobs.start("count", actor.name, {"to": 3})
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from celery import current_app
from django.conf import settings
from django.db import DatabaseError, IntegrityError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from core.errors import Conflict, Refused
from core.models import Job

logger = logging.getLogger(__name__)

MOST_ATTEMPTS = 5
Handler = Callable[["Run"], Any]
_handlers: dict[str, Handler] = {}
_long_kinds: set[str] = set()
_long_slots = threading.Semaphore(4)


class AlreadyRunning(Conflict):
    pass


class ClaimLost(Exception):
    """Another worker has taken the job over."""


class Run:
    """One worker's claim on a job."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.arguments: dict[str, Any] = job.arguments
        self.checkpoint: Any = job.checkpoint

    def _row(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=Job.State.RUNNING)

    def progress(self, done: int, total: int, checkpoint: Any = None) -> None:
        """Inside a transaction this also rolls the work back if the claim was lost."""
        if checkpoint is not None:
            self.checkpoint = checkpoint
        if not self._row().update(done=done, total=total, checkpoint=self.checkpoint, expires_at=_expiry()):
            raise ClaimLost

    def _end(self, state: Job.State, **outcome: Any) -> None:
        self._row().update(state=state, checkpoint=None, finished_at=timezone.now(), **outcome)

    @contextmanager
    def _kept_alive(self) -> Iterator[None]:
        stop = threading.Event()

        def renew() -> None:
            while not stop.wait(settings.JOB_CLAIM_SECONDS / 4):
                try:
                    self._row().update(expires_at=_expiry())
                except DatabaseError:
                    logger.warning("Could not renew the claim on job %s", self.job.pk)
                finally:
                    connection.close()

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            stop.set()


def kind(name: str, *, long: bool = False) -> Callable[[Handler], Handler]:
    """Registers a handler. It returns the job's JSON result, and must do no harm if it runs twice.

    `long` jobs get half of a worker's threads, and wait in the queue for them. The other half is for
    what keeps up with traffic: the judge, production grading, capture, tuning and recurring tasks.
    """

    def register(handler: Handler) -> Handler:
        _handlers[name] = handler
        if long:
            _long_kinds.add(name)
        return handler

    return register


def share_out(threads: int) -> None:
    global _long_slots
    _long_slots = threading.Semaphore(threads // 2)


def start(name: str, actor: str, arguments: dict[str, Any] | None = None, *, subject: str = "") -> Job:
    """Raises `AlreadyRunning` if `subject` is given and such a job is unfinished."""
    try:
        with transaction.atomic():
            job = Job.objects.create(
                kind=name, actor=actor, arguments=arguments or {}, subject=subject, expires_at=_expiry()
            )
    except IntegrityError:
        raise AlreadyRunning("This is already running. Wait for it to finish.") from None
    transaction.on_commit(lambda: _send(job), robust=True)
    return job


def latest(name: str, subject: str = "") -> Job | None:
    return Job.objects.filter(kind=name, subject=subject).order_by("-created_at").first()


def execute(job_id: Any) -> None:
    """Claims the job and runs it here. Does nothing if it is claimed or finished."""
    waiting = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
    if not waiting.filter(kind__in=_long_kinds).exists():
        _claim_and_run(waiting, job_id)
    elif _long_slots.acquire(blocking=False):
        try:
            _claim_and_run(waiting, job_id)
        finally:
            _long_slots.release()
    else:
        waiting.update(expires_at=timezone.now())


def _claim_and_run(waiting: QuerySet[Job], job_id: Any) -> None:
    with transaction.atomic():
        if not waiting.update(state=Job.State.RUNNING, attempt=F("attempt") + 1, expires_at=_expiry()):
            return
        run = Run(Job.objects.get(pk=job_id))
    try:
        with run._kept_alive():
            run._end(Job.State.DONE, result=_handlers[run.job.kind](run), done=F("total"))
    except ClaimLost:
        logger.info("Job %s was taken over", job_id)
    except Refused as error:
        run._end(Job.State.FAILED, error=str(error))
    except (OperationalError, InterfaceError):
        logger.exception("Job %s lost the database, and runs again when its claim expires", job_id)
    except Exception as error:
        logger.exception("Job %s failed", job_id)
        run._end(
            Job.State.FAILED, error=f"Unexpected {type(error).__name__}; the worker's log has the details."
        )


def requeue_expired() -> None:
    now = timezone.now()
    expired = Job.objects.filter(state__in=Job.UNFINISHED, expires_at__lt=now)
    expired.filter(attempt__gte=MOST_ATTEMPTS).update(
        state=Job.State.FAILED,
        finished_at=now,
        error=f"Its worker stopped {MOST_ATTEMPTS} times while running it.",
    )
    for job in expired.only("kind")[:500]:
        # The filter is applied again, since a slow worker may have renewed its claim meanwhile.
        if expired.filter(pk=job.pk).update(state=Job.State.QUEUED, expires_at=_expiry()):
            _send(job)


def _expiry() -> Any:
    return timezone.now() + timedelta(seconds=settings.JOB_CLAIM_SECONDS)


def _send(job: Job) -> None:
    current_app.send_task("core.tasks.run_job", [str(job.pk)], retry=False)
