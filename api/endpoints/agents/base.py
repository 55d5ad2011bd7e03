from functools import cached_property
from typing import Any

from django.http.response import HttpResponseBase
from django.urls import URLPattern, path

from api.base import Endpoint
from graders.agents import find_agent
from graders.models import Agent


class AgentEndpoint(Endpoint):
    """Its handlers find the address's agent in `self.agent`, and not among their arguments."""

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponseBase:
        self._agent_name = kwargs.pop("name")
        return super().dispatch(request, *args, **kwargs)

    @cached_property
    def agent(self) -> Agent:
        return find_agent(self._agent_name)


def agent_path(route: str, endpoint: type[AgentEndpoint], name: str) -> URLPattern:
    return path(f"agents/<str:name>/{route}".rstrip("/"), endpoint.as_view(), name=name)
