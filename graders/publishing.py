"""Freezing an aligned draft as a category's next grader, and stopping one."""

from dataclasses import asdict

from django.db import transaction

from accounts import audit
from accounts.audit import Actor
from core.errors import Conflict, NotFound
from core.models import Job
from graders import aligning, backlog, drafts
from graders.alignment import Alignment
from graders.models import Agent, GraderStatus, PublishedGrader


def newest(agent: Agent, key: str) -> PublishedGrader | None:
    return backlog.published(agent).filter(key=key).first()


def find_live(agent: Agent, key: str) -> PublishedGrader:
    for grader in backlog.live_graders(agent):
        if grader.key == key:
            return grader
    raise NotFound(f'No published grader is running for the category "{key[:80]}".')


@transaction.atomic
def publish(actor: Actor, agent: Agent, key: str, sha256: str | None = None) -> PublishedGrader:
    """`sha256` names the draft whose figures the publisher saw. Publishing the live draft again changes nothing."""
    agent.lock()
    drafts.find_category(agent, key)
    alignment, previous = Alignment(agent), newest(agent, key)
    aligned = alignment.of(key)
    if sha256 and sha256 != aligned.sha256:
        raise Conflict("The draft has changed since you saw its figures. Look at them again.")
    if previous and previous.status.is_live and previous.sha256 == aligned.sha256:
        return previous
    if aligned.obstacle:
        raise Conflict(aligned.obstacle)
    running = Job.objects.filter(kind=aligning.JOB, subject=str(agent.pk), state__in=Job.UNFINISHED)
    if aligned.not_run and running.exists():
        raise Conflict("Alignment is still running. Wait for its figures.")

    grader = agent.graders.create(
        key=key,
        version=previous.version + 1 if previous else 1,
        draft=alignment.drafts[key],
        accepted=asdict(aligned.counts),
        published_by=actor.name,
    )
    GraderStatus.objects.create(grader=grader)
    if previous:
        backlog.retire(previous, grader)
    audit.record(
        actor,
        "grader.publish",
        agent.name,
        key=key,
        version=grader.version,
        sha256=grader.sha256,
        **grader.accepted,
    )
    return grader


@transaction.atomic
def stop(actor: Actor, agent: Agent, key: str) -> None:
    """It rules on no more conversations. Its verdicts stay."""
    agent.lock()
    grader = find_live(agent, key)
    backlog.retire(grader, None)
    audit.record(actor, "grader.stop", agent.name, key=key, version=grader.version)
