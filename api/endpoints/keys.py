from typing import Any

from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts import keys
from accounts.access import Rule
from accounts.models import GatewayKey
from api.base import Endpoint, operation
from api.serializers import ModelSerializer, Serializer


class KeySerializer(ModelSerializer):
    class Meta:
        model = GatewayKey
        fields = ["id", "name", "prefix", *keys.SETTINGS, "created_by", "created_at", "revoked_at"]


class CreatedKeySerializer(KeySerializer):
    secret = serializers.SerializerMethodField(help_text="Shown only here.")

    class Meta(KeySerializer.Meta):
        fields = [*KeySerializer.Meta.fields, "secret"]

    def get_secret(self, key: GatewayKey) -> str:
        return self.context["view"].secret


class KeySettingsSerializer(Serializer):
    local_only = serializers.BooleanField(required=False)
    requests_per_minute = serializers.IntegerField(required=False, allow_null=True, min_value=1)
    tokens_per_minute = serializers.IntegerField(required=False, allow_null=True, min_value=1)


class NewKeySerializer(KeySettingsSerializer):
    name = serializers.CharField(max_length=100)


class KeyFilterSerializer(Serializer):
    revoked = serializers.BooleanField(default=False, help_text="Lists revoked keys in place of live ones.")


class Keys(Endpoint):
    access = Rule.MANAGE

    @operation(query=KeyFilterSerializer, pages=KeySerializer)
    def get(self, request: Request, query: dict[str, Any]) -> QuerySet[GatewayKey]:
        return keys.listed(**query)

    @operation(body=NewKeySerializer, returns=CreatedKeySerializer, status=201)
    def post(self, request: Request, body: dict[str, Any]) -> GatewayKey:
        """Creates a key for the model endpoints."""
        key, self.secret = keys.create_key(self.actor, **body)
        return key


class OneKey(Endpoint):
    access = Rule.MANAGE

    @operation(returns=KeySerializer)
    def get(self, request: Request, id: int) -> GatewayKey:
        return GatewayKey.objects.get(pk=id)

    @operation(body=KeySettingsSerializer, returns=KeySerializer)
    def patch(self, request: Request, id: int, body: dict[str, Any]) -> GatewayKey:
        """A null limit means none."""
        return keys.change_key(self.actor, id, **body)

    @operation()
    def delete(self, request: Request, id: int) -> None:
        """Revokes the key."""
        keys.revoke_key(self.actor, id)


urlpatterns = [path("keys", Keys.as_view(), name="keys"), path("keys/<int:id>", OneKey.as_view(), name="key")]
