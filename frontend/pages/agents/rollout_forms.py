"""The form that starts a rollout. People give percentages here, where the API takes rates."""

from typing import Any

from django import forms

from graders.models import Agent
from graders.rollouts.actions import LONGEST_ARM_NAME
from graders.rollouts.gates import DEFAULT_MARGIN
from routing.configuration import drafts, versions

DRAFT = "draft"
_VERSIONS_OFFERED = 50


def _points(label: str, **options: Any) -> forms.FloatField:
    return forms.FloatField(label=label, min_value=0.1, max_value=50, **options)


class RolloutForm(forms.Form):
    control: forms.Field = forms.CharField(
        max_length=LONGEST_ARM_NAME, help_text="Your name for what runs now."
    )
    candidate: forms.Field = forms.CharField(
        max_length=LONGEST_ARM_NAME, help_text="Your name for the change."
    )
    share = forms.FloatField(
        label="Candidate's share (%)",
        initial=50,
        min_value=1,
        max_value=99,
        help_text="Of new conversations. Half decides soonest.",
    )
    margin = _points(
        "Quality margin (points)",
        initial=100 * DEFAULT_MARGIN,
        help_text="How much higher its fail rate may be.",
    )

    def __init__(self, agent: Agent, is_gateway: bool, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._outcomes = {f"outcome{index}": key for index, key in enumerate(agent.outcome_keys)}
        for name, key in self._outcomes.items():
            help_text = "Leave it empty for no gate on this outcome."
            self.fields[name] = _points(f"Margin for {key} (points)", required=False, help_text=help_text)
        if is_gateway:
            self._offer_versions()

    def _offer_versions(self) -> None:
        current = versions.current().number
        listed = [
            (one.number, f"Version {one.number}: {'in force' if one.number == current else one.reason[:50]}")
            for one in versions.history()[:_VERSIONS_OFFERED]
        ]
        listed = [(number, label.removesuffix(": ")) for number, label in listed]
        first = (DRAFT, "The draft") if drafts.exists() else ("", "Choose a version")
        self.fields["control"] = forms.TypedChoiceField(choices=listed, coerce=int, initial=current)
        self.fields["candidate"] = forms.TypedChoiceField(
            choices=[first, *listed],
            coerce=lambda chosen: chosen if chosen == DRAFT else int(chosen),
            help_text="A draft becomes a version that is not put in force.",
        )

    def terms(self) -> dict[str, Any]:
        given = self.cleaned_data
        gated = [(key, given[name]) for name, key in self._outcomes.items() if given[name]]
        return {
            "control": given["control"],
            "share": given["share"] / 100,
            "margin": given["margin"] / 100,
            "outcomes": [{"key": key, "margin": points / 100} for key, points in gated],
        }
