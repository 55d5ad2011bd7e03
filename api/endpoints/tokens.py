from typing import Any

from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts import tokens
from accounts.access import Rule
from accounts.models import ApiToken
from api.base import Endpoint, operation
from api.serializers import ModelSerializer, Serializer


class TokenSerializer(ModelSerializer):
    member = serializers.EmailField(source="member.email")

    class Meta:
        model = ApiToken
        fields = ["id", "name", "prefix", "member", "created_at", "last_used_at"]


class CreatedTokenSerializer(TokenSerializer):
    secret = serializers.SerializerMethodField(help_text="Shown only here.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "secret"]

    def get_secret(self, token: ApiToken) -> str:
        return self.context["view"].secret


class NewTokenSerializer(Serializer):
    name = serializers.CharField(max_length=100)


class Tokens(Endpoint):
    access = Rule.VIEW

    @operation(pages=TokenSerializer)
    def get(self, request: Request) -> QuerySet[ApiToken]:
        """Your own tokens, or everyone's if you are an owner."""
        return tokens.visible_to(self.member)

    @operation(body=NewTokenSerializer, returns=CreatedTokenSerializer, status=201)
    def post(self, request: Request, body: dict[str, Any]) -> ApiToken:
        """Creates a token that acts as you."""
        token, self.secret = tokens.create_token(self.actor, self.member, body["name"])
        return token


class OneToken(Endpoint):
    access = Rule.VIEW

    @operation()
    def delete(self, request: Request, id: int) -> None:
        """Revokes one of your tokens, or anyone's if you are an owner."""
        tokens.revoke_token(self.actor, self.member, id)


urlpatterns = [
    path("tokens", Tokens.as_view(), name="tokens"),
    path("tokens/<int:id>", OneToken.as_view(), name="token"),
]
