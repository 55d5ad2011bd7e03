"""Every other setting, a form a section; the secrets; and the document as JSON."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.utils.text import slugify

from accounts.access import Rule
from core.errors import Invalid, NotFound, Refused
from core.uploads import parse_json
from frontend.pages.configuration.base import ConfigForm, ConfigPage
from frontend.pages.configuration.forms import SectionForm, label_for, settings_of
from frontend.views import Action
from routing.configuration import credentials, editing, edits, versions
from routing.configuration.base import Section
from routing.configuration.document import Configuration, parse

_WITH_OWN_PAGES = {"Routes", "UnroutedUtterances", "Connectors", "Models", "ModelAliases", "Budgets"}


@dataclass(frozen=True)
class Tab:
    label: str
    path: tuple[str, ...]
    section: type[Section]
    names: list[str]

    @property
    def slug(self) -> str:
        return slugify(self.label)


def _tabs(section: type[Section], place: tuple[str, ...]) -> Iterator[Tab]:
    settings = settings_of(section)
    names = [name for name, each in settings.items() if each.kind != "section"]
    if names := [name for name in names if place or name not in _WITH_OWN_PAGES]:
        yield Tab(label_for(place[-1]) if place else "Routing", place, section, names)
    for field in section.model_fields.values():
        if isinstance(field.default, Section):
            yield from _tabs(type(field.default), (*place, str(field.alias)))


@cache
def tabs() -> list[Tab]:
    return list(_tabs(Configuration, ()))


class SettingsPage(ConfigPage):
    title = "Settings"

    def context(self) -> dict[str, Any]:
        return {"tabs": tabs()}


class Settings(SettingsPage, ConfigForm):
    access = ConfigForm.access
    template_name = "configuration/section.html"

    @cached_property
    def tab(self) -> Tab:
        slug = self.kwargs.get("slug", tabs()[0].slug)
        if found := next((tab for tab in tabs() if tab.slug == slug), None):
            return found
        raise NotFound("There is no such section of the settings.")

    def form(self, data: Any = None) -> SectionForm:
        values = reduce(dict.__getitem__, self.tab.path, versions.export(self.config))
        choices = {"Model": [model.name for model in self.config.models]} if "Judge" in self.tab.path else {}
        return SectionForm(self.tab.section, values, only=self.tab.names, choices=choices, data=data)

    def submit(self, form: SectionForm) -> HttpResponse:
        values = form.defaults | form.values()
        return self.save(
            lambda config: edits.set_fields(config, self.tab.path, values),
            f"Change the {self.tab.label.lower()} settings",
            self.request.path,
        )


class RawDocument(SettingsPage):
    """A refusal is a fragment. The text stays in the browser, since it may hold a typed key."""

    access = ConfigForm.access
    template_name = "configuration/json.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return self.render(text=json.dumps(versions.export(self.config), indent=2, ensure_ascii=False))

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            edited = parse(parse_json(request.POST.get("document", "").encode()))
            return self.save(lambda _: edited, "Edit the document as JSON", request.path)
        except Refused as error:
            problems = error.problems if isinstance(error, Invalid) else {"": str(error)}
            return render(request, "configuration/problems.html", {"problems": list(problems.items())})


class SecretForm(forms.Form):
    name = forms.CharField(help_text="Giving a name again replaces its value.")
    value = forms.CharField(widget=forms.PasswordInput({"autocomplete": "new-password"}))


class Secrets(SettingsPage, ConfigForm):
    access = ConfigForm.access
    template_name = "configuration/secrets.html"

    def context(self) -> dict[str, Any]:
        return super().context() | {"secrets": credentials.named_secrets()}

    def form(self, data: Any = None) -> SecretForm:
        return SecretForm(data)

    def submit(self, form: SecretForm) -> HttpResponse:
        credentials.set_secret(self.actor, **form.cleaned_data)
        return self.redirect(reverse("secrets"), message="Secret stored.")


class DeleteSecret(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        editing.delete_secret(self.actor, self.request.POST.get("name", ""))
        return "Secret deleted."


urlpatterns = [
    path("settings", Settings.as_view(), name="settings"),
    path("settings/json", RawDocument.as_view(), name="settings-json"),
    path("settings/secrets", Secrets.as_view(), name="secrets"),
    path("settings/secrets/delete", DeleteSecret.as_view(), name="secret-delete"),
    path("settings/<slug:slug>", Settings.as_view(), name="settings-section"),
]
