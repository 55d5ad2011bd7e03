"""What the configuration does right now: to a prompt, to the budgets, and what it lacks."""

from typing import Any

from django.urls import path
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.serializers import Serializer
from routing import budgets
from routing.configuration import drafts, versions
from routing.configuration.concerns import Concern, concerns
from routing.configuration.preview import Preview, preview


class ClassifySerializer(Serializer):
    prompt = serializers.CharField(allow_blank=True, trim_whitespace=False)
    draft = serializers.BooleanField(default=False, help_text="Use the draft's routes and settings.")


class BudgetStandingSerializer(Serializer):
    scope = serializers.CharField(source="budget.scope")
    name = serializers.CharField(source="budget.name")
    period = serializers.CharField(source="budget.period")
    money = serializers.FloatField(source="budget.money", allow_null=True)
    tokens = serializers.IntegerField(source="budget.tokens", allow_null=True)
    used = serializers.FloatField(help_text="In the budget's own unit.")
    share = serializers.FloatField()
    resets_at = serializers.DateTimeField()


class Classify(Endpoint):
    access = Rule.VIEW

    @operation(body=ClassifySerializer, returns=Preview)
    def post(self, request: Request, body: dict[str, Any]) -> Preview:
        """How a prompt would be routed. No model is called and nothing is recorded."""
        stored = drafts.required() if body["draft"] else versions.current()
        return preview(stored.config, body["prompt"], is_draft=body["draft"])


class Budgets(Endpoint):
    access = Rule.VIEW

    @operation(lists=BudgetStandingSerializer)
    def get(self, request: Request) -> list[budgets.Standing]:
        """Each budget, with how much of it is used in the current period."""
        return budgets.standings(versions.current().config.budgets, timezone.now())


class Concerns(Endpoint):
    access = Rule.VIEW

    @operation(lists=Concern)
    def get(self, request: Request) -> list[Concern]:
        """What needs attention, as on the overview."""
        return concerns(versions.current().config, timezone.now())


urlpatterns = [
    path("classify", Classify.as_view(), name="classify"),
    path("budgets", Budgets.as_view(), name="budgets"),
    path("config/concerns", Concerns.as_view(), name="config-concerns"),
]
