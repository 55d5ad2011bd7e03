from typing import Any

from django import forms

from accounts.access import Rule
from frontend.pages.agents.base import AgentView, Tab, agent_path
from frontend.views import Action, Page
from graders import searching
from graders.criteria import correct_mapping
from graders.deletion import delete_review
from graders.models import FAIL, PASS, Agent


class ReviewSearchForm(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=300,
        widget=forms.SearchInput({"placeholder": "Critique or code"}),
    )
    verdict = forms.ChoiceField(required=False, choices=[("", "Any"), (PASS, "Pass"), (FAIL, "Fail")])
    reviewer = forms.CharField(required=False, widget=forms.Select)
    category = forms.CharField(required=False, max_length=64, widget=forms.Select)

    def __init__(self, data: Any, agent: Agent) -> None:
        super().__init__(data)
        names = agent.reviews.values_list("reviewer", flat=True).order_by("reviewer").distinct()[:200]
        self.fields["reviewer"].widget.choices = [("", "Anyone"), *((name, name) for name in names)]
        if version := agent.current_criteria():
            self.fields["category"].widget.choices = [
                ("", "Any"),
                *version.categories.values_list("key", "name"),
                (searching.NOT_MAPPED, "Not mapped"),
                (searching.NO_CATEGORY, "In no category"),
            ]
        else:
            del self.fields["category"]


class Reviews(AgentView, Page):
    access, title, template_name = Rule.REVIEW, "Reviews", "agents/reviews.html"

    def context(self) -> dict[str, Any]:
        form = ReviewSearchForm(self.request.GET, self.agent)
        form.is_valid()
        return {
            "form": form,
            "page": self.paged(searching.find_reviews(self.agent, self.member, **form.cleaned_data)),
        }


class Disputes(AgentView, Page):
    access, title, template_name = Rule.REVIEW, "Disputes", "agents/disputes.html"

    def context(self) -> dict[str, Any]:
        return {"page": self.paged(searching.disputes(self.agent, self.member), size=20)}


class CorrectMapping(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        correct_mapping(
            self.actor, self.agent.reviews.get(pk=self.kwargs["pk"]), self.request.POST.getlist("keys")
        )
        return "The review's categories are saved."


class DeleteReview(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        delete_review(self.actor, self.agent.reviews.get(pk=self.kwargs["pk"]))
        return "The review is deleted."


urlpatterns = [
    agent_path("reviews", Reviews, "reviews"),
    agent_path("reviews/disputes", Disputes, "disputes"),
    agent_path("reviews/<int:pk>/categories", CorrectMapping, "review-categories"),
    agent_path("reviews/<int:pk>/delete", DeleteReview, "review-delete"),
]
tabs = [Tab("Reviews", "reviews", 30)]
