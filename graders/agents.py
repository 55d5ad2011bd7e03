"""Creating agents and changing their settings."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from accounts import audit
from accounts.audit import Actor
from accounts.validation import check_fields
from core.errors import Conflict, Invalid, NotFound
from core.tables import column_key
from graders.models import Agent
from graders.models.agents import NAME
from graders.splits import is_held_out

MOST_OUTCOMES = 50
SETTINGS = ("outcomes", "held_out_share", "split_key", "allowance", "sample_rate")


def find_agent(name: str) -> Agent:
    agent = Agent.objects.filter(name=name).first()
    if agent is None:
        raise NotFound(f'There is no agent named "{name}".')
    return agent


def create_agent(actor: Actor, name: str, **settings: Any) -> Agent:
    agent = Agent(name=name)
    check_fields(agent, "name")
    _set(agent, settings)
    try:
        with transaction.atomic():
            agent.save()
            audit.record(actor, "agent.create", name, **settings)
    except IntegrityError:
        raise Conflict(f'There is already an agent named "{name}".') from None
    return agent


@transaction.atomic
def update_agent(actor: Actor, agent: Agent, **settings: Any) -> Agent:
    """An outcome that is no longer declared keeps its reported values, and shows again if declared again."""
    agent.lock()
    changed = {name: value for name, value in settings.items() if value != getattr(agent, name)}
    _set(agent, changed)
    if changed.keys() & {"held_out_share", "split_key"}:
        _split_again(agent)
    if changed:
        agent.save(update_fields=list(changed))
        audit.record(actor, "agent.update", agent.name, **changed)
    return agent


def check_key(place: str, key: str) -> None:
    """Keys stand in addresses and column names."""
    try:
        NAME(key)
    except ValidationError as error:
        raise Invalid({place: error.messages[0]}) from None
    if len(key) > 64:
        raise Invalid({place: "Use at most 64 characters."})


def _set(agent: Agent, settings: Mapping[str, Any]) -> None:
    for name in settings.keys() & set(SETTINGS):
        if isinstance(settings[name], float) and not math.isfinite(settings[name]):
            raise Invalid({name: "Enter a number."})
        setattr(agent, name, settings[name])
    agent.outcomes = _checked_outcomes(agent.outcomes)
    check_fields(agent, "held_out_share", "split_key", "allowance", "sample_rate")


def _checked_outcomes(outcomes: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    if len(outcomes) > MOST_OUTCOMES:
        raise Invalid({"outcomes": f"Declare at most {MOST_OUTCOMES} outcomes."})
    checked: dict[str, dict[str, Any]] = {}
    for index, outcome in enumerate(outcomes):
        place = f"outcomes[{index}]"
        if not outcome.keys() >= {"key", "good"}:
            raise Invalid({place: "Give both key and good."})
        check_key(f"{place}.key", key := outcome["key"])
        if column_key(key) in checked:
            raise Invalid({f"{place}.key": f'"{key}" is declared twice.'})
        checked[column_key(key)] = {"key": key, "good": bool(outcome["good"])}
    return list(checked.values())


def _split_again(agent: Agent) -> None:
    if agent.reviews.exists() or agent.drafts.filter(quoted__isnull=False).exists():
        raise Conflict(
            "The split cannot change once there are reviews, or drafts that quote some: a critique that "
            "built a grader could then be used to measure it."
        )
    moved: dict[bool, list[int]] = {True: [], False: []}
    rows = agent.conversations.values_list("pk", "external_id", "metadata", "held_out")
    for pk, external_id, metadata, held_out in rows.iterator():
        if is_held_out(external_id, metadata, agent.held_out_share, agent.split_key) != held_out:
            moved[not held_out].append(pk)
    for held_out, pks in moved.items():
        for start in range(0, len(pks), 900):
            agent.conversations.filter(pk__in=pks[start : start + 900]).update(held_out=held_out)
