from typing import Any

from django.urls import path

from accounts.access import Rule, allows
from core.models import Job
from frontend.navigation import NavEntry
from frontend.views import Page
from routing import status
from routing.configuration import versions

_PARTS = {
    "web": ("Web", "The gateway, the portal and the API"),
    "worker": ("Worker", "Runs background jobs"),
    "beat": ("Beat", "Starts recurring work"),
    "queue": ("Queue", "Carries work from beat to a worker"),
    "redis": ("Redis", "Holds the queue and what web processes share"),
}


class Status(Page):
    access = Rule.VIEW
    title = "Status"
    template_name = "status/page.html"
    fragment_name = "status/report.html"

    def context(self) -> dict[str, Any]:
        now = status.current()
        failed = Job.objects.filter(pk__in=[one.last_failed_job for one in now.queues if one.last_failed_job])
        # An error may quote a prompt or a transcript.
        errors = dict(failed.values_list("kind", "error")) if allows(Rule.MANAGE, self.request.user) else {}
        return {
            "queues": [(queue, errors.get(queue.kind)) for queue in now.queues],
            "status": now,
            "parts": [(part, *_PARTS[part.name]) for part in now.parts],
            "retention": versions.current().config.retention,
        }


urlpatterns = [path("status", Status.as_view(), name="status")]
navigation = [NavEntry("Status", "status", section="System", order=30, icon="activity")]
