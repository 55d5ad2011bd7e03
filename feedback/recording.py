"""Stores feedback, each item with its automatic label."""

from dataclasses import dataclass
from typing import Any

from django.db import transaction

from core import journal
from core.errors import NotFound
from feedback.models import Feedback, Kind, Rating
from routing import catalog
from routing.configuration import versions
from routing.models import Activity


@dataclass(frozen=True, slots=True)
class Subject:
    """The turn that feedback is about."""

    activity_id: str
    decision_id: str
    client: str
    route: str
    model: str
    tier: int
    model_tier: int

    def one_tier_more(self, top_tier: int) -> int:
        """When a model below the decision's tier served, as in a trial, only that model's tier fell short."""
        return min(min(self.tier, self.model_tier) + 1, top_tier)

    def columns(self, kind: str, reason: str, needed_tier: int) -> dict[str, Any]:
        copied = ("activity_id", "decision_id", "client", "route", "model", "tier")
        own = {"kind": kind, "reason": reason[:300], "needed_tier": needed_tier}
        return {name: getattr(self, name) for name in copied} | own


def note(subject: Subject, kind: Kind, reason: str, needed_tier: int) -> None:
    """For the gateway: waits for no database."""
    journal.append("feedback", subject.columns(kind.value, reason, needed_tier))


@journal.writer("feedback")
def _store(rows: list[dict[str, Any]]) -> None:
    Feedback.objects.bulk_create([Feedback(**row) for row in rows], ignore_conflicts=True)


def record(activity_id: str, kind: Kind, reason: str, *, weight: float | None = None) -> bool:
    """Adds feedback to a stored entry, once for each kind. `reason` must not quote the conversation.

    False, with nothing added, unless the entry is an answer to a decision that the router made.
    """
    entry = Activity.objects.filter(id=activity_id, by_router=True, outcome=Activity.Outcome.ANSWERED).first()
    if not (entry and entry.tier and entry.model_tier):
        return False
    subject = Subject(
        entry.id, entry.task or entry.id, entry.client, entry.route, entry.model, entry.tier, entry.model_tier
    )
    top_tier = max((offer.tier for offer in catalog.offers(versions.current().config)), default=1)
    _store([subject.columns(kind, reason, subject.one_tier_more(top_tier)) | {"weight": weight}])
    if weight is not None:
        lighter = Feedback.objects.filter(activity_id=activity_id, kind=kind, weight__lt=weight)
        lighter.update(weight=weight, reason=reason[:300])
    return True


def withdraw(activity_id: str, kind: Kind) -> None:
    Feedback.objects.filter(activity_id=activity_id, kind=kind).delete()


def rate(client: str, activity_id: str, *, is_up: bool) -> bool:
    """Replaces the client's rating of its own request. True if that counts as feedback on the router."""
    if not Activity.objects.filter(id=activity_id, client=client).exists():
        raise NotFound("This key has no finished request with that id.")
    with transaction.atomic():
        Rating.objects.update_or_create(activity_id=activity_id, defaults={"is_up": is_up})
        if is_up:
            withdraw(activity_id, Kind.THUMBS_DOWN)
            return False
        return versions.current().config.middleware.feedback.enabled and record(
            activity_id, Kind.THUMBS_DOWN, "The application reported a thumbs down."
        )
