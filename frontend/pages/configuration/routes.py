from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from accounts.access import Rule
from frontend.pages.configuration.base import ConfigForm, ConfigPage, ConfigView, EntryForm, entry_urls
from frontend.pages.configuration.forms import SectionForm
from routing.classification.thresholds import default_threshold
from routing.configuration import edits
from routing.configuration.document import Configuration
from routing.configuration.preview import preview
from routing.runtime import decider_for


class Routes(ConfigPage):
    template_name = "configuration/routes.html"
    title = "Routes"

    def context(self) -> dict[str, Any]:
        # Some embedders' threshold is measured when they load, which this page does not wait for.
        decider = None if self.base.revision else decider_for(self.config)
        loaded = decider.classifier() if decider and decider.is_settled and not decider.fault else None
        return {
            "default_threshold": loaded.rules.default_threshold if loaded else default_threshold(self.config)
        }


class TryPrompt(ConfigView):
    """Posted, so that the prompt stays out of addresses and their logs."""

    access = Rule.VIEW

    def post(self, request: HttpRequest) -> HttpResponse:
        result = preview(self.config, request.POST.get("prompt", ""), is_draft=bool(self.base.revision))
        return render(request, "configuration/preview.html", {"result": result, "suffix": self.suffix})


class RouteForm(EntryForm):
    kind, list_name = edits.ROUTE, "routes"

    def choices(self) -> dict[str, list[str]]:
        return {"PreferredModel": [model.name for model in self.config.models]}


class Unrouted(ConfigForm):
    template_name = "configuration/entry.html"
    title = "No-route examples"

    def context(self) -> dict[str, Any]:
        intro = f"A prompt that is closer to these than to any route gets tier {self.config.fallback_tier}."
        return {"back": reverse("routes"), "back_label": "Routes", "intro": intro}

    def form(self, data: Any = None) -> SectionForm:
        values = {"UnroutedUtterances": self.config.unrouted_utterances}
        return SectionForm(Configuration, values, only=values, data=data)

    def submit(self, form: SectionForm) -> HttpResponse:
        return self.save(
            lambda config: edits.set_fields(config, (), form.values()),
            "Change the no-route examples",
            reverse("routes"),
        )


urlpatterns = [
    path("routes", Routes.as_view(), name="routes"),
    path("routes/try", TryPrompt.as_view(), name="routes-try"),
    path("routes/unrouted", Unrouted.as_view(), name="routes-unrouted"),
    *entry_urls(RouteForm, "routes"),
]
