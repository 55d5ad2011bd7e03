"""Which arm each conversation is in, from the draw to its overall verdict."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from core import journal
from graders import backlog, rulings
from graders.models import (
    Agent,
    Arm,
    Assignment,
    Capture,
    CapturedTurn,
    Conversation,
    Rollout,
    State,
    Verdict,
)
from routing.arms import draws_candidate
from routing.steering import Split

Role = Assignment.Role


def watched(agent: Agent) -> QuerySet[Rollout]:
    """Until it is promoted or stopped, a rollout can still fail or, if it is the newest, be resumed."""
    newest = agent.rollouts.order_by("-pk").values("pk")[:1]
    unclosed = agent.rollouts.filter(promoted=False).exclude(state=Rollout.State.STOPPED)
    return unclosed.exclude(state=Rollout.State.FAILED, pk__lt=newest)


def draw(salt: str, name: str, share: float) -> Arm:
    return Arm.CANDIDATE if draws_candidate(salt, name, share) else Arm.CONTROL


def note(split: Split, name: str, at: float) -> None:
    """For the gateway: waits for no database."""
    journal.append("assignment", (split.rollout, name, draw(split.salt, name, split.share).value, at))


@journal.writer("assignment")
def _store(rows: list[Any]) -> None:
    present = set(Rollout.objects.filter(pk__in={row[0] for row in rows}).values_list("pk", flat=True))
    new = [
        Assignment(rollout_id=rollout, name=name, arm=arm, assigned_at=datetime.fromtimestamp(at, UTC))
        for rollout, name, arm, at in rows
        if rollout in present
    ]
    Assignment.objects.bulk_create(new, ignore_conflicts=True)


def exists(rollout: int, name: str) -> bool:
    return Assignment.objects.filter(rollout=rollout, name=name).exists()


def critical_fails(rollout: Rollout) -> QuerySet[Assignment]:
    """Those that no admin has overruled."""
    failed = rollout.assignments.filter(critical_turns__gt=0)
    return failed.filter(critical_turns__gt=F("overruled_turns"))


def enrol_sent(agent: Agent, conversations: Sequence[Conversation]) -> None:
    """For outside arms. Call with the agent locked, once these are stored and queued for grading."""
    for rollout in watched(agent).filter(base=None) if conversations else ():
        names = {one: str(one.metadata.get("partOf") or one.external_id) for one in conversations}
        names |= {one: one.external_id for one in _assigned_by_id(rollout, conversations)}
        _enrol(rollout, names, {one.pk: _stated_cost(one) for one in conversations})


def _assigned_by_id(rollout: Rollout, conversations: Sequence[Conversation]) -> list[Conversation]:
    rows = rollout.assignments.filter(name__in=[one.external_id for one in conversations])
    names = set(rows.values_list("name", flat=True))
    return [one for one in conversations if one.external_id in names]


def _stated_cost(conversation: Conversation) -> float | None:
    cost = conversation.metadata.get("cost")
    return float(cost) if type(cost) in (int, float) and 0 <= cost < 1e12 else None


def enrol_captured(agent: Agent, captures: Sequence[Capture]) -> None:
    """For gateway arms. Call with the agent locked, once these are stored as conversations."""
    names = {one.conversation: one.assignment for one in captures if one.assignment and one.conversation}
    if names:
        turns = CapturedTurn.objects.filter(capture__conversation__in=list(names), inherited=False)
        costs = dict(turns.values_list("capture__conversation").annotate(Sum("cost")))
        for rollout in watched(agent).exclude(base=None):
            _enrol(rollout, names, costs)


def _enrol(rollout: Rollout, names: Mapping[Conversation, str], costs: Mapping[int, float | None]) -> None:
    now = timezone.now()
    named = rollout.assignments.filter(name__in=set(names.values())).exclude(role=Role.EXTRA)
    mains = {one.name: one for one in named.select_related("conversation").defer("conversation__metadata")}
    linked = Assignment.objects.filter(conversation__in=list(names))
    rows = {one.conversation_id: one for one in linked if one.rollout_id == rollout.pk}
    enrolled = []
    for conversation, name in names.items():
        main = mains.get(name)
        if main is None or main.role == Role.LEFT_OUT:
            continue
        if main.conversation_id == conversation.pk or not main.state:
            row = main
        else:
            extra = Assignment(rollout=rollout, name=name, arm=main.arm, role=Role.EXTRA, assigned_at=now)
            row = rows.get(conversation.pk, extra)
            if row.pk:
                row.refresh_from_db()
        if not row.state:
            row.seconds_to_arrive, row.state = (now - main.assigned_at).total_seconds(), State.PENDING
        row.conversation, row.cost = conversation, costs.get(conversation.pk)
        if rollout.is_gateway and conversation.local_only:
            if row is main:
                row.role = Role.LEFT_OUT
                row.save()
            continue
        if row is not main and _stands_for_name(conversation, main):
            main.role, row.role, row.seconds_to_arrive = Role.EXTRA, Role.COUNTED, main.seconds_to_arrive
            main.save()
            mains[name] = row
        row.save()
        enrolled.append(conversation)
    if enrolled:
        backlog.require(rollout.agent, enrolled, rollout.graders.all())
        sum_up(rollout, [one.pk for one in enrolled])


def _stands_for_name(conversation: Conversation, main: Assignment) -> bool:
    """Of the conversations under one name, the one with that id counts, or else the longest."""
    if main.conversation is None or main.conversation.external_id == main.name:
        return False
    return conversation.external_id == main.name or conversation.turns > main.conversation.turns


def sum_up(rollout: Rollout, conversation_ids: Collection[int]) -> None:
    """Brings these conversations' assignments up to date with the verdicts of the rollout's graders."""
    linked = Assignment.objects.filter(conversation__in=conversation_ids).exclude(role=Role.LEFT_OUT)
    rows = {one.conversation_id: one for one in linked if one.rollout_id == rollout.pk}
    if not rows:
        return
    keys = dict(rollout.graders.values_list("pk", "key"))
    states: dict[int | None, list[str]] = defaultdict(list)
    found = Verdict.objects.filter(conversation__in=list(rows))
    for pk, grader, state, turns, is_latest in found.values_list(
        "conversation", "grader", "state", "turns", "is_latest"
    ):
        if grader in keys and is_latest:
            states[pk].append(state)
        if keys.get(grader) in rollout.critical and state == State.FAIL and rows[pk].arm == Arm.CANDIDATE:
            rows[pk].critical_turns = max(rows[pk].critical_turns, turns)
    for conversation, row in rows.items():
        row.state = _overall(states[conversation])
    Assignment.objects.bulk_create(
        rows.values(), update_conflicts=True, unique_fields=["id"], update_fields=["state", "critical_turns"]
    )


def _overall(states: Iterable[str]) -> str:
    """A fail waits for the other graders too, or fails would be counted sooner than passes."""
    found = {State.NO_VERDICT if state == State.SKIPPED else state for state in states}
    return State.PENDING if State.PENDING in found else rulings.overall(found)
