"""The stored set: listing, importing and restoring."""

from typing import Any

from django import forms
from django.db.models.functions import Left
from django.http import HttpResponse
from django.template.defaultfilters import pluralize

from accounts.access import Rule
from evaluation import EvaluationSet, sets
from frontend.views import Action, FormPage, Page
from routing.configuration.base import HIGHEST_TIER


class FilterForm(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=200)
    tier = forms.TypedChoiceField(
        choices=[("", "Any"), *((tier, tier) for tier in range(1, HIGHEST_TIER + 1))],
        coerce=int,
        required=False,
    )
    source = forms.ChoiceField(
        choices=[("", "Any"), ("own", "Our labels"), ("sample", "Samples")], required=False
    )


class Cases(Page):
    access, title, template_name = Rule.VIEW, "Evaluate", "evaluation/cases.html"

    def context(self) -> dict[str, Any]:
        form = FilterForm(self.request.GET)
        form.is_valid()
        wanted = {name: value for name, value in form.cleaned_data.items() if value}
        rows = sets.rows(with_local_only=self.member.can_manage)
        if "q" in wanted:
            rows = rows.filter(prompt__icontains=wanted["q"])
        if "tier" in wanted:
            rows = rows.filter(tier=wanted["tier"])
        if "source" in wanted:
            rows = rows.filter(sample=wanted["source"] == "sample")
        return {
            "filters": form,
            "page": self.paged(rows.defer("prompt").annotate(opening=Left("prompt", 200)).order_by("-id")),
            "counts": sets.counts(),
            "earlier": sets.earlier()[: sets.EARLIER_SETS_KEPT],
        }


class ImportForm(forms.Form):
    file = forms.FileField(
        help_text="JSON Lines, JSON, or CSV. Columns: prompt and tier; optionally route, local only and note."
    )
    mode = forms.ChoiceField(
        label="What to do with it",
        widget=forms.RadioSelect,
        initial="add",
        choices=[("add", "Add to the set"), ("replace", "Replace the set (the old one can be restored)")],
    )


class Import(FormPage):
    access, form_class = Rule.MANAGE, ImportForm
    title, submit_label, cancel_url = "Import cases", "Import", "/evaluate/set"
    intro = "If any line is bad, the set stays as it is."

    def submit(self, form: ImportForm) -> HttpResponse:
        given = EvaluationSet.parse(form.cleaned_data["file"].read())
        if form.cleaned_data["mode"] == "replace":
            sets.replace_all(self.actor, given)
            message = f"The set now has {len(given):,} case{pluralize(len(given))}."
        else:
            new = sets.add(self.actor, given.cases)
            message = f"Added {new:,} case{pluralize(new)} and relabelled {len(given) - new:,}."
        if given.repeats:
            message += f" Where the file repeats a prompt ({given.repeats:,}×), its last label counts."
        return self.redirect("evaluate-set", message=message)


class Remove(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        sets.remove(self.actor, self.kwargs["digest"])
        return "The case is removed."


class RemoveSamples(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        removed = sets.remove_samples(self.actor)
        return f"Removed {removed:,} sample{pluralize(removed)}."


class Restore(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        size = sets.restore(self.actor, self.kwargs["number"]).size
        return f"Restored the set of {size:,} case{pluralize(size)}."
