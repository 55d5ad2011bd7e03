"""Models, their connectors and the aliases that clients reach them by."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from accounts.access import Rule
from core.errors import Invalid, Refused
from frontend.pages.configuration.base import ConfigForm, ConfigPage, ConfigView, EntryForm, entry_urls
from frontend.pages.configuration.forms import SectionForm
from frontend.pages.traffic.reliability import reliability_context
from routing.configuration import edits, providers
from routing.configuration.concerns import catalog_concerns, key_fault
from routing.configuration.credentials import mask
from routing.configuration.document import STRATEGIES, Connector, validate
from routing.configuration.starter_model import STARTER

_SPARE_ALIAS_ROWS = 3


class Models(ConfigPage):
    template_name = "configuration/models.html"
    title = "Models"

    def context(self) -> dict[str, Any]:
        config = self.config
        enabled = {connector.name for connector in config.connectors if connector.enabled}
        return {
            "starter": STARTER,
            "concerns": list(catalog_concerns(config)) if config.models else [],
            "models": [
                {
                    "model": model,
                    "is_on": model.enabled and model.connector in enabled,
                }
                for model in sorted(config.models, key=lambda model: model.tier)
            ],
            "connectors": [
                {"connector": each, "key": mask(each.api_key), "fault": key_fault(each, config)}
                for each in config.connectors
            ],
            **reliability_context(config),
        }


class ModelForm(EntryForm):
    kind, list_name, deleting = edits.MODEL, "models", "Its budgets go with it."

    def choices(self) -> dict[str, list[str]]:
        return {"Connector": [connector.name for connector in self.config.connectors]}

    def blank(self) -> dict[str, Any]:
        return {"Connector": self.request.GET.get("connector"), "InputPrice": None, "OutputPrice": None}


class ConnectorForm(EntryForm):
    template_name = "configuration/connector.html"
    kind, list_name, deleting = edits.CONNECTOR, "models", "Its models and their budgets go with it."


class TestConnector(ConfigView):
    """Tries what is in a connector's form, and saves nothing."""

    access = Rule.MANAGE

    def post(self, request: HttpRequest) -> HttpResponse:
        form = SectionForm(Connector, {}, data=request.POST)
        try:
            if not form.is_valid():
                raise Invalid({name: str(problems[0]) for name, problems in form.errors.items()})
            outcome: dict[str, Any] = {
                "count": len(providers.list_models(validate(Connector, form.values()), self.config))
            }
        except Refused as error:
            outcome = {"problem": str(error)}
        return render(request, "configuration/tested.html", outcome)


class AliasForm(forms.Form):
    def __init__(self, aliases: dict[str, str], targets: list[str], data: Any) -> None:
        super().__init__(data)
        rows = [*aliases.items(), *[("", targets[0])] * _SPARE_ALIAS_ROWS]
        self.count = len(rows)
        for row, (pattern, target) in enumerate(rows):
            self.fields[f"pattern{row}"] = forms.CharField(
                label="Client asks for", initial=pattern, required=False
            )
            self.fields[f"target{row}"] = forms.CharField(
                label="It gets",
                initial=target,
                required=False,
                widget=forms.Select(choices=[(name, name) for name in targets]),
            )

    def aliases(self) -> dict[str, str]:
        found = {}
        for row in range(self.count):
            if (pattern := self.cleaned_data[f"pattern{row}"]) in found:
                raise Invalid({f"pattern{row}": "this pattern is given twice"})
            if pattern:
                found[pattern] = self.cleaned_data[f"target{row}"]
        return found


class Aliases(ConfigForm):
    template_name = "configuration/aliases.html"
    title = "Models"

    def form(self, data: Any = None) -> AliasForm:
        targets = [*STRATEGIES, *(model.name for model in self.config.models)]
        return AliasForm(self.config.model_aliases, targets, data)

    def submit(self, form: AliasForm) -> HttpResponse:
        aliases = form.aliases()
        return self.save(
            lambda config: config.replace(model_aliases=aliases),
            "Change the model aliases",
            reverse("aliases"),
        )


urlpatterns = [
    path("models", Models.as_view(), name="models"),
    path("models/aliases", Aliases.as_view(), name="aliases"),
    path("models/connectors/test", TestConnector.as_view(), name="connector-test"),
    *entry_urls(ModelForm, "models"),
    *entry_urls(ConnectorForm, "models/connectors"),
]
