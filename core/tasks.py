from celery import shared_task

from core import heartbeats, jobs, webhook
from core.schedule import every


@shared_task
def run_job(job_id: str) -> None:
    jobs.execute(job_id)


@every(5)
def requeue_expired_jobs() -> None:
    jobs.requeue_expired()


@every(15)
def retry_notices() -> None:
    webhook.wake()


@every(heartbeats.SECONDS)
def note_that_the_queue_moves() -> None:
    heartbeats.note(heartbeats.QUEUE)
