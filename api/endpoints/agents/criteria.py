from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import operation
from api.endpoints.agents.base import AgentEndpoint, agent_path
from api.serializers import Serializer
from core.errors import NotFound
from graders import grouping
from graders.models import CriteriaVersion


class CategorySerializer(Serializer):
    key = serializers.CharField()
    name = serializers.CharField()
    definition = serializers.CharField()
    critical = serializers.BooleanField(default=False)


class CriteriaSerializer(Serializer):
    version = serializers.IntegerField(source="number", read_only=True)
    categories = CategorySerializer(many=True)
    approved_by = serializers.CharField(read_only=True)
    approved_at = serializers.DateTimeField(read_only=True)


class Criteria(AgentEndpoint):
    access = {"GET": Rule.VIEW, "POST": Rule.MANAGE}

    @operation(returns=CriteriaSerializer)
    def get(self, request: Request) -> CriteriaVersion:
        """The current failure categories."""
        version = self.agent.current_criteria()
        if version is None:
            raise NotFound("This agent has no approved criteria yet.")
        return version

    @operation(body=CriteriaSerializer, returns=CriteriaSerializer, status=201)
    def post(self, request: Request, body: dict[str, Any]) -> CriteriaVersion:
        """Approves the next criteria version. Reviews stay mapped to earlier ones until mapped again."""
        return grouping.approve(self.actor, self.agent, body["categories"])


class CriteriaVersions(AgentEndpoint):
    access = Rule.VIEW

    @operation(pages=CriteriaSerializer)
    def get(self, request: Request) -> QuerySet[CriteriaVersion]:
        """Every approved version, newest first."""
        return self.agent.criteria_versions.prefetch_related("categories").order_by("-number")


urlpatterns = [
    agent_path("criteria", Criteria, "criteria"),
    agent_path("criteria/versions", CriteriaVersions, "criteria-versions"),
]
