"""The versions so far, and the draft of the next."""

import json
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path

from accounts.access import Rule
from evaluation import what_if
from frontend.pages.configuration.base import ConfigView
from frontend.views import Action, Page
from graders.capture.keys import captured_keys
from routing.configuration import drafts, versions

_PATHS_IN_A_ROW = 3


def draft_badge(request: HttpRequest) -> str:
    return "draft" if drafts.exists() else ""


def unified(changes: list[dict[str, Any]]) -> str:
    return "\n".join(_lines(changes))


def _lines(changes: list[dict[str, Any]]) -> Iterator[str]:
    for place, group in groupby(changes, itemgetter("path")):
        yield f"@ {place}"
        for change in group:
            for sign, value in (("-", change["old"]), ("+", change["new"])):
                if value is not None:
                    text = json.dumps(value, indent=2, ensure_ascii=False)
                    yield from (f"{sign} {line}" for line in text.splitlines())


class History(Page):
    access = Rule.VIEW
    template_name = "configuration/history.html"
    title = "Changes"

    def context(self) -> dict[str, Any]:
        page, rows = self.paged(versions.history()), []
        for version in page.rows:
            paths = list(dict.fromkeys(change["path"] for change in version.diff))
            rows.append((version, paths[:_PATHS_IN_A_ROW], len(paths[_PATHS_IN_A_ROW:])))
        return {
            "page": page,
            "rows": rows,
            "current": versions.current().number,
            "has_draft": drafts.exists(),
        }


class Version(Page):
    access = Rule.VIEW
    template_name = "configuration/version.html"

    def context(self) -> dict[str, Any]:
        version, current = versions.get(self.kwargs["number"]), versions.current()
        return {
            "title": f"Version {version.number}",
            "version": version,
            "current": current.number,
            "changes": unified(version.diff),
            "undoing": unified(versions.differences(current.config, version.config)),
            "document": versions.export(version.config),
        }


class RollBack(ConfigView, Action):
    access = Rule.MANAGE

    def perform(self) -> HttpResponse:
        number = self.kwargs["number"]
        version = versions.roll_back(self.actor, number, base=self.base.version)
        return self.redirect(
            "history", message=f"Version {number} is back in force, as version {version.number}."
        )


class Draft(Page):
    access = Rule.VIEW
    template_name = "configuration/draft.html"
    title = "Changes"

    def context(self) -> dict[str, Any]:
        if not drafts.exists():
            return {}
        review = drafts.review()
        return {
            "review": review,
            "changes": unified(review.diff),
            "job": what_if.latest_job(),
            "agents": captured_keys()
            .order_by("agent__name")
            .values_list("agent__name", flat=True)
            .distinct(),
        }


class ApplyDraft(Action):
    access = Rule.MANAGE

    def perform(self) -> HttpResponse:
        posted = self.request.POST
        note = posted.get("note", "").strip() or "Apply the draft"
        version = drafts.apply(self.actor, source="portal", note=note, revision=posted.get("revision"))
        return self.redirect("history", message=f"Applied as version {version.number}.")


class ReplayDraft(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        what_if.start(self.actor)
        return ""


class DiscardDraft(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        drafts.discard(self.actor, self.request.POST.get("revision"))
        return "Draft discarded."


urlpatterns = [
    path("changes", History.as_view(), name="history"),
    path("changes/<int:number>", Version.as_view(), name="config-version"),
    path("changes/<int:number>/rollback", RollBack.as_view(), name="config-rollback"),
    path("changes/draft", Draft.as_view(), name="draft"),
    path("changes/draft/apply", ApplyDraft.as_view(), name="draft-apply"),
    path("changes/draft/what-if", ReplayDraft.as_view(), name="draft-what-if"),
    path("changes/draft/discard", DiscardDraft.as_view(), name="draft-discard"),
]
