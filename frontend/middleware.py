"""What holds for every page and API call."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect
from whitenoise.middleware import WhiteNoiseMiddleware

from accounts import access
from core import uploads
from frontend.errors import error_response

# The hash is that of an empty <style>, which Plotly adds and then fills through the CSS object model.
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src 'self' 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='; "
    "img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


class StaticFiles(WhiteNoiseMiddleware):
    @staticmethod
    def serve(static_file: Any, request: HttpRequest) -> HttpResponse:
        """Under ASGI, Django would buffer WhiteNoise's streamed response anyway, with a warning."""
        found = static_file.get_response(request.method, request.META)
        response = HttpResponse(status=found.status, headers=dict(found.headers))
        if found.file:
            response.content = found.file.read()
            found.file.close()
        return response


class _Middleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self.get_response(request)


class ResponseHeaders(_Middleware):
    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        # Pages hold prompts, transcripts and new credentials.
        response.setdefault("Cache-Control", "no-store")
        return response


class AccessRules(_Middleware):
    def process_view(self, request: Any, view: Any, *_: Any) -> HttpResponse | None:
        if _is_endpoint(view):
            return None
        if hasattr(view, "view_class") and request.method not in (methods := _methods(view.view_class)):
            return HttpResponseNotAllowed(methods)
        rule = access.rule_for(view, request.method)
        if access.allows(rule, request.user):
            return None
        if request.user.is_authenticated:
            return error_response(request, 403, access.refusal(rule))
        if request.htmx:
            return HttpResponseClientRedirect(reverse("account_login"))
        return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")


class InputLimits(_Middleware):
    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and int(length) > uploads.MOST_UPLOAD_BYTES:
            return error_response(request, 413, uploads.TOO_LARGE)
        if not length and "Transfer-Encoding" in request.headers:
            # Django and DRF take a chunked body for an empty one, though it has been received whole.
            body = request._stream
            request.META["CONTENT_LENGTH"] = str(body.seek(0, 2))
            body.seek(0)
        fields = [*request.GET.lists(), *([] if _is_endpoint(view) else request.POST.lists())]
        for name, values in [("address", [request.path]), *fields]:
            if any("\0" in text for text in (name, *values)):
                return error_response(request, 400, f"{name}: {uploads.HAS_NUL}")
        return None


def _is_endpoint(view: Any) -> bool:
    return getattr(getattr(view, "view_class", None), "checks_own_access", False)


def _methods(view_class: Any) -> list[str]:
    names = view_class.http_method_names
    return [name.upper() for name in names if hasattr(view_class, "get" if name == "head" else name)]
