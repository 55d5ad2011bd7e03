"""Putting production conversations before published graders. `graders.production` works through them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core import jobs
from core.models import Job
from graders import grades
from graders.models import RULED, Agent, Cause, Conversation, GraderStatus, PublishedGrader, State, Verdict

GRADE, BACKFILL = "grade-production", "backfill"
Priority = Verdict.Priority
_BATCH = 500


def published(agent: Agent) -> QuerySet[PublishedGrader]:
    return agent.graders.select_related("draft", "status").order_by("key", "-version")


def live_graders(agent: Agent) -> list[PublishedGrader]:
    """Those that rule on what arrives now: for each current category, its newest version unless stopped."""
    return list(published(agent).filter(status__is_live=True))


def arrived(agent: Agent, conversations: Sequence[Conversation]) -> None:
    """Call with the agent locked, in the transaction that stores new or extended conversations."""
    if not conversations:
        return
    earlier = Verdict.objects.filter(conversation__in=conversations, is_latest=True)
    rows = list(earlier.values_list("conversation", "grader", "grader__key", "priority"))
    graded = {(pk, key) for pk, _, key, _ in rows}
    required = {(pk, grader) for pk, grader, _, priority in rows if priority == Priority.REQUIRED}
    for grader in published(agent).filter(pk__in={grader for _, grader in required}) if required else ():
        _add(grader, [one for one in conversations if (one.pk, grader.pk) in required], Priority.REQUIRED)
    for grader in live_graders(agent):
        due = [
            one
            for one in conversations
            if one.arrived_at >= grader.published_at or (one.pk, grader.key) in graded
        ]
        _add(grader, due, Priority.ARRIVAL)


@transaction.atomic
def require(agent: Agent, conversations: Sequence[Conversation], graders: Iterable[PublishedGrader]) -> None:
    """Has exactly these versions grade the conversations, and their later turns, whatever the sample rate.

    The work waits out an outage or a spent allowance. Send some hundreds at a time; twice does no harm.
    """
    agent.lock()
    current = list(agent.conversations.filter(pk__in=[one.pk for one in conversations]))
    for grader in graders:
        _add(grader, current, Priority.REQUIRED)
        rows = grader.verdicts.filter(conversation__in=current, is_latest=True).exclude(
            priority=Priority.REQUIRED
        )
        _again(rows.filter(state__in=[State.SKIPPED, State.NO_VERDICT]))
        rows.update(priority=Priority.REQUIRED)


def _add(grader: PublishedGrader, conversations: Sequence[Conversation], priority: int) -> None:
    """Gives each a row for the turns that it has now, unless there is one."""
    turns = {one.pk: one.turns for one in conversations}
    latest = Verdict.objects.filter(grader=grader, conversation__in=list(turns), is_latest=True)
    rows = list(latest.values_list("pk", "conversation", "turns"))
    if outgrown := [pk for pk, conversation, seen in rows if seen < turns[conversation]]:
        Verdict.objects.filter(pk__in=outgrown).exclude(state__in=RULED).delete()
        Verdict.objects.filter(pk__in=outgrown).update(is_latest=False)
    covered = {conversation for _, conversation, seen in rows if seen >= turns[conversation]}
    now = timezone.now()
    new = [
        Verdict(
            agent_id=grader.agent_id,
            grader=grader,
            conversation=one,
            turns=one.turns,
            day=one.arrived_at.date(),
            priority=priority,
            due_at=now,
        )
        for one in conversations
        if one.pk not in covered
    ]
    if Verdict.objects.bulk_create(new):
        wake(grader.agent_id)


def _again(rows: QuerySet[Verdict], **changes: object) -> int:
    fresh = {"state": State.PENDING, "cause": "", "reason": "", "attempts": 0, "due_at": timezone.now()}
    return rows.update(**fresh, **changes)


def retire(previous: PublishedGrader, grader: PublishedGrader | None) -> None:
    """Passes a version's waiting work to its successor, or drops it. What was required of it stays with it."""
    GraderStatus.objects.filter(grader=previous).update(is_live=False)
    waiting = previous.verdicts.filter(state=State.PENDING).exclude(priority=Priority.REQUIRED)
    if grader:
        _again(waiting, grader=grader)
        return
    # The overall verdict of these waited for it, and now goes by the other graders.
    stalled = previous.agent.grades.filter(overall=State.PENDING, pk__in=waiting.values("conversation"))
    pks = list(stalled.values_list("pk", flat=True))
    waiting.delete()
    for start in range(0, len(pks), _BATCH):
        grades.sum_up(previous.agent, set(pks[start : start + _BATCH]))


def wake(agent_id: int) -> None:
    if not Job.objects.filter(kind=GRADE, subject=str(agent_id), state__in=Job.UNFINISHED).exists():
        with suppress(jobs.AlreadyRunning):
            jobs.start(GRADE, "graders", {"agent": agent_id}, subject=str(agent_id))


def wake_all() -> None:
    """Picks up retries, and what arrived just as a job was ending."""
    for agent in Agent.objects.filter(graders__isnull=False).distinct():
        if due(agent).exists():
            wake(agent.pk)


def due(agent: Agent) -> QuerySet[Verdict]:
    return agent.verdicts.filter(state=State.PENDING, due_at__lte=timezone.now()).order_by(
        "priority", "due_at", "pk"
    )


@transaction.atomic
def retry(actor: Actor, grader: PublishedGrader) -> int:
    """Queues again what ended with no verdict, or was skipped for want of allowance or budget."""
    grader.agent.lock()
    rows = grader.verdicts.filter(state__in=[State.NO_VERDICT, State.SKIPPED], is_latest=True)
    count = _again(rows.exclude(cause__in=[Cause.NOT_SAMPLED, Cause.LOCAL_ONLY]))
    audit.record(actor, "grader.retry", grader.agent.name, key=grader.key, conversations=count)
    if count:
        wake(grader.agent_id)
    return count


@transaction.atomic
def start_backfill(actor: Actor, grader: PublishedGrader, since: datetime | None = None) -> Job:
    """Queues the conversations that the grader has not seen or has skipped. The sample and the allowance apply."""
    arguments = {"grader": grader.pk, "since": since and since.isoformat()}
    audit.record(actor, "grader.backfill", grader.agent.name, key=grader.key, since=arguments["since"])
    return jobs.start(BACKFILL, actor.name, arguments, subject=str(grader.pk))


@jobs.kind(BACKFILL, long=True)
def _backfill(run: jobs.Run) -> dict[str, int]:
    grader = PublishedGrader.objects.select_related("agent").get(pk=run.arguments["grader"])
    # Newest first, since those matter most if the allowance runs out.
    conversations = grader.agent.conversations.order_by("-pk")
    if run.arguments["since"]:
        conversations = conversations.filter(arrived_at__gte=run.arguments["since"])
    total = conversations.count()
    done, last = run.checkpoint or (0, 2**62)
    while True:
        with transaction.atomic():
            grader.agent.lock()
            batch = list(conversations.filter(pk__lt=last).defer("metadata")[:_BATCH])
            if not batch or grader not in live_graders(grader.agent):
                return {"conversations": done}
            _add(grader, batch, Priority.BACKFILL)
            skipped = Verdict.objects.filter(grader=grader, conversation__in=batch, state=State.SKIPPED)
            if _again(skipped.exclude(priority=Priority.REQUIRED), priority=Priority.BACKFILL):
                wake(grader.agent_id)
            done, last = done + len(batch), batch[-1].pk
            run.progress(done, max(done, total), checkpoint=[done, last])
