from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from routing import status


class Status(Endpoint):
    access = Rule.VIEW

    @operation(returns=status.Status)
    def get(self, request: Request) -> status.Status:
        """Whether the worker, beat, the queues and the connectors work."""
        return status.current()


class Metrics(Endpoint):
    access = Rule.VIEW

    @operation(returns=bytes)
    def get(self, request: Request) -> HttpResponse:
        """Usage and status in Prometheus's text format."""
        from routing import metrics

        return HttpResponse(metrics.exposition(), content_type="text/plain; version=0.0.4; charset=utf-8")


urlpatterns = [
    path("status", Status.as_view(), name="status"),
    path("metrics", Metrics.as_view(), name="metrics"),
]
