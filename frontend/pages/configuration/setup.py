"""Adding a provider in three steps: connect to it, choose from its models, and give them tiers and prices.

The connector is saved in the first step, so its key never has to travel through a page.
"""

from functools import cached_property
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import path, reverse

from accounts.access import Rule
from core.errors import Invalid, Refused
from frontend.pages.configuration.base import ConfigForm, ConfigPage
from frontend.pages.configuration.forms import SectionForm, show_problems
from protocols.listing import ListedModel
from routing.configuration import edits, providers, setup
from routing.configuration.document import Connector, Model, validate
from routing.configuration.providers import PRESETS, Preset

_ASKED = ("Name", "Tier", "InputPrice", "OutputPrice", "ContextWindow", "Capabilities", "IsLocal")
# Carried from the provider's list in hidden fields, and changed later in the model's own form.
_CARRIED = ("Model", "MaxOutputTokens", "CacheReadPrice", "CacheWritePrice", "Reasoning", "MaxTokensField")
_HINTS = {
    "Tier": "1 to 4",
    "InputPrice": "$ per million",
    "OutputPrice": "$ per million",
    "ContextWindow": "Optional",
}


class Connect(ConfigForm):
    access = Rule.MANAGE
    template_name = "configuration/setup_connect.html"
    title = "Add a provider"

    @cached_property
    def preset(self) -> Preset | None:
        return next((each for each in PRESETS if each.name == self.request.GET.get("provider")), None)

    def context(self) -> dict[str, Any]:
        used = {model.connector for model in self.config.models}
        unfinished = [connector for connector in self.config.connectors if connector.name not in used]
        return {"presets": PRESETS, "unfinished": unfinished, "step": 1}

    def form(self, data: Any = None) -> SectionForm:
        preset = self.preset or PRESETS[-1]
        name = setup.unused_name(preset.name, [connector.name for connector in self.config.connectors])
        values = {"Name": name, "Type": preset.type, "BaseUrl": preset.base_url, "ApiKey": ""}
        return SectionForm(Connector, values, only=values, data=data)

    def submit(self, form: SectionForm) -> HttpResponse:
        connector = validate(Connector, form.values())
        if "untested" not in self.request.POST:
            providers.list_models(connector, self.config)
        return self.save(
            lambda config: edits.put(config, edits.CONNECTOR, connector),
            f"Add the connector {connector.name}",
            reverse("setup-choose", args=[connector.name]),
            source="setup",
            done=f"Saved the connection to {connector.name}.",
        )


class ConnectorStep(ConfigPage):
    access = Rule.MANAGE

    @cached_property
    def connector(self) -> Connector:
        return edits.CONNECTOR.find(self.config, self.kwargs["name"])

    def listed(self) -> tuple[list[dict[str, Any]], str]:
        """The provider's models, or why there are none. Models can still be named by hand then."""
        try:
            return providers.list_models(self.connector, self.config), ""
        except Refused as error:
            return [], str(error)


class Choose(ConnectorStep):
    template_name = "configuration/setup_choose.html"
    title = "Choose models"

    def context(self) -> dict[str, Any]:
        listed, problem = self.listed()
        added = {model.model for model in self.config.models if model.connector == self.connector.name}
        return {"listed": listed, "problem": problem, "added": added, "step": 2}


class Describe(ConnectorStep):
    template_name = "configuration/setup_describe.html"
    title = "Give tiers and prices"

    def context(self) -> dict[str, Any]:
        return {"step": 3, "retires_starter": setup.is_needed(self.config) and self.config.models}

    def _form(self, row: int, values: dict[str, Any], data: Any = None) -> SectionForm:
        blank = {"InputPrice": None, "OutputPrice": None}
        form = SectionForm(Model, blank | values, only=_ASKED + _CARRIED, data=data, prefix=str(row))
        for name, field in form.fields.items():
            field.help_text = ""
            field.widget.attrs["placeholder"] = _HINTS.get(name, False)
            if name in _CARRIED:
                field.widget = field.hidden_widget()
        return form

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        typed = request.GET.get("other", "").split(",")
        chosen = [
            name for name in dict.fromkeys(map(str.strip, request.GET.getlist("model") + typed)) if name
        ]
        if not 0 < len(chosen) <= setup.MOST_MODELS_AT_ONCE:
            messages.error(request, f"Choose 1 to {setup.MOST_MODELS_AT_ONCE} models.")
            return self.redirect(reverse("setup-choose", args=[self.connector.name]) + self.suffix)
        listed = {entry["Model"]: entry for entry in self.listed()[0]}
        taken, rows = [model.name for model in self.config.models], []
        for row, model_id in enumerate(chosen):
            values = listed.get(model_id) or providers.suggested(self.connector, ListedModel(model_id))
            taken.append(setup.unused_name(values["Name"], taken))
            rows.append(self._form(row, values | {"Name": taken[-1]}))
        return self.render(rows=rows)

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        numbers = [row for row in range(setup.MOST_MODELS_AT_ONCE) if f"{row}-Model" in request.POST]
        rows, problem = [self._form(row, {}, request.POST) for row in numbers], ""
        if not any(form.errors for form in rows):
            models, name = [form.values() for form in rows], self.connector.name
            try:
                return self.save(
                    lambda config: setup.add_models(config, name, models),
                    f"Add models from {name}",
                    reverse("models"),
                    source="setup",
                    done=f"Requests can now go to {name}. Next, connect a client.",
                )
            except Refused as error:
                problem = _spread(error, rows)
        return self.render(rows=rows, problem=problem)


def _spread(error: Refused, rows: list[SectionForm]) -> str:
    """Shows each model's problems on its own form, and returns what is left."""
    left = dict(error.problems) if isinstance(error, Invalid) else {"": str(error)}
    for index, form in enumerate(rows):
        prefix = f"models[{index}]"
        own = {place: left.pop(place) for place in list(left) if place.startswith(prefix)}
        show_problems(form, edits.relative(Invalid(own), prefix))
    return str(Invalid(left))


urlpatterns = [
    path("models/setup", Connect.as_view(), name="setup"),
    path("models/setup/choose/<path:name>", Choose.as_view(), name="setup-choose"),
    path("models/setup/describe/<path:name>", Describe.as_view(), name="setup-describe"),
]
