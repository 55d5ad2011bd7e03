"""Outcomes that an application reports with its gateway key."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.audit import Actor
from core.errors import Invalid, NotFound
from graders.conversations import IncomingOutcomes, declared_outcomes, store_outcomes
from graders.models import Agent, Capture, CapturedTurn, WaitingOutcome

KEPT_WAITING = timedelta(days=7)


@transaction.atomic
def report(agent_id: int, client: str, reference: str, reported: Mapping[str, Any]) -> bool:
    """`reference` is a name, an id or a request's id. False if the outcomes wait for their conversation."""
    agent = Agent.objects.select_for_update(no_key=True).filter(pk=agent_id).first()
    if agent is None:
        raise NotFound("The agent has been deleted.")
    if not (outcomes := declared_outcomes(agent, reported)):
        raise Invalid({"outcomes": "Give at least one outcome as true or false."})
    own = Capture.objects.filter(agent=agent, client=client)
    capture = (
        own.filter(name=reference, is_main=True).first()
        or Capture.objects.filter(
            client=client, conversation__agent=agent, conversation__external_id=reference
        ).first()
        or _of_request(agent, client, reference)
    )
    if capture and capture.conversation:
        _store(agent, capture, outcomes, timezone.now())
        return True
    WaitingOutcome.objects.create(agent=agent, client=client, reference=reference, outcomes=outcomes)
    return False


def _of_request(agent: Agent, client: str, request_id: str) -> Capture | None:
    for turn in CapturedTurn.objects.filter(request_id=request_id, inherited=False).select_related("capture"):
        if (turn.capture.agent_id, turn.capture.client) == (agent.pk, client):
            return turn.capture
    return None


def _store(agent: Agent, capture: Capture, outcomes: Mapping[str, bool], at: datetime) -> None:
    """A report that had to wait does not replace one that was made after it."""
    assert capture.conversation
    stored = capture.conversation.outcomes.filter(key__in=outcomes)
    later = set(stored.filter(reported_at__gt=at).values_list("key", flat=True))
    fresh = {key: value for key, value in outcomes.items() if key not in later}
    incoming = IncomingOutcomes(capture.conversation.external_id, fresh)
    store_outcomes(Actor.system(f"key {capture.client}"), agent, [incoming])
    stored.filter(key__in=fresh).update(reported_at=at)


def apply_waiting(agent: Agent, stored: Sequence[Capture]) -> None:
    """Call with the agent locked, in the transaction that stores these."""
    by_pk = {capture.pk: capture for capture in stored}
    known = {(capture.client, capture.name): capture for capture in stored if capture.is_main}
    turns = CapturedTurn.objects.filter(capture__in=stored, inherited=False)
    known |= {(by_pk[pk].client, id): by_pk[pk] for pk, id in turns.values_list("capture", "request_id")}
    for waiting in agent.waiting_outcomes.filter(reference__in={name for _, name in known}).order_by("pk"):
        if capture := known.get((waiting.client, waiting.reference)):
            _store(agent, capture, waiting.outcomes, waiting.reported_at)
            waiting.delete()


def forget_unclaimed() -> None:
    WaitingOutcome.objects.filter(reported_at__lt=timezone.now() - KEPT_WAITING).delete()
