"""Storing production verdicts, and all that follows from one."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from accounts.models import Member
from graders import allowance, grades, teaching
from graders.asking import RETRY_SECONDS
from graders.conversations import find_conversation
from graders.models import Agent, Cause, GraderStatus, PublishedGrader, State, Verdict
from graders.rollouts import watching
from graders.rulings import Ruling

_WAIT_SECONDS = 30
# For a version that is stopped or replaced. It gets no other conversations, whose answers would settle it.
_MOST_TRIES = 60
_OVERDUE = timedelta(minutes=15)
_PASSING_TROUBLE = (Cause.OUTAGE, Cause.MODEL_CHANGED)
_SHORTAGES = (Cause.ALLOWANCE, Cause.BUDGET)
_SKIPS = (*_SHORTAGES, Cause.NOT_SAMPLED, Cause.LOCAL_ONLY)


def after_storing(agent: Agent, settled: Sequence[Verdict]) -> None:
    """Runs once for each verdict that stops being pending, in the storing transaction with the agent locked.

    `settled` holds passes, fails, skips and rows without a verdict, each with its grader and conversation.
    """
    grades.sum_up(agent, {verdict.conversation_id for verdict in settled})
    watching.after_verdicts(agent, settled)
    teaching.teach(agent, settled)


@transaction.atomic
def store(agent: Agent, results: Sequence[tuple[Verdict, Ruling]]) -> None:
    """Settles each pending row, or sets the time of its next try. One that has gone or moved on is left alone."""
    agent.lock()
    rows = Verdict.objects.filter(pk__in=[verdict.pk for verdict, _ in results], state=State.PENDING)
    waiting = {
        (pk, grader): priority for pk, grader, priority in rows.values_list("pk", "grader", "priority")
    }
    statuses = GraderStatus.objects.in_bulk({verdict.grader_id for verdict, _ in results})
    stored = []
    for verdict, ruling in results:
        if (verdict.pk, verdict.grader_id) in waiting:
            verdict.priority = waiting[verdict.pk, verdict.grader_id]
            _apply(verdict, ruling, statuses[verdict.grader_id])
            stored.append(verdict)
    Verdict.objects.bulk_create(
        stored,
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["state", "cause", "reason", "in_sample", "attempts", "due_at", "judged_at", "cost"],
    )
    for status in statuses.values():
        status.save(update_fields=["answered_at", "last_cause", "last_error", "last_error_at"])
    if settled := [verdict for verdict in stored if verdict.state != State.PENDING]:
        after_storing(agent, settled)


def _apply(verdict: Verdict, ruling: Ruling, status: GraderStatus) -> None:
    now, tried_before = timezone.now(), verdict.judged_at
    is_required = verdict.priority == Verdict.Priority.REQUIRED
    verdict.state, verdict.cause, verdict.reason = ruling.state, ruling.cause, ruling.reason
    verdict.judged_at, verdict.cost = now, verdict.cost + ruling.cost

    wait = None
    if ruling.cause in _PASSING_TROUBLE:
        verdict.attempts += 1
        # If the model answers for other conversations, the trouble is this one's own and will not pass.
        others_answered = bool(status.answered_at and tried_before and status.answered_at > tried_before)
        if verdict.attempts <= len(RETRY_SECONDS):
            wait = RETRY_SECONDS[verdict.attempts - 1]
        elif is_required and not others_answered and (status.is_live or verdict.attempts <= _MOST_TRIES):
            wait = _WAIT_SECONDS
    elif is_required and ruling.cause in _SHORTAGES:
        wait = _WAIT_SECONDS
    elif is_required and ruling.cause == Cause.NOT_SAMPLED:
        wait = 0
    elif ruling.cause in _SKIPS:
        verdict.state = State.SKIPPED
    if wait is not None:
        verdict.state, verdict.due_at = State.PENDING, now + timedelta(seconds=wait)

    if ruling.answered:
        status.answered_at = now
    if ruling.cause and ruling.cause not in (Cause.NOT_SAMPLED, Cause.LOCAL_ONLY, Cause.ALLOWANCE):
        status.last_cause, status.last_error_at = ruling.cause, now
        # An unreadable reply may give the verdict away, or quote the transcript. It stays with its conversation.
        status.last_error = "" if ruling.cause == Cause.UNREADABLE else ruling.reason


def stoppage(agent: Agent, graders: Sequence[PublishedGrader]) -> str:
    """Why these graders give no verdicts just now, or nothing while they do."""
    if any(grader.spec.model for grader in graders) and allowance.used(agent) >= agent.allowance:
        return Cause.ALLOWANCE.label
    for status in GraderStatus.objects.filter(grader__in=graders, last_error_at__isnull=False):
        assert status.last_error_at
        if status.answered_at is None or status.answered_at < status.last_error_at:
            waiting = Verdict.objects.filter(grader=status.pk, state=State.PENDING)
            if waiting.filter(attempts__gt=1).exists() or waiting.filter(cause=Cause.BUDGET).exists():
                return Cause(status.last_cause).label
    urgent = [Verdict.Priority.REQUIRED, Verdict.Priority.ARRIVAL]
    late = agent.verdicts.filter(
        state=State.PENDING, priority__in=urgent, due_at__lt=timezone.now() - _OVERDUE
    )
    if late.filter(grader__in=graders).exists():
        return "Conversations have waited more than 15 minutes. The worker is stopped or cannot keep up."
    return ""


def search(
    agent: Agent, member: Member, conversation: str = "", grader: str = "", state: str = ""
) -> QuerySet[Verdict]:
    """Newest first. A reviewer sees a verdict only after reviewing at least the same turns."""
    graders = agent.graders.filter(key=grader) if grader else agent.graders.all()
    rows = Verdict.objects.filter(grader__in=list(graders.values_list("pk", flat=True)))
    if conversation:
        rows = rows.filter(conversation=find_conversation(agent, conversation))
    if state:
        rows = rows.filter(state=state)
    if not member.can_manage:
        own = agent.reviews.filter(reviewer=member.email)
        seen = own.filter(conversation=OuterRef("conversation"), turns__gte=OuterRef("turns"))
        rows = rows.filter(Exists(seen), conversation__in=own.values("conversation"))
    return rows.prefetch_related("conversation", "grader").order_by("-id")
