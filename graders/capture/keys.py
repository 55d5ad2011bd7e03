"""Which gateway keys are captured, and for which agent."""

from django.db import transaction
from django.db.models import QuerySet

from accounts import audit
from accounts.audit import Actor
from accounts.keys import live_keys
from accounts.validation import check_fields
from core.errors import Conflict, NotFound
from graders.models import Agent, CapturedKey
from graders.models.captures import DEFAULT_IDLE_SECONDS
from routing import steering


def captured_keys() -> QuerySet[CapturedKey]:
    return CapturedKey.objects.filter(key__revoked_at=None).select_related("key").order_by("key__name")


@transaction.atomic
def start(actor: Actor, agent: Agent, key: str, idle_seconds: int = DEFAULT_IDLE_SECONDS) -> CapturedKey:
    """`key` is the key's name. For one that is captured already, this changes the idle time."""
    found = live_keys().select_for_update().filter(name=key).first()
    if found is None:
        raise NotFound(f'There is no gateway key named "{key}".')
    if other := CapturedKey.objects.filter(key=found).exclude(agent=agent).first():
        raise Conflict(f'The key "{key}" is captured for the agent {other.agent.name}. Stop that first.')
    captured = CapturedKey(key=found, agent=agent, idle_seconds=idle_seconds)
    check_fields(captured, "idle_seconds")
    captured.save()
    audit.record(actor, "capture.start", agent.name, key=key, idle_seconds=idle_seconds)
    publish()
    return captured


@transaction.atomic
def stop(actor: Actor, agent: Agent, key: str) -> None:
    if not captured_keys().filter(agent=agent, key__name=key).delete()[0]:
        raise NotFound(f'No key named "{key}" is captured for this agent.')
    audit.record(actor, "capture.stop", agent.name, key=key)
    publish()


def publish() -> None:
    rows = captured_keys().values_list("key", "agent", "idle_seconds")
    steering.publish_captures([steering.Captured(*row) for row in rows])
