"""Router learned: what tuning changed, suggests and tries."""

from typing import Any, cast

from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import path

from accounts.access import Rule
from accounts.models import Member
from frontend.navigation import NavEntry, OverviewCard
from frontend.views import Action, Page
from routing.configuration import versions
from tuning import actions, runs, status, trial_rules
from tuning.models import Change

State = Change.State
ON_CARD = 4
FILTERS = {
    "": ("All", State.values),
    "waiting": ("Waiting", Change.OPEN),
    "applied": ("Applied", [State.APPLIED]),
    "ended": ("Taken back", [State.UNDONE, State.DISMISSED, State.DROPPED, State.STOPPED]),
}


class Learned(Page):
    access, title, template_name = Rule.VIEW, "Router learned", "learned/page.html"

    def context(self) -> dict[str, Any]:
        show = self.request.GET.get("show", "")
        show = show if show in FILTERS else ""
        page = self.paged(status.changes().filter(state__in=FILTERS[show][1]))
        settings = versions.current().config.tuning
        return {
            "status": status.status(),
            "settings": settings,
            "most_turns": trial_rules.most_turns(settings),
            "filters": [(name, label, name == show) for name, (label, _) in FILTERS.items()],
            "show": show,
            "page": page,
            "items": status.shown(page.rows, to_admin=self.member.can_manage),
        }


class RunNow(Action):
    access = Rule.MANAGE

    def perform(self) -> HttpResponse:
        runs.start(self.actor)
        return self.redirect("learned")


class Undo(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        later = len(actions.undo(self.actor, self.kwargs["id"]).changes) - 1
        steps = f", with the {later} later step{pluralize(later)} that built on it" if later else ""
        return f"Undone{steps}. It will not be applied again without you."


class UndoAll(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        done = actions.undo_all(self.actor)
        kept = f" {done.kept} stayed, because someone has changed the setting since." if done.kept else ""
        return f"Undid {len(done.changes)} change{pluralize(done.changes)}.{kept}"


class Apply(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        return f"Applied as version {actions.apply(self.actor, self.kwargs['id']).version}."


class Dismiss(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        actions.dismiss(self.actor, self.kwargs["id"])
        return "Dismissed."


class StopTrial(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        return f"The trial of {actions.stop_trial(self.actor, self.kwargs['id']).new} has stopped."


class SetPaused(Action):
    access = Rule.MANAGE
    paused = True

    def perform(self) -> str:
        actions.set_paused(self.actor, self.paused)
        return "Learning is paused." if self.paused else "Learning has resumed."


def badge(request: HttpRequest) -> int:
    totals = status.totals()
    return totals.this_week + totals.suggestions


def card(request: HttpRequest) -> dict[str, Any] | None:
    newest = list(status.changes().filter(state__in=[State.APPLIED, *Change.OPEN])[:ON_CARD])
    status.hide_local_only(newest, to_admin=cast(Member, request.user).can_manage)
    return {"changes": newest, "totals": status.totals()} if newest else None


urlpatterns = [
    path("learned", Learned.as_view(), name="learned"),
    path("learned/run", RunNow.as_view(), name="learned-run"),
    path("learned/undo-all", UndoAll.as_view(), name="learned-undo-all"),
    path("learned/pause", SetPaused.as_view(), name="learned-pause"),
    path("learned/resume", SetPaused.as_view(paused=False), name="learned-resume"),
    path("learned/<int:id>/undo", Undo.as_view(), name="learned-undo"),
    path("learned/<int:id>/apply", Apply.as_view(), name="learned-apply"),
    path("learned/<int:id>/dismiss", Dismiss.as_view(), name="learned-dismiss"),
    path("learned/<int:id>/stop", StopTrial.as_view(), name="learned-stop"),
]
navigation = [NavEntry("Router learned", "learned", section="Routing", order=40, icon="spark", badge=badge)]
overview_cards = [OverviewCard(40, "learned/card.html", card)]
