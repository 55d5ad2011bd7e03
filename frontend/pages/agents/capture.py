from typing import Any

from django import forms
from django.http import HttpResponse

from accounts.access import Rule
from accounts.keys import live_keys
from frontend.pages.agents.base import AgentView, Tab, agent_path
from frontend.views import Action, FormPage
from graders.capture import closing, keys
from graders.models.captures import DEFAULT_IDLE_SECONDS


class CaptureForm(forms.Form):
    key = forms.ChoiceField(label="Gateway key")
    idle_seconds = forms.IntegerField(
        label="Idle after (seconds)",
        initial=DEFAULT_IDLE_SECONDS,
        help_text="A conversation is stored and graded once it has been quiet for this long.",
    )

    def __init__(self, names: list[str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.fields["key"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]


class Capture(AgentView, FormPage):
    access = Rule.MANAGE
    template_name, title, form_class = "agents/capture.html", "Capture", CaptureForm

    def form_arguments(self) -> dict[str, Any]:
        others = keys.captured_keys().exclude(agent=self.agent).values("key")
        free = live_keys().exclude(pk__in=others).order_by("name")
        return {"names": list(free.values_list("name", flat=True))}

    def context(self) -> dict[str, Any]:
        return {
            "captured": keys.captured_keys().filter(agent=self.agent),
            "stored": self.agent.captures.exclude(conversation=None).count(),
            "under_way": closing.under_way(self.agent).count(),
            "waiting_outcomes": self.agent.waiting_outcomes.count(),
            "address": self.request.build_absolute_uri("/v1"),
        }

    def submit(self, form: CaptureForm) -> HttpResponse:
        captured = keys.start(self.actor, self.agent, **form.cleaned_data)
        return self.redirect("capture", self.agent.name, message=f"Capturing the key {captured.key.name}.")


class StopCapture(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        keys.stop(self.actor, self.agent, self.request.POST.get("key", "").replace("\0", ""))
        return "Stopped. What was recorded stays."


class CloseCaptures(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        closing.close_now(self.actor, self.agent)
        return "They will be among the conversations in a few seconds."


urlpatterns = [
    agent_path("capture", Capture, "capture"),
    agent_path("capture/stop", StopCapture, "capture-stop"),
    agent_path("capture/close", CloseCaptures, "capture-close"),
]
tabs = [Tab("Capture", "capture", 85)]
