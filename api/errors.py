"""Every refusal has one shape: `{error, fields}`."""

import re
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.views import exception_handler

from api.serializers import camel_case
from core.errors import Invalid, NotFound, Refused

# Actions name their arguments in snake case. Other places, such as "Models[0].Name", stay as they are.
_ARGUMENT = re.compile(r"[a-z]+(_[a-z0-9]+)+")


def respond(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, exceptions.ValidationError):
        error = Invalid(dict(_problems(error.detail)))
    elif isinstance(error, ObjectDoesNotExist):
        error = NotFound("There is nothing at this address.")
    if isinstance(error, Invalid):
        fields = {
            camel_case(place) if _ARGUMENT.fullmatch(place) else place: why
            for place, why in error.problems.items()
        }
        return Response({"error": str(Invalid(fields)), "fields": fields}, error.status)
    if isinstance(error, Refused):
        return Response({"error": str(error), "fields": {}}, error.status)
    response = exception_handler(error, context)
    if response is not None:
        response.data = {"error": response.data["detail"], "fields": {}}
    return response


def _problems(detail: Any, place: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(detail, str):
        yield place, detail
    elif isinstance(detail, list) and detail and all(isinstance(item, str) for item in detail):
        yield place, " ".join(detail)
    else:
        for key, child in detail.items() if isinstance(detail, dict) else enumerate(detail):
            step = f"[{key}]" if isinstance(key, int) else f".{key}" if place and key else key
            yield from _problems(child, place + step)
