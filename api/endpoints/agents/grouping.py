from typing import Any

from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import operation
from api.endpoints.agents.base import AgentEndpoint, agent_path
from api.serializers import ModelSerializer, Serializer
from core.errors import NotFound
from core.models import Job
from graders import grouping
from graders.models import Proposal


class ModelChoiceSerializer(Serializer):
    model = serializers.CharField(
        required=False,
        allow_null=True,
        help_text="A catalog model. The default is the highest tier's cheapest.",
    )


class MappingRunSerializer(ModelChoiceSerializer):
    again = serializers.BooleanField(default=False, help_text="Also replace what a model has mapped before.")


class ProposalSerializer(ModelSerializer):
    class Meta:
        model = Proposal
        fields = ["model", "categories", "mappings", "notes", "created_at"]


class Grouping(AgentEndpoint):
    access = Rule.MANAGE

    @operation(returns=ProposalSerializer)
    def get(self, request: Request) -> Proposal:
        """The proposed categories, and their keys for each fail review by its id."""
        proposal = grouping.proposal_of(self.agent)
        if proposal is None:
            raise NotFound("There is no proposal. Group the failures first.")
        return proposal

    @operation(body=ModelChoiceSerializer, job=True)
    def post(self, request: Request, body: dict[str, Any]) -> Job:
        """Has a model propose categories from the build critiques, and map every fail review to them."""
        return grouping.start_grouping(self.actor, self.agent, **body)

    @operation()
    def delete(self, request: Request) -> None:
        """Discards the proposal."""
        grouping.discard_proposal(self.actor, self.agent)


class Mapping(AgentEndpoint):
    access = Rule.MANAGE

    @operation(body=MappingRunSerializer, job=True)
    def post(self, request: Request, body: dict[str, Any]) -> Job:
        """Has a model map fail reviews to the current criteria. A person's mapping is never replaced."""
        return grouping.start_mapping(self.actor, self.agent, **body)


urlpatterns = [agent_path("grouping", Grouping, "grouping"), agent_path("mapping", Mapping, "mapping")]
