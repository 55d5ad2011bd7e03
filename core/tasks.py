from celery import shared_task

from core import jobs, webhook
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
