"""What the endpoints that take or give whole files share."""

from typing import Any

from django.http.response import HttpResponseBase
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import operation
from api.endpoints.agents.base import AgentEndpoint, agent_path
from api.serializers import Serializer
from core.downloads import Download
from core.models import Job
from graders.exporting import export
from graders.importing.fields import OUTCOMES, options_for
from graders.importing.running import ImportReport, import_file
from graders.importing.uploads import start_import


def imports(kind: str) -> Any:
    """Declares a POST whose body is a file, and whose query says where its fields are."""
    fields: dict[str, Any] = {
        option.name: serializers.CharField(required=False, help_text=option.help)
        for option in options_for(kind)
    }
    fields["background"] = serializers.BooleanField(default=False, help_text="Answer at once with a job.")
    query = type(f"{kind.capitalize()}ImportSerializer", (Serializer,), fields)
    return operation(query=query, upload=True, returns=ImportReport, job=True)


class ImportEndpoint(AgentEndpoint):
    def run_import(self, kind: str, query: dict[str, Any]) -> ImportReport | Job:
        # Only owners and admins can follow a job.
        in_background = query.pop("background") and self.member.can_manage
        return (start_import if in_background else import_file)(
            self.actor, self.agent, kind, self.upload(), query
        )


class Outcomes(ImportEndpoint):
    access = Rule.MANAGE

    @imports(OUTCOMES)
    def post(self, request: Request, query: dict[str, Any]) -> ImportReport | Job:
        """Reports outcomes of stored conversations: `{conversation, outcomes}` rows as JSON, or CSV."""
        return self.run_import(OUTCOMES, query)


class Export(AgentEndpoint):
    access = Rule.MANAGE

    @operation(returns=bytes)
    def get(self, request: Request, kind: str) -> HttpResponseBase:
        """`conversations` is JSON Lines with outcomes and reviews. `reviews` and `outcomes` are CSV."""
        file = export(self.actor, self.agent, kind)
        return Download(file.chunks, file.filename, file.media_type)


urlpatterns = [
    agent_path("outcomes", Outcomes, "outcomes"),
    agent_path("export/<str:kind>", Export, "agent-export"),
]
