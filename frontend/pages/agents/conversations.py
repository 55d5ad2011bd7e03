from typing import Any

from django import forms
from django.db.models import prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from accounts.access import Rule
from core.downloads import Download
from core.errors import Invalid
from frontend.forms import show_refusal
from frontend.pages.agents.base import AgentView, Tab, agent_path
from frontend.views import Action, Page
from graders import searching
from graders.deletion import delete_conversation
from graders.exporting import export

PAGE_SIZE = 50


class SearchForm(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=300,
        widget=forms.SearchInput({"placeholder": "Words, a tool or an id"}),
    )
    status = forms.ChoiceField(
        label="Reviews",
        required=False,
        choices=[("", "Any"), *((one, one.title()) for one in searching.STATUSES)],
    )
    split = forms.ChoiceField(
        required=False, choices=[("", "Any"), ("build", "Build"), ("heldOut", "Held out")]
    )
    outcome = forms.ChoiceField(required=False)
    metadata = forms.CharField(
        required=False, max_length=300, widget=forms.TextInput({"placeholder": "key=value"})
    )

    def __init__(self, data: Any, outcome_keys: list[str]) -> None:
        super().__init__(data)
        choices = [
            (f"{key}={value}", f"{key}: {value}")
            for key in outcome_keys
            for value in ("yes", "no", "unknown")
        ]
        self.fields["outcome"].choices = [("", "Any"), *choices]  # type: ignore[attr-defined]


class Conversations(AgentView, Page):
    access, title, template_name = Rule.REVIEW, "Conversations", "agents/conversations.html"
    fragment_name = "agents/conversation_rows.html"

    def context(self) -> dict[str, Any]:
        form = SearchForm(self.request.GET, self.agent.outcome_keys)
        cursor = self.request.GET.get("cursor")
        found = searching.Found([], None)
        if form.is_valid():
            try:
                found = searching.find_conversations(
                    self.agent, self.member, **form.cleaned_data, cursor=cursor, limit=PAGE_SIZE
                )
            except Invalid as error:
                show_refusal(form, error)
        prefetch_related_objects(found.rows, "outcomes")
        return {
            "form": form,
            "page": found,
            "is_filtered": form.has_changed(),
            "is_short": len(found.rows) < PAGE_SIZE,
        }


class DeleteConversation(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> HttpResponse:
        delete_conversation(self.actor, self.agent.conversations.get(pk=self.kwargs["pk"]))
        return self.redirect("conversations", self.agent.name, message="The conversation is deleted.")


class Export(AgentView):
    access = Rule.MANAGE

    def get(self, request: HttpRequest, kind: str, **kwargs: Any) -> HttpResponseBase:
        file = export(self.actor, self.agent, kind)
        return Download(file.chunks, file.filename, file.media_type)


urlpatterns = [
    agent_path("conversations", Conversations, "conversations"),
    agent_path("conversations/<int:pk>/delete", DeleteConversation, "conversation-delete"),
    agent_path("export/<str:kind>", Export, "agent-export"),
]
tabs = [Tab("Conversations", "conversations", 20)]
