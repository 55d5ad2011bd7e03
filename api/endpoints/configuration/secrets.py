from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.serializers import Serializer
from routing.configuration import credentials, editing


class SecretSerializer(Serializer):
    name = serializers.CharField()
    updated_at = serializers.DateTimeField()


class SecretValueSerializer(Serializer):
    value = serializers.CharField(write_only=True)


class Secrets(Endpoint):
    access = Rule.VIEW

    @operation(lists=SecretSerializer)
    def get(self, request: Request) -> Any:
        """The names of the secrets. Their values cannot be read."""
        return credentials.named_secrets()


class Secret(Endpoint):
    access = Rule.MANAGE

    @operation(body=SecretValueSerializer)
    def put(self, request: Request, name: str, body: dict[str, Any]) -> None:
        """Store or replace what `${secret:name}` stands for."""
        credentials.set_secret(self.actor, name, body["value"])

    @operation()
    def delete(self, request: Request, name: str) -> None:
        """Delete a secret. 409 while the configuration or the draft uses it."""
        editing.delete_secret(self.actor, name)


urlpatterns = [
    path("secrets", Secrets.as_view(), name="secrets"),
    path("secrets/<str:name>", Secret.as_view(), name="secret"),
]
