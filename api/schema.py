"""How endpoints appear in the OpenAPI document."""

import re
from typing import Any

from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema

from accounts.access import rule_for


class Schema(AutoSchema):
    def get_operation_id(self) -> str:
        return "_".join([self.method.lower(), *re.findall(r"\w+", self.path.removeprefix("/api/"))])

    def get_description(self) -> str:  # type: ignore[override]
        rule = rule_for(self.view, self.method)
        return f"{super().get_description()}\n\nOpen to {rule.value if rule else 'nobody'}.".strip()

    def _is_list_view(self, serializer: Any = None) -> bool:
        # `operation` states each response's whole shape, so there is nothing to guess from the path.
        return False


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "api.authentication.Bearer"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class CookieScheme(SessionScheme):
    target_class = "api.authentication.Session"
    name = "session"
