"""Tuning under a real beat and worker."""

import signal
from datetime import timedelta

import pytest
from django.utils import timezone

from core import jobs
from core.models import Job
from tests.support.installation import SNIPPET, TESTER, eventually, finished, process, worker_process
from tests.support.tuning import changes, config, configure, label, near, threshold
from tuning import runs
from tuning.models import Learning

pytestmark = pytest.mark.django_db(transaction=True)
ROUTE_COUNT = 40


def test_beat_and_a_worker_carry_out_a_run_that_is_due():
    configure()
    label(near(SNIPPET, 3), 2)
    Learning.objects.create(pk=1, last_run_at=timezone.now() - timedelta(days=1))
    with worker_process(), process("config", "beat"):
        job = eventually(lambda: Job.objects.filter(kind=runs.JOB, state="done").first(), 90)
    assert job.actor == "auto-tune" and threshold() == 0.88


def test_a_worker_killed_while_it_writes_leaves_nothing_and_the_next_one_does_it_all():
    names = [f"route-{number}" for number in range(ROUTE_COUNT)]
    routes = [{"Name": name, "Tier": 1, "Utterances": [f"{name} {n}" for n in range(60)]} for name in names]
    start = configure(routes=routes, MaxStep=0)
    for number, name in enumerate(names):
        label([f"{number * 7919:x} {number * 104729:o} zq{number}"], 1, name)
    job = runs.start(TESTER)

    with process("tests.tuning.dying", "worker") as worker:
        assert worker.wait(120) == -signal.SIGKILL
    assert Job.objects.get(pk=job.pk).state == "running"
    assert not changes() and config() == start.config

    Job.objects.update(expires_at=timezone.now())
    jobs.requeue_expired()
    jobs.execute(job.pk)
    assert finished(job.pk).result["applied"] == ROUTE_COUNT
    assert [change.version for change in changes()] == [start.number + n + 1 for n in range(ROUTE_COUNT)]
