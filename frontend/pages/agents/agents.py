from typing import Any

from django import forms
from django.db.models import Count, Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.urls import path

from accounts.access import Rule, allows
from frontend.navigation import NavEntry, OverviewCard
from frontend.pages.agents.base import AgentView, Tab, agent_path
from frontend.views import Action, FormPage, Page
from graders import agents, deletion
from graders.models import Agent, Consensus, Conversation

QUEUES_SHOWN = 10


class WordsField(forms.CharField):
    """A list, typed with commas between its items."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [word.strip() for word in super().clean(value).split(",") if word.strip()]


class SplitForm(forms.Form):
    good = WordsField(
        label="Outcomes where yes is good", required=False, help_text="With commas between: resolved, renewed"
    )
    bad = WordsField(
        label="Outcomes where yes is bad", required=False, help_text="Such as: refunded, escalated"
    )
    held_out_share = forms.FloatField(
        label="Held out, in percent",
        min_value=0,
        max_value=100,
        initial=50,
        help_text="These conversations measure graders. The others build them.",
    )
    split_key = forms.CharField(
        label="Split by metadata key",
        required=False,
        help_text="Keeps repeats of one task in the same split. Left empty, each id is placed on its own.",
    )

    def settings(self) -> dict[str, Any]:
        data = dict(self.cleaned_data)
        good, bad = data.pop("good"), data.pop("bad")
        data["outcomes"] = [{"key": key, "good": True} for key in good] + [
            {"key": key, "good": False} for key in bad
        ]
        for name in data.keys() & {"held_out_share", "sample_rate"}:
            data[name] = round(data[name] / 100, 10)
        return data


class NewAgentForm(SplitForm):
    name = forms.CharField(widget=forms.TextInput({"autofocus": True}), help_text="Such as support-bot.")
    field_order = ["name"]


class SettingsForm(SplitForm):
    allowance = forms.IntegerField(
        label="Monthly allowance", min_value=0, help_text="The most production conversations a model judges."
    )
    sample_rate = forms.FloatField(
        label="Sample rate, in percent",
        min_value=0,
        max_value=100,
        help_text="The share of production conversations that a model judges.",
    )


class Agents(Page):
    access, title, template_name = Rule.VIEW, "Agents", "agents/list.html"

    def context(self) -> dict[str, Any]:
        page = self.paged(Agent.objects.order_by("name"))
        counts = {agent.pk: {"agent": agent, "total": 0, "reviewed": 0, "disputed": 0} for agent in page.rows}
        rows = Conversation.objects.filter(agent__in=page.rows).values_list("agent", "consensus")
        for pk, consensus, count in rows.annotate(Count("pk")):
            counts[pk]["total"] += count
            counts[pk]["reviewed"] += count * (consensus != Consensus.UNREVIEWED)
            counts[pk]["disputed"] += count * (consensus == Consensus.DISPUTED)
        return {"page": page, "rows": counts.values()}


class NewAgent(FormPage):
    access, title, form_class = Rule.MANAGE, "New agent", NewAgentForm
    intro = "An agent is an application whose conversations you review and grade."
    submit_label, cancel_url = "Add agent", "/agents"

    def submit(self, form: NewAgentForm) -> HttpResponse:
        agent = agents.create_agent(self.actor, **form.settings())
        return self.redirect("agent", agent.name, message=f"Added {agent.name}.")


class Settings(AgentView, FormPage):
    access, title, template_name, form_class = Rule.MANAGE, "Settings", "agents/settings.html", SettingsForm

    def form_arguments(self) -> dict[str, Any]:
        agent = self.agent
        initial = {
            "good": [outcome["key"] for outcome in agent.outcomes if outcome["good"]],
            "bad": [outcome["key"] for outcome in agent.outcomes if not outcome["good"]],
            "held_out_share": f"{agent.held_out_share * 100:.10g}",
            "sample_rate": f"{agent.sample_rate * 100:.10g}",
        }
        return {"initial": initial | {"split_key": agent.split_key, "allowance": agent.allowance}}

    def submit(self, form: SettingsForm) -> HttpResponse:
        settings = {
            name: value
            for name, value in form.settings().items()
            if name == "outcomes" or not _same(value, getattr(self.agent, name))
        }
        agents.update_agent(self.actor, self.agent, **settings)
        return self.redirect("agent-settings", self.agent.name, message="Settings saved.")


def _same(typed: Any, stored: Any) -> bool:
    """A share that the API set to a third comes back from the form rounded."""
    return abs(typed - stored) < 1e-9 if isinstance(stored, float) else typed == stored


class DeleteAgent(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> HttpResponse:
        deletion.delete_agent(self.actor, self.agent)
        return self.redirect("agents", message=f"{self.agent.name} is being deleted.")


def _to_review(request: HttpRequest) -> dict[str, Any] | None:
    """For those whose one task here is to review."""
    if allows(Rule.MANAGE, request.user):
        return None
    unreviewed = Conversation.objects.filter(agent=OuterRef("pk"), consensus=Consensus.UNREVIEWED)
    waiting = list(Agent.objects.filter(Exists(unreviewed)).order_by("name")[:QUEUES_SHOWN])
    return {"agents": waiting} if waiting else None


urlpatterns = [
    path("agents", Agents.as_view(), name="agents"),
    path("agents/-/new", NewAgent.as_view(), name="agent-new"),
    agent_path("settings", Settings, "agent-settings"),
    agent_path("delete", DeleteAgent, "agent-delete"),
]
navigation = [NavEntry("Agents", "agents", section="Quality", order=10, icon="chat")]
overview_cards = [OverviewCard(1, "agents/to_review.html", _to_review, rule=Rule.REVIEW)]
tabs = [Tab("Settings", "agent-settings", 90)]
