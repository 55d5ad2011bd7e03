from typing import Any

from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts import notifying
from accounts.access import Rule
from api.base import Endpoint, operation
from api.serializers import ModelSerializer, Serializer
from core import notices
from core.models import Notice, Webhook


class NoticeSerializer(ModelSerializer):
    class Meta:
        model = Notice
        fields = ["id", "kind", "text", "link", "created_at", "dismissed_at", "delivery", "delivery_error"]


class NoticeFilterSerializer(Serializer):
    dismissed = serializers.BooleanField(required=False)


class DismissalSerializer(Serializer):
    and_earlier = serializers.BooleanField(default=False)


class WebhookSerializer(ModelSerializer):
    class Meta:
        model = Webhook
        fields = ["host", "format"]


class NewWebhookSerializer(Serializer):
    url = serializers.CharField(max_length=2000, help_text="Stored encrypted, and never shown again.")
    format = serializers.ChoiceField(Webhook.Format.choices, default=Webhook.Format.JSON)


class Notices(Endpoint):
    access = Rule.VIEW

    @operation(query=NoticeFilterSerializer, pages=NoticeSerializer)
    def get(self, request: Request, query: dict[str, Any]) -> QuerySet[Notice]:
        return notices.listed(**query)


class Dismiss(Endpoint):
    access = Rule.MANAGE

    @operation(body=DismissalSerializer)
    def post(self, request: Request, id: int, body: dict[str, Any]) -> None:
        """Dismisses it for the whole team."""
        notifying.dismiss(self.actor, id, **body)


class TheWebhook(Endpoint):
    access = Rule.MANAGE

    @operation(returns=WebhookSerializer)
    def get(self, request: Request) -> Webhook:
        """404 while none is set."""
        return Webhook.objects.get()

    @operation(body=NewWebhookSerializer, returns=WebhookSerializer)
    def put(self, request: Request, body: dict[str, Any]) -> Webhook:
        return notifying.set_webhook(self.actor, **body, origin=request.build_absolute_uri("/"))

    @operation()
    def delete(self, request: Request) -> None:
        notifying.remove_webhook(self.actor)


class TryWebhook(Endpoint):
    access = Rule.MANAGE

    @operation()
    def post(self, request: Request) -> None:
        """Raises a test notice, whose `delivery` then says how it went."""
        notifying.send_test(self.actor)


urlpatterns = [
    path("notices", Notices.as_view(), name="notices"),
    path("notices/<int:id>/dismiss", Dismiss.as_view(), name="notice-dismiss"),
    path("notices/webhook", TheWebhook.as_view(), name="webhook"),
    path("notices/webhook/test", TryWebhook.as_view(), name="webhook-test"),
]
