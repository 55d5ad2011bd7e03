from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.endpoints.usage import PeriodSerializer
from api.serializers import serializer_for
from feedback import queries
from graders.fail_rates import FailRate, fail_rates
from routing import activity, savings
from routing.configuration import versions
from routing.usage import Selection


class SavingsSerializer(serializer_for(savings.Savings)):  # type: ignore[misc]
    since = serializers.DateTimeField()
    until = serializers.DateTimeField()
    decisions = serializers.IntegerField()
    feedback_share = serializers.FloatField(allow_null=True)
    fail_rates = serializer_for(FailRate)(many=True)


class Savings(Endpoint):
    access = Rule.VIEW

    @operation(query=PeriodSerializer, returns=SavingsSerializer)
    def get(self, request: Request, query: dict[str, Any]) -> dict[str, Any]:
        """Estimated savings against one top and one mid-priced model, beside the signs of quality."""
        activity.catch_up()
        selection = Selection.of(query)
        usage = selection.usage()
        feedback = queries.shares(selection, usage).total
        return vars(savings.estimate(usage, versions.current().config)) | {
            "since": selection.period.start,
            "until": selection.period.end,
            "decisions": feedback.turns,
            "feedback_share": feedback.share,
            "fail_rates": fail_rates(selection.period),
        }


urlpatterns = [path("savings", Savings.as_view(), name="savings")]
