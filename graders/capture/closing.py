"""Stores idle captures as conversations, which is what puts them before the graders."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core.errors import Refused
from graders.capture import outcomes
from graders.capture.sorting import messages_of
from graders.conversations import Incoming, by_external_id, store_conversations
from graders.models import Agent, Capture, CapturedTurn
from graders.rollouts import assignments

logger = logging.getLogger(__name__)

ACTOR = Actor.system("capture")
_BATCH = 50
# A capture waits for others of its name, such as its subagents, but not for ever.
_LONGEST_WAIT = timedelta(hours=1)


def under_way(agent: Agent) -> QuerySet[Capture]:
    return Capture.objects.exclude(closes_at=None).filter(agent=agent)


@transaction.atomic
def close_now(actor: Actor, agent: Agent) -> int:
    """Has the next sweep take the agent's captures as idle."""
    count = under_way(agent).update(closes_at=timezone.now())
    audit.record(actor, "capture.close", agent.name, conversations=count)
    return count


def idle(now: datetime) -> QuerySet[Capture]:
    return Capture.objects.filter(closes_at__lte=now).order_by("closes_at")


def close_idle(now: datetime) -> int:
    """Works through some of one agent's idle captures, and returns how many."""
    if not (first := idle(now).first()):
        return 0
    with transaction.atomic():
        agent = first.agent
        agent.lock()
        due = list(idle(now).filter(agent=agent).select_related("conversation")[:_BATCH])
        _store(agent, [capture for capture in due if not _postponed(capture, now)])
    return len(due)


def _namesakes(capture: Capture) -> QuerySet[Capture]:
    return Capture.objects.filter(agent=capture.agent_id, client=capture.client, name=capture.name)


def _postponed(capture: Capture, now: datetime) -> bool:
    if not capture.name or now - capture.active_at > _LONGEST_WAIT:
        return False
    later = _namesakes(capture).filter(closes_at__gt=now).aggregate(at=Max("closes_at"))["at"]
    return bool(later and Capture.objects.filter(pk=capture.pk).update(closes_at=later))


def _is_main(capture: Capture) -> bool:
    """The newest branch of the first thing to be asked, unless that was a lone request and others were not."""
    namesakes = _namesakes(capture)
    if not capture.name or namesakes.filter(is_main=True).exists():
        return False
    unstored = namesakes.filter(conversation=None).order_by("began_at", "pk")
    first = unstored.filter(request_count__gt=1).first() or unstored.first() or capture
    return capture == unstored.filter(opening=first.opening).order_by("active_at", "pk").last()


def _new_id(agent: Agent, capture: Capture, request_id: str, taken: set[str]) -> str:
    if capture.is_main and capture.name not in taken and not by_external_id(agent, [capture.name]):
        return capture.name
    return f"{capture.name}~{request_id}" if capture.name else request_id


def _store(agent: Agent, captures: Sequence[Capture]) -> None:
    batch: list[Incoming] = []
    for capture in captures:
        turns = list(capture.requests.defer("added").order_by("position"))
        if capture.conversation:
            external_id = capture.conversation.external_id
        else:
            capture.is_main = _is_main(capture)
            own = next(turn for turn in turns if not turn.inherited)
            external_id = _new_id(agent, capture, own.request_id, {one.external_id for one in batch})
        # What one part of a named conversation holds, the others may quote.
        capture.local_only |= bool(capture.name) and _namesakes(capture).filter(local_only=True).exists()
        batch.append(
            Incoming(external_id, messages_of(capture), _metadata(capture, turns), {}, capture.local_only)
        )
    results = store_conversations(ACTOR, agent, batch)
    conversations = by_external_id(agent, [one.external_id for one in batch])
    stored = []
    for capture, incoming, result in zip(captures, batch, results, strict=True):
        if isinstance(result, Refused):
            # An import has put other turns under its id. The next request starts a capture with the whole history.
            logger.warning("A captured conversation was not stored: %s", result)
            capture.delete()
        else:
            capture.conversation, capture.closes_at = conversations[incoming.external_id], None
            capture.save(update_fields=["conversation", "closes_at", "is_main", "local_only"])
            stored.append(capture)
    CapturedTurn.objects.filter(capture__in=stored).exclude(added=None).update(added=None)
    outcomes.apply_waiting(agent, stored)
    assignments.enrol_captured(agent, stored)


def _metadata(capture: Capture, turns: Sequence[CapturedTurn]) -> dict[str, Any]:
    def commonest(names: list[str]) -> str:
        return Counter(names).most_common(1)[0][0]

    facts: dict[str, Any] = {"key": capture.client, "requests": len(turns)}
    if models := [turn.model for turn in turns if turn.model]:
        facts |= {"model": commonest(models), "models": list(dict.fromkeys(models))}
    if routed := [turn for turn in turns if turn.config_version is not None]:
        facts["route"] = commonest([turn.route for turn in routed if turn.route] or ["none"])
        facts["cost"] = round(sum(turn.cost or 0 for turn in routed), 9)
        facts["configVersion"] = routed[0].config_version
    if capture.name and not capture.is_main:
        facts["partOf"] = capture.name
    return capture.metadata | facts
