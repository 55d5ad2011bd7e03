"""What a page module may declare beside its URLs: sidebar entries and overview cards."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from django.http import HttpRequest
from django.urls import resolve, reverse

from accounts.access import Rule, allows, rule_for
from core.discovery import gather

SECTIONS = ("", "Routing", "Quality", "Team", "System")


@dataclass(frozen=True)
class NavEntry:
    """Listed in a module's `navigation`. It is shown to those whom the page's own rule lets in."""

    label: str
    url_name: str
    section: Literal["", "Routing", "Quality", "Team", "System"]
    order: int
    icon: str = "dot"
    # Runs on every page, so it must be cheap. A false value shows nothing.
    badge: Callable[[HttpRequest], Any] | None = None


@dataclass(frozen=True)
class OverviewCard:
    """Listed in a module's `overview_cards`. It is left out when `context` returns None."""

    order: int
    template: str
    context: Callable[[HttpRequest], dict[str, Any] | None]
    rule: Rule = Rule.VIEW
    width: Literal["full", "half", "third", "two-thirds"] = "full"


@cache
def _entries() -> list[tuple[NavEntry, str, Rule | None]]:
    entries = sorted(
        gather("frontend.pages", "navigation"), key=lambda one: (SECTIONS.index(one.section), one.order)
    )
    urls = [reverse(entry.url_name) for entry in entries]
    return [(entry, url, rule_for(resolve(url).func)) for entry, url in zip(entries, urls, strict=True)]


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    shown = [(entry, url) for entry, url, rule in _entries() if allows(rule, request.user)]
    current = max(
        (url for _, url in shown if f"{request.path}/".startswith(f"{url}/")), key=len, default=None
    )
    return [
        {"entry": entry, "url": url, "current": url == current, "badge": entry.badge and entry.badge(request)}
        for entry, url in shown
    ]


def overview_cards(request: HttpRequest) -> list[OverviewCard]:
    cards = sorted(gather("frontend.pages", "overview_cards"), key=lambda card: card.order)
    return [card for card in cards if allows(card.rule, request.user)]
