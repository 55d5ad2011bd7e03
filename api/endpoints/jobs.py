from uuid import UUID

from django.urls import path
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.serializers import ModelSerializer
from core.models import Job


class JobSerializer(ModelSerializer):
    class Meta:
        model = Job
        fields = ["id", "kind", "state", "done", "total", "result", "error", "created_at", "finished_at"]


class OneJob(Endpoint):
    # A result may quote prompts or transcripts.
    access = Rule.MANAGE

    @operation(returns=JobSerializer)
    def get(self, request: Request, id: UUID) -> Job:
        """The progress of long work, and its result once done."""
        return Job.objects.get(pk=id)


urlpatterns = [path("jobs/<uuid:id>", OneJob.as_view(), name="job")]
