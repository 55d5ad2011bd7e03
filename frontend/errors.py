"""Error pages, and their JSON twins under /api."""

import sys
from http import HTTPStatus

from django.conf import settings
from django.core.exceptions import DisallowedHost, RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

_TITLES = {400: "That did not work", 403: "No access", 404: "Not found", 500: "Something went wrong"}


def error_response(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if request.path.startswith("/api/") or request.headers.get("HX-Request"):
        return JsonResponse({"error": message, "fields": {}}, status=status)
    # The sidebar needs the database, which may be what failed.
    signed_in = status < 500 and hasattr(request, "user") and request.user.is_authenticated
    context = {
        "title": _TITLES.get(status) or HTTPStatus(status).phrase,
        "message": message,
        "frame": "layout.html" if signed_in else "entrance.html",
    }
    return HttpResponse(
        render_to_string("error.html", context, request if signed_in else None), status=status
    )


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return error_response(request, 400, "This host name is not listed in TURNOUT_ALLOWED_HOSTS.")
    if isinstance(exception, RequestDataTooBig):
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20
        return error_response(request, 413, f"A form may hold at most {limit} MiB. Send more as a file.")
    return error_response(request, 400, "The request could not be read.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_response(request, 403, "Your role does not allow this.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    hint = " Addresses have no trailing slash." if request.path.endswith("/") else ""
    return error_response(request, 404, f"There is nothing at this address.{hint}")


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        return error_response(request, 503, "The database is not answering. Try again in a moment.")
    return error_response(request, 500, "Turnout could not finish this request. Its log has the details.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_response(request, 403, f"The form is out of date. Reload the page and try again. ({reason})")
