from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.serializers import Serializer
from feedback import reliability
from feedback.models import Standing


class StandingSerializer(Serializer):
    model = serializers.CharField()
    route = serializers.SerializerMethodField()
    capability = serializers.SerializerMethodField()
    turns = serializers.IntegerField()
    with_feedback = serializers.IntegerField(source="failed")
    share = serializers.FloatField(source="rate", allow_null=True)
    peer_share = serializers.FloatField(source="peer_rate", allow_null=True)
    excluded = serializers.BooleanField(source="is_excluded")
    excluded_since = serializers.DateTimeField(allow_null=True)
    excluded_until = serializers.DateTimeField(allow_null=True)
    detail = serializers.CharField()

    def get_route(self, standing: Standing) -> str | None:
        return standing.route or None

    def get_capability(self, standing: Standing) -> str | None:
        return None if standing.route else "tools"


class FreshStartSerializer(Serializer):
    model = serializers.CharField()
    route = serializers.CharField(required=False, allow_null=True)
    capability = serializers.ChoiceField(["tools"], required=False, allow_null=True)


class Reliability(Endpoint):
    access = Rule.VIEW

    @operation(lists=StandingSerializer)
    def get(self, request: Request) -> list[Standing]:
        """How each model does on each route and with tools, as of the last minute."""
        return reliability.standings()


class Reset(Endpoint):
    access = Rule.MANAGE

    @operation(body=FreshStartSerializer, lists=StandingSerializer)
    def post(self, request: Request, body: dict[str, Any]) -> list[Standing]:
        """Offers a model again with a fresh count: on a route, for tools or, given neither, for everything."""
        reliability.offer_again(
            self.actor, body["model"], route=body.get("route"), tools=bool(body.get("capability"))
        )
        return reliability.standings()


urlpatterns = [
    path("reliability", Reliability.as_view(), name="reliability"),
    path("reliability/reset", Reset.as_view(), name="reliability-reset"),
]
