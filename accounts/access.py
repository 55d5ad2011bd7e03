"""Who may do what. Pages, the API and WebSockets all ask here, and what declares no rule is denied.

A view or consumer declares `access = Rule.MANAGE`, or `access = {"GET": Rule.VIEW, "PUT": Rule.MANAGE}`.
"""

from collections.abc import Mapping
from enum import Enum
from typing import Any


class Rule(Enum):
    PUBLIC = "anyone"
    VIEW = "members"
    REVIEW = "owners, admins and reviewers"
    MANAGE = "owners and admins"
    OWN = "owners"


Access = Rule | Mapping[str, Rule]


def rule_for(view: Any, method: str = "GET") -> Rule | None:
    """`view` is a view or consumer: its class, an instance, or what `as_view` or `as_asgi` returned."""
    declarer = getattr(view, "view_class", None) or getattr(view, "consumer_class", view)
    access = getattr(declarer, "access", None)
    if isinstance(access, Mapping):
        return access.get("GET" if method == "HEAD" else method)
    return access


def allows(rule: Rule | None, user: Any) -> bool:
    if rule is Rule.PUBLIC:
        return True
    if rule is None or not (user.is_authenticated and user.is_active):
        return False
    granted = {
        Rule.VIEW: True,
        Rule.REVIEW: user.can_review,
        Rule.MANAGE: user.can_manage,
        Rule.OWN: user.is_owner,
    }
    return granted[rule]


def refusal(rule: Rule | None) -> str:
    return f"This is open to {rule.value} only." if rule else "This is not open to anyone."
