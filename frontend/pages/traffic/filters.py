"""The filter bars of Activity and Usage."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.http import QueryDict

from accounts.models import GatewayKey
from core.errors import Invalid
from feedback import queries
from frontend.pages.traffic.rows import OWN_CALLS
from routing import searching, usage
from routing.configuration.base import HIGHEST_TIER
from routing.configuration.document import Configuration
from routing.explaining import SHORT_REASONS
from routing.models import Activity

MEASURES = {
    "cost": "Spend",
    "requests": "Requests",
    "input_tokens": "Tokens in",
    "output_tokens": "Tokens out",
}


def _one_of(choices: Iterable[tuple[Any, str]]) -> forms.ChoiceField:
    return forms.ChoiceField(choices=[("", "Any"), *choices], required=False)


class Filters(forms.Form):
    route = forms.CharField(required=False, widget=forms.Select)
    model = forms.CharField(required=False, widget=forms.Select)
    key = forms.CharField(required=False, widget=forms.Select)

    def __init__(self, query: QueryDict, config: Configuration) -> None:
        super().__init__(query)
        keys = GatewayKey.objects.order_by("name").values_list("name", flat=True)
        known = {
            "route": [*(route.name for route in config.routes), usage.public_name("route", "")],
            "model": [model.name for model in config.models],
            "key": [*keys, *OWN_CALLS],
        }
        for dimension, names in known.items():
            # The log outlives the names in the configuration, so any name in the address is taken.
            offered = dict.fromkeys(filter(None, [*names, query.get(dimension)]))
            self.fields[dimension].widget.choices = [("", "Any"), *((name, name) for name in offered)]

    def chosen(self) -> dict[str, Any]:
        if not self.is_valid():
            raise Invalid({name: " ".join(map(str, problems)) for name, problems in self.errors.items()})
        return {name: value for name, value in self.cleaned_data.items() if value}


class ActivityFilters(Filters):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Prompt or request id"}),
    )
    tier = forms.TypedChoiceField(
        choices=[("", "Any"), *((tier, tier) for tier in range(1, HIGHEST_TIER + 1))],
        coerce=int,
        required=False,
    )
    reason = _one_of((reason.value, words) for reason, words in SHORT_REASONS.items())
    outcome = _one_of((outcome, outcome) for outcome in Activity.Outcome.values)
    feedback = _one_of(queries.FILTERS.items())
    flag = _one_of((flag, flag) for flag in searching.FLAGS)
    since = forms.DateTimeField(
        label="From (UTC)", required=False, widget=forms.TextInput({"type": "datetime-local"})
    )
    until = forms.DateTimeField(
        label="Until (UTC)", required=False, widget=forms.TextInput({"type": "datetime-local"})
    )
    conversation = forms.CharField(required=False, widget=forms.HiddenInput)

    field_order = ["q"]
    folded = ("tier", "reason", "outcome", "flag", "since", "until")

    def is_unfolded(self) -> bool:
        return any(self.data.get(name) for name in self.folded)


class UsageFilters(Filters):
    start = forms.DateField(label="First day", required=False, widget=forms.TextInput({"type": "date"}))
    end = forms.DateField(label="Last day", required=False, widget=forms.TextInput({"type": "date"}))
    period = forms.ChoiceField(choices=list(usage.PERIODS.items()), required=False, widget=forms.HiddenInput)
    by = forms.ChoiceField(
        choices=[(name, name) for name in usage.DIMENSIONS], required=False, widget=forms.HiddenInput
    )
    measure = forms.ChoiceField(choices=list(MEASURES.items()), required=False, widget=forms.HiddenInput)
