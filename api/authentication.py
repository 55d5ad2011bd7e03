from typing import Any

from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from accounts import access, tokens
from accounts.models import ApiToken, Member


class Bearer(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Member, ApiToken] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        token = tokens.authenticate(secret.strip())
        if token is None:
            raise exceptions.AuthenticationFailed(
                "This API token is unknown or revoked. Gateway keys do not work on the admin API."
            )
        return token.member, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class Session(authentication.SessionAuthentication):
    def enforce_csrf(self, request: Any) -> None:
        # Given DRF's request, the check would parse the body, and use up an upload that is not JSON.
        super().enforce_csrf(request._request)


class DeclaredRule(permissions.BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        method = request.method or ""
        if method not in view.allowed_methods:
            raise exceptions.MethodNotAllowed(method)
        rule = access.rule_for(view, method)
        self.message = access.refusal(rule)
        return access.allows(rule, request.user)
