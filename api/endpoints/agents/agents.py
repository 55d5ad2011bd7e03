from typing import Any

from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.endpoints.agents.base import AgentEndpoint, agent_path
from api.serializers import ModelSerializer, Serializer
from core.models import Job
from graders import agents, deletion
from graders.models import Agent


class DeclaredOutcomeSerializer(Serializer):
    key = serializers.CharField()
    good = serializers.BooleanField(help_text="Whether a yes is the good result.")


class AgentSettingsSerializer(ModelSerializer):
    outcomes = DeclaredOutcomeSerializer(many=True, required=False)

    class Meta:
        model = Agent
        fields = list(agents.SETTINGS)


class AgentSerializer(AgentSettingsSerializer):
    name = serializers.CharField()

    class Meta:
        model = Agent
        fields = ["name", *agents.SETTINGS, "metadata_keys", "created_at"]
        read_only_fields = ["metadata_keys", "created_at"]


class Agents(Endpoint):
    access = {"GET": Rule.VIEW, "POST": Rule.MANAGE}

    @operation(pages=AgentSerializer)
    def get(self, request: Request) -> QuerySet[Agent]:
        """The applications whose conversations are graded."""
        return Agent.objects.order_by("name")

    @operation(body=AgentSerializer, returns=AgentSerializer, status=201)
    def post(self, request: Request, body: dict[str, Any]) -> Agent:
        """Adds an agent."""
        return agents.create_agent(self.actor, **body)


class OneAgent(AgentEndpoint):
    access = {"GET": Rule.VIEW, "PATCH": Rule.MANAGE, "DELETE": Rule.MANAGE}

    @operation(returns=AgentSerializer)
    def get(self, request: Request) -> Agent:
        """An agent's settings."""
        return self.agent

    @operation(body=AgentSettingsSerializer, returns=AgentSerializer)
    def patch(self, request: Request, body: dict[str, Any]) -> Agent:
        """Changes the given settings. The split cannot change once there are reviews."""
        return agents.update_agent(self.actor, self.agent, **body)

    @operation(job=True)
    def delete(self, request: Request) -> Job:
        """Deletes the agent with its conversations, reviews, criteria and graders."""
        return deletion.delete_agent(self.actor, self.agent)


urlpatterns = [path("agents", Agents.as_view(), name="agents"), agent_path("", OneAgent, "agent")]
