"""The label form: for an activity entry, a case of the set, or a new prompt."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse

from accounts.access import Rule
from core.jobs import AlreadyRunning
from evaluation import Case, labelling, reports, runs, sets
from evaluation.cases import NO_ROUTE
from evaluation.runs import Kind, Run
from frontend.views import FormPage
from routing.configuration import versions
from routing.configuration.base import HIGHEST_TIER
from routing.models import Activity
from routing.redaction import mask_credentials


class LabelForm(forms.Form):
    prompt = forms.CharField(
        widget=forms.Textarea(attrs={"rows": 5}), help_text="The newest message, as typed."
    )
    tier = forms.IntegerField(label="Tier it needs", min_value=1, max_value=HIGHEST_TIER)
    new_route = forms.CharField(
        label="Or a new route", required=False, help_text="It is created with this tier."
    )
    note = forms.CharField(required=False)
    local_only = forms.BooleanField(label="Local-only: it has to stay on local models", required=False)
    to_set = forms.BooleanField(
        label="Add it to the evaluation set",
        required=False,
        initial=True,
        help_text="It measures routing and teaches tuning. Every member can read all but local-only cases.",
    )
    to_route = forms.BooleanField(
        label="Add it to the route as an utterance",
        required=False,
        help_text="This fixes a misroute now: the route learns the prompt, in a new configuration version.",
    )
    allow_local_only = forms.BooleanField(
        label="Even if it is local-only",
        required=False,
        help_text="Every member can read utterances, and they stay in the configuration's history.",
    )

    def __init__(self, *, locked: tuple[str, ...] = (), **arguments: Any) -> None:
        super().__init__(**arguments)
        config = versions.current().config
        choices = {"": "Any route", NO_ROUTE: f"No route (tier {config.fallback_tier})"}
        for route in config.routes:
            choices[route.name] = (
                f"{route.name} (tier {route.tier}{', local-only' if route.local_only else ''})"
            )
        if named := self.initial.get("route"):
            self.initial["route"] = named = next(
                (name for name in choices if name.lower() == named.lower()), named
            )
            choices.setdefault(named, f"{named} (not in the configuration)")
        tiers = [0, config.fallback_tier, *(route.tier for route in config.routes)]
        self.fields["route"] = forms.ChoiceField(
            label="Route it should match",
            required=False,
            choices=choices,
            widget=forms.Select({"data-tiers": tiers}),
        )
        for name in locked:
            self.fields[name].disabled = True

    def clean(self) -> None:
        given = self.cleaned_data
        if not given.get("to_set") and not given.get("to_route"):
            self.add_error(None, "Choose where it goes: the evaluation set, a route, or both.")
        if given.get("new_route") and not given.get("to_route"):
            self.add_error("new_route", "A new route starts with this prompt, so add it as an utterance too.")

    def case(self) -> Case:
        given = self.cleaned_data
        # A browser sends every line break as CR LF. An unedited prompt stays exactly the prompt it was.
        typed, shown = given["prompt"].replace("\r\n", "\n"), self.initial.get("prompt", "")
        prompt = shown if typed == shown.replace("\r\n", "\n").replace("\r", "\n").strip() else typed
        label = {name: given[name] for name in ("tier", "note", "local_only")}
        return Case.read(label | {"prompt": prompt, "route": given["new_route"] or given["route"]})


class LabelPage(FormPage):
    access, form_class, template_name = Rule.MANAGE, LabelForm, "evaluation/label.html"
    title, submit_label, cancel_url = "Add a case", "Save", "/evaluate/set"
    may_make_public = False

    def submit(self, form: LabelForm) -> HttpResponse:
        choices = {name: form.cleaned_data[name] for name in ("to_set", "to_route", "allow_local_only")}
        case = form.case()
        version = labelling.label(self.actor, case, may_make_public=self.may_make_public, **choices)
        done = ["It is in the evaluation set."] if choices["to_set"] else []
        if version:
            done.append(f"It is an utterance of {case.route} in version {version.number}, which is in force.")
        return self.redirect(self.cancel_url, message=" ".join(done))


class LabelEntry(LabelPage):
    title, cancel_url = "Label a prompt", "/activity"

    @cached_property
    def entry(self) -> Activity:
        return Activity.objects.get(pk=self.kwargs["id"])

    @cached_property
    def prompt(self) -> str:
        """`StorePrompts: On` keeps credentials, and every member can read cases and utterances."""
        return mask_credentials(self.entry.preview)

    def context(self) -> dict[str, Any]:
        return {
            "entry": self.entry,
            "is_masked": self.entry.preview_masked or self.prompt != self.entry.preview,
        }

    def form_arguments(self) -> dict[str, Any]:
        entry = self.entry
        initial = {"prompt": self.prompt, "tier": entry.tier, "local_only": entry.local_only}
        return {"initial": initial, "locked": ("local_only",) if entry.local_only else ()}


class EditCase(LabelPage):
    title, may_make_public = "Edit a case", True

    def form_arguments(self) -> dict[str, Any]:
        row = sets.find(self.kwargs["digest"])
        initial = {name: getattr(row, name) for name in ("prompt", "tier", "route", "note", "local_only")}
        return {"initial": initial, "locked": ("prompt",)}


class AddToRoute(EditCase):
    title, submit_label, cancel_url = "Add to route", "Add and run again", "/evaluate"

    def form_arguments(self) -> dict[str, Any]:
        arguments = super().form_arguments()
        arguments["initial"] |= {"to_route": True, "to_set": False}
        return arguments

    def submit(self, form: LabelForm) -> HttpResponse:
        response = super().submit(form)
        last = reports.latest(Kind.EVALUATE, with_local_only=True)
        # A run that is under way will show as out of date, with the button to run again.
        with suppress(AlreadyRunning):
            runs.start(self.actor, Run(Kind.EVALUATE, calibrate=bool(last and last.result["calibration"])))
        return response
