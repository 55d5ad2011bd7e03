from datetime import timedelta

import pytest
from django.utils import timezone

from core import jobs
from core.errors import Conflict
from core.models import Job

pytestmark = pytest.mark.django_db


class Killed(BaseException):
    pass


@jobs.kind("count")
def count(run):
    began_at = run.checkpoint or 0
    for n in range(began_at, 4):
        if n == run.arguments.get("die_at") and run.job.attempt <= run.arguments["deaths"]:
            raise Killed
        if n == run.arguments.get("stall_at") and run.job.attempt == 1:
            expire()
            jobs.execute(run.job.pk)
        run.progress(n + 1, 4, checkpoint=n + 1)
    if "raise" in run.arguments:
        raise {"refusal": Conflict, "bug": KeyError}[run.arguments["raise"]]("The cause.")
    return {"beganAt": began_at}


def expire():
    Job.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    jobs.requeue_expired()


def test_a_job_runs_once_however_often_it_is_delivered():
    job = jobs.start("count", "tests")
    jobs.execute(job.pk)
    jobs.execute(job.pk)
    job.refresh_from_db()
    assert (job.state, job.attempt, job.done, job.result) == ("done", 1, 4, {"beganAt": 0})


@pytest.mark.parametrize(("deaths", "state", "result"), [(1, "done", {"beganAt": 2}), (5, "failed", None)])
def test_an_expired_claim_resumes_from_its_checkpoint_but_not_for_ever(deaths, state, result):
    job = jobs.start("count", "tests", {"die_at": 2, "deaths": deaths})
    for _ in range(deaths):
        with pytest.raises(Killed):
            jobs.execute(job.pk)
        expire()
    jobs.execute(job.pk)
    job.refresh_from_db()
    assert (job.state, job.result) == (state, result)


def test_a_worker_that_lost_its_claim_writes_nothing_more():
    job = jobs.start("count", "tests", {"stall_at": 1})
    jobs.execute(job.pk)
    job.refresh_from_db()
    assert (job.attempt, job.done, job.result) == (2, 4, {"beganAt": 1})


def test_one_subject_has_one_unfinished_job():
    first = jobs.start("count", "tests", subject="a")
    jobs.start("count", "tests", subject="b")
    with pytest.raises(jobs.AlreadyRunning):
        jobs.start("count", "tests", subject="a")
    jobs.execute(first.pk)
    assert jobs.start("count", "tests", subject="a") == jobs.latest("count", "a")


@pytest.mark.parametrize(("kind", "error"), [("refusal", "The cause."), ("bug", "Unexpected KeyError")])
def test_a_failure_is_reported(kind, error):
    job = jobs.start("count", "tests", {"raise": kind})
    jobs.execute(job.pk)
    job.refresh_from_db()
    assert (job.state, job.error[: len(error)]) == ("failed", error)


@jobs.kind("nest", long=True)
def nest(run):
    """Tries a long and a short job while it runs, as the worker's other threads would."""
    others = [jobs.start(kind, "tests") for kind in ("nest", "count")]
    for job in others:
        jobs.execute(job.pk)


def test_long_jobs_leave_room_for_short_ones():
    jobs.execute(jobs.start("nest", "tests").pk)
    assert list(Job.objects.exclude(state="done").values_list("kind", "state")) == [("nest", "queued")]
    assert Job.objects.filter(kind="count").count() == 4
