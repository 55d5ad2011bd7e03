from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponse

from accounts.access import Rule
from frontend.navigation import OverviewCard
from frontend.pages.agents import rollout_charts
from frontend.pages.agents.base import AgentView, Panel, Tab, agent_path
from frontend.pages.agents.rollout_forms import DRAFT, RolloutForm
from frontend.pages.configuration.history import unified
from frontend.views import Action, FormPage, Page
from graders.capture.keys import captured_keys
from graders.models import Arm, Conversation, Rollout, State
from graders.rollouts import actions, reports, watching
from routing.configuration import versions

BEHIND_SHOWN = 10
OPEN_SHOWN = 5


class Rollouts(AgentView, Page):
    access, title, template_name = Rule.VIEW, "Rollouts", "rollouts/list.html"

    def context(self) -> dict[str, Any]:
        return {"page": self.paged(self.agent.rollouts.order_by("-id"))}


class NewRollout(AgentView, FormPage):
    access, title, template_name, form_class = Rule.MANAGE, "New rollout", "rollouts/new.html", RolloutForm

    @cached_property
    def is_captured(self) -> bool:
        return captured_keys().filter(agent=self.agent).exists()

    @property
    def is_gateway(self) -> bool:
        return self.request.GET.get("arms", "gateway" if self.is_captured else "") == "gateway"

    def form_arguments(self) -> dict[str, Any]:
        return {"agent": self.agent, "is_gateway": self.is_gateway}

    def context(self) -> dict[str, Any]:
        return {"prospect": reports.prospect(self.agent)}

    def submit(self, form: RolloutForm) -> HttpResponse:
        candidate = form.cleaned_data["candidate"]
        if self.is_gateway and candidate == DRAFT:
            rollout = actions.start_from_draft(self.actor, self.agent, **form.terms())
        else:
            rollout = actions.start(self.actor, self.agent, candidate=candidate, **form.terms())
        return self.redirect("rollout", self.agent.name, rollout.pk, message="The rollout has started.")


class RolloutView(AgentView):
    @cached_property
    def rollout(self) -> Rollout:
        return actions.find(self.agent, self.kwargs["number"])


class OneRollout(RolloutView, Page):
    access, template_name = Rule.VIEW, "rollouts/rollout.html"

    def context(self) -> dict[str, Any]:
        rollout = self.rollout
        report, moments = reports.report(rollout), reports.history(rollout)
        shown = {
            "title": f"Rollout {rollout.pk}",
            "rollout": rollout,
            "report": report,
            "gates": [
                (name, gate, rollout_charts.narrowing(rollout.started_at, moments, name))
                for name, gate in report.gates.by_name().items()
            ],
            "can_resume": watching.open_rollouts().filter(pk=rollout.pk, failed_gate="critical").exists(),
            "holds_traffic": watching.serving().filter(pk=rollout.pk).exists(),
            "address": self.request.build_absolute_uri(f"/api{self.request.path}/assign"),
        }
        if rollout.is_gateway:
            control, candidate = (versions.get(one).config for one in (rollout.control, rollout.candidate))
            shown["changes"] = unified(versions.differences(control, candidate))
        if rollout.failed_gate and self.member.can_review:
            behind = reports.conversations(rollout, self.member, gate=rollout.failed_gate)
            shown["behind"] = behind[:BEHIND_SHOWN]
        return shown


class RolloutConversations(RolloutView, Page):
    access, title, template_name = Rule.REVIEW, "Rollout conversations", "rollouts/conversations.html"

    def context(self) -> dict[str, Any]:
        rollout = self.rollout
        choices = {
            "arm": Arm.choices,
            "state": [one for one in State.choices if one[0] != State.SKIPPED],
            "gate": [(name, name.capitalize()) for name in reports.gates_of(rollout).by_name()],
        }
        asked = self.request.GET
        chosen = {name: asked[name] for name, among in choices.items() if asked.get(name) in dict(among)}
        labels = {"arm": "Arm", "state": "Verdict", "gate": "Counts against the gate"}
        return {
            "rollout": rollout,
            "page": self.paged(reports.conversations(rollout, self.member, **chosen)),
            "filters": [(name, labels[name], among, chosen.get(name)) for name, among in choices.items()],
        }


class Stop(RolloutView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        actions.stop(self.actor, self.rollout)
        return "The rollout is stopped."


class Resume(RolloutView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        actions.resume(self.actor, self.rollout)
        return "The rollout has resumed."


class Promote(RolloutView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        version = actions.promote(self.actor, self.rollout)
        return f"Promoted. Version {version.number} is in force." if version else "Promoted."


def _card(request: HttpRequest) -> dict[str, Any] | None:
    """Those that have passed or failed are under "Needs attention"."""
    running = Rollout.objects.filter(state=Rollout.State.RUNNING)
    rollouts = list(running.select_related("agent").order_by("-id")[:OPEN_SHOWN])
    return {"rollouts": rollouts} if rollouts else None


def _panel(conversation: Conversation) -> Any:
    return list(conversation.assignments.order_by("-id")) or None


urlpatterns = [
    agent_path("rollouts", Rollouts, "rollouts"),
    agent_path("rollouts/new", NewRollout, "rollout-new"),
    agent_path("rollouts/<int:number>", OneRollout, "rollout"),
    agent_path("rollouts/<int:number>/conversations", RolloutConversations, "rollout-conversations"),
    agent_path("rollouts/<int:number>/stop", Stop, "rollout-stop"),
    agent_path("rollouts/<int:number>/resume", Resume, "rollout-resume"),
    agent_path("rollouts/<int:number>/promote", Promote, "rollout-promote"),
]
tabs = [Tab("Rollouts", "rollouts", 70)]
panels = [Panel("rollouts/panel.html", _panel)]
overview_cards = [OverviewCard(30, "rollouts/card.html", _card)]
