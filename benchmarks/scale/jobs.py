"""The worker's jobs, and every recurring task, run here."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from django.utils.module_loading import autodiscover_modules, import_string

from benchmarks.scale.fill import ACTOR, DAYS
from benchmarks.scale.fill_agent import NEW_GRADER
from benchmarks.scale.timing import Timing, timed
from config.tasks import JOB as RETENTION
from core import jobs, schedule
from core.models import Job
from evaluation import runs, what_if
from evaluation.runs import Kind, Run
from graders import aligning, backlog
from graders.models import Agent, State
from routing.configuration import versions
from routing.configuration.document import RetentionSettings
from tuning import effects
from tuning import runs as tuning


def _job(name: str, start: Callable[[], Job]) -> Timing:
    def work() -> None:
        jobs.execute((job := start()).pk)
        ended = Job.objects.only("state", "error").get(pk=job.pk)
        assert ended.state == Job.State.DONE, (name, ended.state, ended.error)

    return timed("Jobs", name, work)


def _keep_activity(days: int) -> None:
    kept = RetentionSettings(activity_days=days)
    versions.edit(ACTOR, lambda config: config.replace(retention=kept), source="api")


def run(size: float) -> Iterator[Timing]:
    autodiscover_modules("tasks")
    yield _job("Evaluate", partial(runs.start, ACTOR, Run(Kind.EVALUATE)))
    yield _job("Evaluate and calibrate", partial(runs.start, ACTOR, Run(Kind.EVALUATE, calibrate=True)))
    yield _job("Route health", partial(runs.start, ACTOR, Run(Kind.HEALTH)))
    yield _job("Learn from the set", partial(runs.start, ACTOR, Run(Kind.LEARN)))
    yield _job("What-if", partial(what_if.start, ACTOR))
    yield _job("Count the effects of changes", partial(jobs.start, effects.JOB, ACTOR.name))
    yield _job("Tuning run", partial(tuning.start, ACTOR))

    agent = Agent.objects.get()
    grader = agent.graders.get(key=NEW_GRADER)
    agent.alignment_results.all().delete()
    yield _job("Align four graders of rules", partial(aligning.start_alignment, ACTOR, agent))
    since = agent.conversations.latest("pk").arrived_at - timedelta(days=1)
    jobs.execute(backlog.start_backfill(ACTOR, grader, since).pk)
    yield _job(
        "Grade a day's conversations by rules", partial(Job.objects.get, kind=backlog.GRADE, state="queued")
    )
    yield _job("Queue a backfill of all", partial(backlog.start_backfill, ACTOR, grader))
    for task in schedule.entries:
        yield timed("Recurring tasks", f"`{task}`", import_string(task))
    grader.verdicts.filter(state=State.PENDING).delete()

    Job.objects.filter(state=Job.State.QUEUED).delete()
    _keep_activity(DAYS - 1)
    yield _job("Retention, of the oldest day", partial(jobs.start, RETENTION, ACTOR.name))
    _keep_activity(RetentionSettings().activity_days)
