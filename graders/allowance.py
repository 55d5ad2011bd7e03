"""Which production conversations a model may judge: those in the sample, up to a monthly cap."""

import hashlib
from collections.abc import Sequence
from datetime import date

from django.db import transaction
from django.utils import timezone

from graders.models import Agent, Grade


def is_sampled(external_id: str, rate: float) -> bool:
    """By a hash, so that all graders see the same sample, and a higher rate only adds to it."""
    return int.from_bytes(hashlib.sha256(f"sample:{external_id}".encode()).digest()[:8]) < rate * 2**64


def this_month() -> date:
    return timezone.now().date().replace(day=1)


def used(agent: Agent) -> int:
    return agent.allowance_uses.filter(month=this_month()).values_list("used", flat=True).first() or 0


@transaction.atomic
def draw(agent: Agent, conversation_ids: Sequence[int]) -> set[int]:
    """Covers as many as fit, in order, and returns those. One counts once a month, however many graders read it."""
    agent.lock()
    month = this_month()
    use, _ = agent.allowance_uses.get_or_create(month=month)
    present = set(agent.conversations.filter(pk__in=conversation_ids).values_list("pk", flat=True))
    covered = set(Grade.objects.filter(pk__in=present, charged_in=month).values_list("pk", flat=True))
    new = [pk for pk in dict.fromkeys(conversation_ids) if pk in present and pk not in covered]
    new = new[: max(0, agent.allowance - use.used)]
    Grade.objects.bulk_create(
        [Grade(conversation_id=pk, agent=agent, charged_in=month) for pk in new],
        update_conflicts=True,
        unique_fields=["conversation"],
        update_fields=["charged_in"],
    )
    use.used += len(new)
    use.save()
    return covered.union(new)
