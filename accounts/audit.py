"""Who did what. Every action takes an `Actor` and calls `record` inside its own transaction."""

from dataclasses import dataclass
from typing import Any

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
