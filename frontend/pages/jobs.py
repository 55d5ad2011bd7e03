from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from django_htmx.http import HttpResponseClientRefresh

from accounts.access import Rule
from core.models import Job
from frontend.views import Page


class JobProgress(Page):
    """What `{% job_progress %}` polls. It gives counts only, never a job's result or error."""

    access = Rule.VIEW
    template_name = "components/job.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        job = Job.objects.only("state", "done", "total").get(pk=kwargs["id"])
        return self.render(job=job) if job.state in Job.UNFINISHED else HttpResponseClientRefresh()


urlpatterns = [path("jobs/<uuid:id>/progress", JobProgress.as_view(), name="job-progress")]
