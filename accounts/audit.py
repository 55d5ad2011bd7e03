"""Who did what. Every action takes an `Actor` and calls `record` inside its own transaction."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from accounts.models import AuditEntry, Member


@dataclass(frozen=True)
class Actor:
    name: str
    member_id: int | None = None
    token: str = ""

    @classmethod
    def of(cls, member: Member, token: str = "") -> "Actor":
        return cls(member.email, member.pk, token)

    @classmethod
    def system(cls, name: str) -> "Actor":
        return cls(name)

    @classmethod
    def command_line(cls) -> "Actor":
        return cls("command line")


def record(actor: Actor, action: str, target: str = "", **detail: Any) -> None:
    """`action` reads "subject.verb", as in "key.revoke". Keep secrets and prompt text out of `detail`."""
    AuditEntry.objects.create(
        actor=actor.name, token=actor.token, action=action, target=target, detail=detail
    )


def entries(actor: str = "", action: str = "", target: str = "") -> QuerySet[AuditEntry]:
    """Newest first. `target` matches any part, and an empty filter matches all."""
    filters = {"actor": actor, "action": action, "target__icontains": target}
    return AuditEntry.objects.filter(**{name: value for name, value in filters.items() if value}).order_by(
        "-id"
    )


def values_of(column: str) -> list[str]:
    return list(AuditEntry.objects.order_by(column).values_list(column, flat=True).distinct()[:500])
