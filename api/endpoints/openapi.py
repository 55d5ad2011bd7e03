from functools import cache
from typing import Any

from django.urls import path
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.access import Rule
from api.base import Endpoint


@cache
def document() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)


class OpenApi(Endpoint):
    access = Rule.VIEW

    @extend_schema(exclude=True)
    def get(self, request: Request) -> Response:
        return Response(document())


urlpatterns = [path("schema", OpenApi.as_view(), name="schema")]
