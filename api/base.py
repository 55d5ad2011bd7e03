"""The base of every admin API endpoint. docs/portal-development.md has a sample."""

import dataclasses
import shutil
import tempfile
from collections.abc import Callable
from functools import cache, wraps
from typing import IO, Any, cast

from django.http.response import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from accounts.access import Access
from accounts.audit import Actor
from accounts.models import ApiToken, Member
from api.serializers import Serializer, serializer_for
from core.errors import Invalid
from core.models import Job
from core.paging import slice_after


class Endpoint(APIView):
    access: Access | None = None
    # Tells the portal's middleware to leave the rule to `DeclaredRule`, which also knows of tokens.
    checks_own_access = True
    http_method_names = ["get", "head", "post", "put", "patch", "delete"]

    @property
    def member(self) -> Member:
        return cast(Member, self.request.user)

    @property
    def actor(self) -> Actor:
        token = self.request.auth
        return Actor.of(self.member, token.name if isinstance(token, ApiToken) else "")

    def upload(self) -> IO[bytes]:
        """The multipart field `file`, or else the whole body, as a seekable file that is not yet parsed."""
        if self.request.content_type.startswith("multipart/"):
            if "file" not in self.request.FILES:
                raise Invalid({"file": "Attach the file under this name, or send it as the body."})
            return cast(Any, self.request.FILES["file"]).file
        copy = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115 (the caller reads it)
        if self.request.stream is not None:
            shutil.copyfileobj(self.request.stream, copy)
        copy.seek(0)
        return copy


class PositionSerializer(Serializer):
    cursor = serializers.CharField(required=False, help_text="Taken from the previous page's `next`.")
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=100)


class StartedSerializer(Serializer):
    job = serializers.UUIDField(help_text="Follow it at `api/jobs/{id}`.")


def operation(
    *,
    body: Any = None,
    query: Any = None,
    returns: Any = None,
    lists: Any = None,
    pages: Any = None,
    status: int = 200,
    job: bool = False,
    upload: bool = False,
) -> Callable[[Callable[..., Any]], Any]:
    """Validates, serializes and documents a handler from one declaration.

    `body` and `query` are serializers, whose validated data the handler gets under those names. Its result
    goes through a serializer or dataclass: `returns` for one object (`dict` for free-form JSON, `bytes` for
    a download), `lists` for a short list, `pages` for an ordered queryset. With none of them the answer is
    204. A response is passed on, and with `job` a `Job` becomes 202. `upload` documents `self.upload()`.
    """
    shape = returns or lists or pages
    output: Any = serializer_for(cast(type, shape)) if dataclasses.is_dataclass(shape) else shape

    def decorate(handler: Callable[..., Any]) -> Any:
        @wraps(handler)
        def handle(view: Endpoint, request: Request, **arguments: Any) -> HttpResponseBase:
            if query:
                arguments["query"] = _validated(query, request.query_params, blank_is_absent=True)
            if body:
                arguments["body"] = _validated(body, request.data, partial=request.method == "PATCH")
            result = handler(view, request, **arguments)
            if isinstance(result, HttpResponseBase):
                return result
            if job and isinstance(result, Job):
                return Response({"job": result.pk}, 202, headers={"Location": f"/api/jobs/{result.pk}"})
            if output is None:
                return Response(status=204)
            if returns:
                return Response(
                    result if output is dict else output(result, context={"view": view}).data, status
                )
            rows, following = _page(request, result) if pages else (result, None)
            return Response(
                {"results": output(rows, many=True, context={"view": view}).data, "next": following}
            )

        responses: dict[Any, Any] = {202: StartedSerializer} if job else {}
        if returns is bytes:
            responses[status, "application/octet-stream"] = OpenApiTypes.BINARY
        elif output:
            responses[status] = output if returns else _listing(output)
        return extend_schema(
            request={"application/octet-stream": OpenApiTypes.BINARY} if upload else body,
            parameters=[one for one in (query, pages and PositionSerializer) if one],
            responses=responses or {204: None},
        )(handle)

    return decorate


def _validated(declared: Any, data: Any, *, partial: bool = False, blank_is_absent: bool = False) -> Any:
    if blank_is_absent:
        # As a form, a query string would turn an absent boolean into false.
        fields = declared().fields
        data = {
            name: values if isinstance(fields.get(name), serializers.ListField) else values[-1]
            for name, values in data.lists()
            if any(values)
        }
    # An instance, such as `ReviewSerializer(many=True)`, only describes the body.
    many = isinstance(declared, serializers.ListSerializer)
    serializer = (type(declared.child) if many else declared)(data=data, partial=partial, many=many)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data


def _page(request: Request, rows: Any) -> tuple[list[Any], str | None]:
    position = _validated(PositionSerializer, request.query_params, blank_is_absent=True)
    found = slice_after(rows, position.get("cursor"), position["limit"])
    return found.rows, next_link(request, found.next_cursor)


def next_link(request: Request, cursor: str | None) -> str | None:
    return cursor and replace_query_param(request.build_absolute_uri(), "cursor", cursor)


@cache
def _listing(item: type[Serializer]) -> type[Serializer]:
    fields = {"results": item(many=True), "next": serializers.URLField(allow_null=True)}
    return type(item.__name__.removesuffix("Serializer") + "ListSerializer", (Serializer,), fields)
