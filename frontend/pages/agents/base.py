"""What an agent's pages share. Their templates extend agents/layout.html and fill the block `tab`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from django.urls import URLPattern, path, resolve, reverse

from accounts.access import Rule, allows, rule_for
from core.discovery import gather
from frontend.views import PortalView
from graders.agents import find_agent
from graders.models import Agent, Conversation


@dataclass(frozen=True)
class Tab:
    """Listed in a module's `tabs`. It is current on its own address and those below it."""

    label: str
    url_name: str
    order: int


@dataclass(frozen=True)
class Panel:
    """Listed in a module's `panels`: a card beside a transcript, for those who may see verdicts on it.

    Its template gets what `context` returns as `panel`. None leaves it out.
    """

    template: str
    context: Callable[[Conversation], Any]


class AgentView(PortalView):
    """Goes before `Page`, `FormPage` or `Action` among a view's bases. Templates use `view.agent`."""

    @cached_property
    def agent(self) -> Agent:
        return find_agent(self.kwargs["name"])

    def tabs(self) -> list[dict[str, Any]]:
        shown = [tab for tab, rule in _tabs() if allows(rule, self.member)]
        urls = [reverse(tab.url_name, args=[self.agent.name]) for tab in shown]
        current = max(
            (url for url in urls if f"{self.request.path}/".startswith(f"{url}/")), key=len, default=""
        )
        return [
            {"label": tab.label, "url": url, "current": url == current}
            for tab, url in zip(shown, urls, strict=True)
        ]


@cache
def _tabs() -> list[tuple[Tab, Rule | None]]:
    found = sorted(gather("frontend.pages.agents", "tabs"), key=lambda tab: tab.order)
    return [(tab, rule_for(resolve(reverse(tab.url_name, args=["any"])).func)) for tab in found]


def agent_path(route: str, view: type[AgentView], name: str) -> URLPattern:
    return path(f"agents/<str:name>/{route}".rstrip("/"), view.as_view(), name=name)
