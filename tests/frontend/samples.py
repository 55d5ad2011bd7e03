"""A URL configuration with pages and endpoints that use each part of the base."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import path
from rest_framework import serializers

from accounts.access import Rule
from api.base import Endpoint, operation
from api.serializers import Serializer
from config.urls import handler400, handler404, handler500  # noqa: F401
from config.urls import urlpatterns as real_urlpatterns
from core import errors, jobs
from core.models import Job
from frontend.views import Page

MARKUP = '<a href="https://example.com"><b>R&D</b></a> %{y}'
FIGURE = {
    "data": [
        {
            "type": "bar",
            "name": MARKUP,
            "x": [MARKUP, "b"],
            "y": [3, 2],
            "meta": {"links": ["/audit?a=1&b=2", "/"]},
        },
        {
            "type": "scatter",
            "name": "second",
            "x": [MARKUP, "b"],
            "y": [0.1, 1],
            "line": {"color": "var(--good)"},
        },
    ]
}


class Components(Page):
    access = Rule.VIEW

    def get(self, request):
        source = """{% extends "layout.html" %}{% block content %}
            {% chart figure "Sample" %}{% job_progress job %}{% endblock %}"""
        context = RequestContext(request, {"title": "Sample", "figure": FIGURE, "job": Job.objects.first()})
        return HttpResponse(Template(source).render(context))


class Unruled(Page):
    template_name = "layout.html"


class UnruledEndpoint(Endpoint):
    access = {"GET": Rule.VIEW}

    def get(self, request):
        return HttpResponse()

    def post(self, request):
        return HttpResponse()


class Mood(Enum):
    CALM = "calm"


@dataclass(frozen=True)
class Part:
    unit_price: float | None


@dataclass(frozen=True)
class Order:
    line_items: tuple[Part, ...]
    by_name: dict[str, Part]
    free_form: Any
    mood: Mood = Mood.CALM

    @property
    def item_count(self) -> int:
        return len(self.line_items)


class PartSerializer(Serializer):
    unit_price = serializers.FloatField()

    def validate_unit_price(self, price):
        if price < 0:
            raise serializers.ValidationError("Too low.")
        return price


class OrderSerializer(Serializer):
    line_items = PartSerializer(many=True, required=False)
    free_form = serializers.JSONField(required=False)


class Orders(Endpoint):
    access = Rule.VIEW

    @operation(body=OrderSerializer, returns=Order)
    def post(self, request, body):
        parts = tuple(Part(**item) for item in body.get("line_items", []))
        return Order(parts, {"left_one": Part(float("nan"))}, body.get("free_form"))

    @operation(upload=True, returns=dict)
    def put(self, request):
        return {"text": self.upload().read().decode()}

    @operation(job=True)
    def patch(self, request):
        return jobs.start("sample", self.actor.name)


class Refusing(Endpoint):
    access = Rule.VIEW

    def get(self, request, kind):
        raise getattr(errors, kind)("Because.")


urlpatterns = [
    path("sample", Components.as_view()),
    path("unruled", Unruled.as_view()),
    path("unruled-function", lambda request: HttpResponse()),
    path("api/unruled", UnruledEndpoint.as_view()),
    path("api/orders", Orders.as_view()),
    path("api/refuse/<kind>", Refusing.as_view()),
    *real_urlpatterns,
]
