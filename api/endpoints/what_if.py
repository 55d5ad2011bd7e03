from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.serializers import Serializer
from core.models import Job
from evaluation import what_if


class WhatIfOptionsSerializer(Serializer):
    background = serializers.BooleanField(default=False, help_text="Starts a job, however little there is.")


class WhatIf(Endpoint):
    access = Rule.MANAGE

    @operation(query=WhatIfOptionsSerializer, returns=dict, job=True)
    def post(self, request: Request, query: dict[str, Any]) -> Job | dict[str, Any]:
        """Replays the evaluation set and recent activity through the draft. A large replay becomes a job."""
        return what_if.start(self.actor) if query["background"] or what_if.is_large() else what_if.perform()


urlpatterns = [path("config/draft/what-if", WhatIf.as_view(), name="what-if")]
