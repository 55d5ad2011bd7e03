"""What the configuration's pages share: which document they show, and how a form's change is saved."""

from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import URLPattern, path, reverse

from accounts.access import Access, Rule
from core.errors import Refused
from frontend.pages.configuration.forms import SectionForm, show_problems
from frontend.views import Action, FormPage, Page, PortalView
from routing.configuration import credentials, drafts, editing, edits, setup, versions
from routing.configuration.document import Configuration
from routing.configuration.editing import Base

IN_DRAFT = "?draft=1"


class ConfigView(PortalView):
    """Works on the version in force or, with `?draft=1`, on the draft.

    A form posts back the `version` or the draft's `revision` that it was opened on.
    """

    @cached_property
    def base(self) -> Base:
        posted = self.request.POST
        if posted.get("version", "").isdecimal():
            return Base.of_version(int(posted["version"][:12]))
        return Base.latest(in_draft="draft" in self.request.GET or "revision" in posted)

    @property
    def config(self) -> Configuration:
        return self.base.config

    @property
    def suffix(self) -> str:
        """Keeps a link within the draft."""
        return IN_DRAFT if self.base.revision else ""

    def save(
        self, change: versions.Edit, note: str, then: str, source: str = "portal", done: str = ""
    ) -> HttpResponse:
        """`done` is said in place of the new version's number."""
        posted = self.request.POST
        base = Base.of_draft(posted["revision"]) if "revision" in posted else self.base
        before = versions.current().number
        note = posted.get("note", "").strip() or note
        version = editing.save(
            self.actor, base, change, source=source, note=note, to_draft="to_draft" in posted
        )
        if version is None:
            return self.redirect(then + IN_DRAFT, message="Saved to the draft.")
        if version.number == before:
            return self.redirect(then, message="Nothing changed.")
        return self.redirect(then, message=done or f"Applied as version {version.number}.")


class ConfigPage(ConfigView, Page):
    access: Access = Rule.VIEW

    def render(self, **extra: Any) -> HttpResponse:
        # A form that is shown again keeps the revision it was opened on, so that it stays stale.
        revision = self.request.POST.get("revision") or self.base.revision
        return super().render(
            config=self.config, suffix=self.suffix, revision=revision, has_draft=drafts.exists(), **extra
        )


class ConfigForm(ConfigPage, FormPage):
    """A read-only member sees the form with its fields disabled."""

    access: Access = {"GET": Rule.VIEW, "POST": Rule.MANAGE}

    def show_refusal(self, form: forms.BaseForm, error: Refused) -> None:
        show_problems(form, error)

    def render(self, **extra: Any) -> HttpResponse:
        if isinstance(form := extra["form"], SectionForm) and form.is_bound:
            form.ask_for_the_key_again()
        return super().render(**extra)


class EntryForm(ConfigForm):
    """Adds an entry of a kind or, with a name in the URL, changes one."""

    template_name = "configuration/entry.html"
    kind: edits.Kind
    list_name: str
    deleting = ""
    """What else goes when an entry is deleted."""

    @property
    def name(self) -> str | None:
        return self.kwargs.get("name")

    def choices(self) -> dict[str, list[str]]:
        return {}

    def blank(self) -> dict[str, Any]:
        return {}

    def form(self, data: Any = None) -> SectionForm:
        values = self.blank()
        if self.name is not None:
            values = credentials.mask(self.kind.find(self.config, self.name).model_dump(mode="json"))
        return SectionForm(self.kind.section, values, choices=self.choices(), data=data)

    def context(self) -> dict[str, Any]:
        noun = self.kind.noun
        title = f"New {noun}" if self.name is None else self.kind.find(self.config, self.name).name
        return {"title": title, "back": reverse(self.list_name), "delete_url_name": f"{noun}-delete"}

    def submit(self, form: SectionForm) -> HttpResponse:
        values = form.values()
        note = f"{'Add' if self.name is None else 'Change'} the {self.kind.noun} {values.get('Name')}"
        return self.save(
            lambda config: setup.put(config, self.kind, values, self.name), note, reverse(self.list_name)
        )


class DeleteEntry(ConfigView, Action):
    access = Rule.MANAGE
    kind = edits.ROUTE
    list_name = ""

    def perform(self) -> HttpResponse:
        name = self.kwargs["name"]
        note = f"Delete the {self.kind.noun} {self.kind.find(self.config, name).name}"
        return self.save(lambda config: edits.remove(config, self.kind, name), note, reverse(self.list_name))


def entry_urls(page: type[EntryForm], prefix: str) -> list[URLPattern]:
    noun, delete = page.kind.noun, DeleteEntry.as_view(kind=page.kind, list_name=page.list_name)
    return [
        path(f"{prefix}/new", page.as_view(access=Rule.MANAGE), name=f"{noun}-new"),
        path(f"{prefix}/edit/<path:name>", page.as_view(), name=noun),
        path(f"{prefix}/delete/<path:name>", delete, name=f"{noun}-delete"),
    ]
