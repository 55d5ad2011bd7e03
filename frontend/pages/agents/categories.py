from collections import Counter
from typing import Any

from django import forms
from django.db import transaction
from django.http import HttpResponse
from django.utils.text import slugify

from accounts.access import Rule
from core import jobs
from frontend.pages.agents.base import AgentView, Tab, agent_path
from frontend.pages.agents.rows import RowsForm, RowsPage
from frontend.views import Action, Page
from graders import grouping
from graders.asking import usable_models


class CriteriaForm(RowsForm):
    list_name, telling = "categories", ("name", "definition", "key")
    model = forms.ChoiceField(
        label="Map the fail reviews with",
        required=False,
        help_text="A new version starts unmapped. A proposal's mappings hold if you keep its definitions.",
    )

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        choices = [(name, name) for name in usable_models()] + [("", "No model: map them later")]
        self.fields["model"].choices = choices  # type: ignore[attr-defined]
        self.fields["model"].initial = choices[0][0]

    def row_fields(self) -> dict[str, forms.Field]:
        return {
            "name": forms.CharField(label="Name", required=False),
            "key": forms.CharField(
                label="Key", required=False, widget=forms.TextInput({"placeholder": "From the name"})
            ),
            "definition": forms.CharField(
                label="Definition", required=False, widget=forms.Textarea({"rows": 2})
            ),
            "critical": forms.BooleanField(
                label="Critical: one such failure stops a rollout", required=False
            ),
            "remove": forms.BooleanField(label="Remove", required=False),
        }


class Categories(AgentView, Page):
    access, title, template_name = Rule.VIEW, "Categories", "graders/categories.html"

    def context(self) -> dict[str, Any]:
        agent = self.agent
        versions = list(agent.criteria_versions.prefetch_related("categories").order_by("-number")[:20])
        shown: dict[str, Any] = {"version": next(iter(versions), None), "earlier": versions[1:]}
        if versions:
            mapped = Counter(
                key for keys in versions[0].mappings.values_list("keys", flat=True) for key in keys
            )
            shown |= {
                "rows": [(one, mapped[one.key]) for one in versions[0].categories.all()],
                "unmapped": grouping.unmapped(versions[0]).count(),
                "mapping": jobs.latest(grouping.MAP, str(versions[0].pk)),
            }
        if not self.member.can_manage:
            return shown
        if proposal := grouping.proposal_of(agent):
            mapped = Counter(key for keys in proposal.mappings.values() for key in keys)
            shown |= {
                "proposal": proposal,
                "proposed": [(one, mapped[one["key"]]) for one in proposal.categories],
            }
        job = jobs.latest(grouping.GROUP, str(agent.pk))
        return shown | {
            "models": usable_models(),
            "critiques": grouping.fail_reviews(agent).filter(conversation__held_out=False).count(),
            "job": job
            if job and not (versions and job.finished_at and job.finished_at < versions[0].approved_at)
            else None,
        }


class EditCriteria(AgentView, RowsPage):
    access, title, template_name, form_class = (
        Rule.MANAGE,
        "Edit categories",
        "graders/criteria.html",
        CriteriaForm,
    )

    def form_arguments(self) -> dict[str, Any]:
        version, proposal = self.agent.current_criteria(), grouping.proposal_of(self.agent)
        if proposal and "proposal" in self.request.GET:
            return {"rows": proposal.categories}
        return {"rows": list(version.categories.values()) if version else []}

    def context(self) -> dict[str, Any]:
        version = self.agent.current_criteria()
        return {"number": version.number + 1 if version else 1}

    @transaction.atomic
    def submit(self, form: CriteriaForm) -> HttpResponse:
        def approve(rows: list[dict[str, Any]]) -> Any:
            keyed = [row | {"key": row["key"] or slugify(row["name"])[:64]} for row in rows]
            return grouping.approve(self.actor, self.agent, keyed)

        version = form.with_rows(approve)
        if form.cleaned_data["model"] and grouping.unmapped(version).exists():
            grouping.start_mapping(self.actor, self.agent, form.cleaned_data["model"])
        return self.redirect(
            "categories", self.agent.name, message=f"Approved criteria version {version.number}."
        )


class Group(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        grouping.start_grouping(self.actor, self.agent, self.request.POST.get("model"))
        return ""


class Discard(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        grouping.discard_proposal(self.actor, self.agent)
        return "Proposal discarded."


class Map(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        grouping.start_mapping(
            self.actor, self.agent, self.request.POST.get("model"), "again" in self.request.POST
        )
        return ""


urlpatterns = [
    agent_path("categories", Categories, "categories"),
    agent_path("categories/edit", EditCriteria, "criteria-edit"),
    agent_path("categories/group", Group, "grouping-start"),
    agent_path("categories/discard", Discard, "grouping-discard"),
    agent_path("categories/map", Map, "mapping-start"),
]
tabs = [Tab("Categories", "categories", 40)]
