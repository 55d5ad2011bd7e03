from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.serializers import Serializer, serializer_for
from core.downloads import Download
from feedback import queries
from routing import activity, savings
from routing.configuration import versions
from routing.usage import DIMENSIONS, PERIODS, Selection, Totals

TotalsSerializer: Any = serializer_for(Totals)


class PeriodSerializer(Serializer):
    period = serializers.ChoiceField(list(PERIODS), required=False, help_text="The default is 30d.")
    start = serializers.DateField(required=False, help_text="The first day (UTC), in place of `period`.")
    end = serializers.DateField(required=False, help_text="The last day. The default is today.")


class UsageFilterSerializer(PeriodSerializer):
    model = serializers.CharField(required=False)
    route = serializers.CharField(required=False)
    key = serializers.CharField(required=False)


class SeriesFilterSerializer(UsageFilterSerializer):
    by = serializers.ChoiceField(list(DIMENSIONS), default="model")
    measure = serializers.ChoiceField(["cost", "requests", "inputTokens", "outputTokens"], default="cost")


class NamedTotalsSerializer(TotalsSerializer):
    name = serializers.CharField()


class ShareSerializer(Serializer):
    name = serializers.CharField()
    decisions = serializers.IntegerField(source="turns")
    with_feedback = serializers.IntegerField()
    share = serializers.FloatField(allow_null=True)
    kinds = serializers.DictField(child=serializers.IntegerField())


class UsageSerializer(TotalsSerializer):
    since = serializers.DateTimeField()
    until = serializers.DateTimeField()
    saving = serializer_for(savings.Saving)(allow_null=True)
    by_model = NamedTotalsSerializer(many=True)
    by_route = NamedTotalsSerializer(many=True)
    by_key = NamedTotalsSerializer(many=True)
    feedback_by_route = ShareSerializer(many=True)
    feedback_by_model = ShareSerializer(many=True)


class SeriesSerializer(Serializer):
    starts = serializers.ListField(child=serializers.DateTimeField())
    series = serializers.DictField(child=serializers.ListField(child=serializers.FloatField()))


def _figures(totals: Totals) -> dict[str, Any]:
    return {field.source: getattr(totals, field.source) for field in _TOTALS}


_TOTALS = list(TotalsSerializer().fields.values())


class Usage(Endpoint):
    access = Rule.VIEW

    @operation(query=UsageFilterSerializer, returns=UsageSerializer)
    def get(self, request: Request, query: dict[str, Any]) -> dict[str, Any]:
        """Requests, tokens, spend and feedback: in all, and by model, route and key."""
        activity.catch_up()
        selection = Selection.of(query)
        usage = selection.usage()
        shares = queries.shares(selection, usage)
        report = _figures(usage.total) | {
            "since": selection.period.start,
            "until": selection.period.end,
            "saving": savings.estimate(usage, versions.current().config).against_top,
        }
        for dimension in DIMENSIONS:
            named = usage.by(dimension).items()
            report[f"by_{dimension}"] = [{"name": name, **_figures(totals)} for name, totals in named]
        for dimension in ("route", "model"):
            report[f"feedback_by_{dimension}"] = [
                {"name": name, "share": tally.share, **vars(tally)}
                for name, tally in shares.by(dimension).items()
            ]
        return report


class Series(Endpoint):
    access = Rule.VIEW

    @operation(query=SeriesFilterSerializer, returns=SeriesSerializer)
    def get(self, request: Request, query: dict[str, Any]) -> dict[str, Any]:
        """One measure for each hour (over 24h) or day."""
        activity.catch_up()
        selection, measure = Selection.of(query), query["measure"].replace("Tokens", "_tokens")
        return {"starts": selection.period.starts(), "series": selection.series(query["by"], measure)}


class Export(Endpoint):
    access = Rule.VIEW

    @operation(query=UsageFilterSerializer, returns=bytes)
    def get(self, request: Request, query: dict[str, Any]) -> Download:
        """CSV, with a line for each hour or day, key, model and route."""
        activity.catch_up()
        return Download(Selection.of(query).csv(), "usage.csv", "text/csv")


urlpatterns = [
    path("usage", Usage.as_view(), name="usage"),
    path("usage/series", Series.as_view(), name="usage-series"),
    path("usage/export", Export.as_view(), name="usage-export"),
]
