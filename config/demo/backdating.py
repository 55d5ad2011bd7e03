"""Spreads what the demo has just sent over the past weeks, so that its charts have a shape."""

from collections.abc import Collection
from datetime import datetime, timedelta
from random import Random

from django.db import transaction
from django.db.models import F

from feedback.models import Feedback, Grading, Rating
from graders.models import Conversation
from routing import activity
from routing.models import Activity, UsageTotal


def _age(seed: str, now: datetime, days: int) -> timedelta:
    """Weekends are quiet."""
    dice = Random(seed)
    hours = range(days * 24)
    weights = [1 if (now - timedelta(hours=hour)).weekday() > 4 else 3 for hour in hours]
    return timedelta(hours=dice.choices(hours, weights)[0] + dice.random())


@transaction.atomic
def spread_requests(keys: Collection[str], days: int) -> None:
    """An entry's id holds its time, so each is stored anew. The turns of a conversation move together."""
    entries = Activity.objects.filter(client__in=keys)
    moved = []
    for entry in entries.values():
        age = _age(entry["conversation"] or entry["id"], entry["created_at"], days)
        moment = entry["created_at"] - age
        prefix = activity.first_id_at(moment)
        old, new = entry["id"], prefix + entry["id"][len(prefix) :]
        moved.append(dict(entry, id=new, created_at=moment.timestamp()))
        Feedback.objects.filter(activity=old).update(activity=new, decision=new, created_at=moment)
        Grading.objects.filter(activity=old).update(activity=new, created_at=moment)
        Rating.objects.filter(activity=old).update(activity=new)
    entries.delete()
    UsageTotal.objects.filter(client__in=keys).delete()
    activity.store(moved)


@transaction.atomic
def spread_conversations(days: int) -> None:
    newest_first = list(Conversation.objects.order_by("-pk").values_list("pk", flat=True))
    for place, pk in enumerate(newest_first):
        moment = F("arrived_at") - timedelta(days=days * place / len(newest_first))
        Conversation.objects.filter(pk=pk).update(arrived_at=moment, extended_at=moment)
