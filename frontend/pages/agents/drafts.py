from typing import Any

from django import forms
from django.http import HttpResponse

from accounts.access import Rule
from frontend.pages.agents.base import AgentView, agent_path
from frontend.pages.agents.rows import RowsForm, RowsPage
from frontend.views import Action
from graders import aligning, drafts
from graders.asking import usable_models
from graders.specs import EFFORTS, RULE_KINDS


class DraftForm(RowsForm):
    list_name, telling = "rules", ("value",)
    model = forms.ChoiceField(required=False)
    effort = forms.ChoiceField(
        label="Reasoning effort",
        required=False,
        choices=[("", "The model's default"), *zip(EFFORTS, EFFORTS, strict=True)],
    )
    prompt = forms.CharField(
        label="Guidance",
        required=False,
        widget=forms.Textarea({"rows": 5}),
        help_text="What the model should know besides the category's definition.",
    )

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        choices = [(name, name) for name in usable_models()] + [("", "No model: code rules alone")]
        self.fields["model"].choices = choices  # type: ignore[attr-defined]
        self.fields["model"].initial = choices[0][0]

    def row_fields(self) -> dict[str, forms.Field]:
        return {
            "kind": forms.ChoiceField(
                label="To pass, the agent", required=False, choices=list(RULE_KINDS.items())
            ),
            "value": forms.CharField(label="Text or tool name", required=False),
        }


class EditDraft(AgentView, RowsPage):
    access, title, template_name, form_class = Rule.MANAGE, "Draft", "graders/draft.html", DraftForm

    def form_arguments(self) -> dict[str, Any]:
        draft = drafts.current_drafts(self.agent).get(self.kwargs["key"])
        if draft is None:
            return {"rows": []}
        initial = {name: draft.content[name] or "" for name in ("model", "effort", "prompt")}
        return {"rows": draft.content["rules"], "initial": initial}

    def context(self) -> dict[str, Any]:
        key = self.kwargs["key"]
        return {
            "category": drafts.find_category(self.agent, key),
            "draft": drafts.current_drafts(self.agent).get(key),
        }

    def submit(self, form: DraftForm) -> HttpResponse:
        key, settings = (
            self.kwargs["key"],
            {name: form.cleaned_data[name] for name in ("model", "effort", "prompt")},
        )
        draft = form.with_rows(
            lambda rules: drafts.save_draft(self.actor, self.agent, key, rules=rules, **settings)
        )
        return self.redirect("grader", self.agent.name, key, message=f"Saved as draft {draft.number}.")


class DraftTheRest(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        drafts.draft_the_rest(self.actor, self.agent, self.request.POST.get("model"))
        return "Each category has a draft. Run alignment to measure them."


class Align(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        aligning.start_alignment(self.actor, self.agent)
        return ""


urlpatterns = [
    agent_path("graders/<str:key>/draft", EditDraft, "draft"),
    agent_path("drafts", DraftTheRest, "drafts-add"),
    agent_path("alignment", Align, "alignment-start"),
]
