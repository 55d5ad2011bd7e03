from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts import audit
from accounts.access import Rule
from accounts.models import AuditEntry
from api.base import Endpoint, operation
from api.serializers import ModelSerializer, Serializer


class AuditEntrySerializer(ModelSerializer):
    class Meta:
        model = AuditEntry
        fields = ["id", "at", "actor", "token", "action", "target", "detail"]


class AuditFilterSerializer(Serializer):
    actor = serializers.CharField(required=False)
    action = serializers.CharField(required=False)
    target = serializers.CharField(required=False, help_text="Matches any part of the target.")


class AuditLog(Endpoint):
    access = Rule.MANAGE

    @operation(query=AuditFilterSerializer, pages=AuditEntrySerializer)
    def get(self, request: Request, query: dict[str, str]) -> QuerySet[AuditEntry]:
        """Who changed what, newest first."""
        return audit.entries(**query)


urlpatterns = [path("audit", AuditLog.as_view(), name="audit")]
