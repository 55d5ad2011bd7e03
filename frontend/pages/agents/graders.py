from typing import Any

from django import forms
from django.http import HttpResponse

from accounts.access import Rule
from core import jobs
from core.errors import Invalid, NotFound
from core.models import Job
from frontend.pages.agents import grader_charts
from frontend.pages.agents.base import AgentView, Panel, Tab, agent_path
from frontend.views import Action, FormPage, Page
from graders import aligning, allowance, backlog, drafts, publishing, standings, teaching, verdicts
from graders.alignment import Alignment
from graders.asking import usable_models
from graders.criteria import OVERALL
from graders.models import Cause, State

MISTAKES_SHOWN = 50


class AlignmentPage(AgentView, Page):
    access = Rule.VIEW

    def run_context(self) -> dict[str, Any]:
        """For graders/run.html."""
        job = jobs.latest(aligning.JOB, str(self.agent.pk))
        is_idle = job is None or job.state not in Job.UNFINISHED
        return {
            "job": job,
            "estimate": aligning.estimate(self.agent) if is_idle and self.member.can_manage else None,
        }


class Graders(AlignmentPage):
    title, template_name = "Graders", "graders/graders.html"

    def context(self) -> dict[str, Any]:
        agent, alignment = self.agent, Alignment(self.agent)
        graders = standings.newest_versions(agent)
        published = standings.standings(agent, graders, self.member)
        live = {one.key: one.sha256 for one in published if one.live}
        rows = [
            {
                "key": key,
                "category": category,
                "draft": alignment.drafts.get(key),
                "aligned": (aligned := alignment.of(key)),
                "outdated": alignment.outdated(key),
                "is_published": key in live and live[key] == aligned.sha256,
            }
            for key, category in alignment.categories.items()
        ]
        return self.run_context() | {
            "rows": rows,
            "overall": alignment.of(OVERALL),
            "undrafted": len(rows) - len(alignment.drafts),
            "models": usable_models(),
            "published": [
                (one.spec.name, standing) for one, standing in zip(graders, published, strict=True)
            ],
            "teaching": teaching.chosen(agent),
            "used": allowance.used(agent),
            "stopped": verdicts.stoppage(agent, [one for one in graders if one.key in live]),
        }


class OneGrader(AlignmentPage):
    title, template_name = "Grader", "graders/grader.html"

    def context(self) -> dict[str, Any]:
        agent, key, alignment = self.agent, self.kwargs["key"], Alignment(self.agent)
        versions = list(backlog.published(agent).filter(key=key)[:20])
        category = alignment.categories.get(key)
        if not (category or versions or key == OVERALL):
            raise NotFound(f'There is no category with the key "{key[:80]}".')
        shown = {"key": key, "category": category, "versions": versions}
        shown["name"] = category.name if category else versions[0].spec.name if versions else "Overall"
        if category or key == OVERALL:
            aligned = alignment.with_mistakes({key: alignment.of(key)}, self.member, MISTAKES_SHOWN)[key]
            mistakes = (*aligned.missed_fails, *aligned.false_alarms, *aligned.unruled)
            named = agent.conversations.filter(external_id__in=[one.conversation for one in mistakes])
            pks = dict(named.values_list("external_id", "pk"))
            lists = (
                ("Missed fails", aligned.counts.missed, aligned.missed_fails),
                ("False alarms", aligned.counts.false_alarms, aligned.false_alarms),
                ("No verdict", aligned.no_verdict, aligned.unruled),
            )
            shown |= self.run_context() | {
                "aligned": aligned,
                "draft": alignment.drafts.get(key),
                "outdated": alignment.outdated(key),
                "causes": [(Cause(cause).label, count) for cause, count in aligned.no_verdict_causes.items()],
                "lists": [
                    (title, count, [(pks.get(one.conversation, 0), one) for one in found])
                    for title, count, found in lists
                    if count
                ],
            }
        if versions:
            [standing] = standings.standings(agent, versions[:1], self.member)
            shown |= {
                "standing": standing,
                "figure": grader_charts.fail_rate(standing.over_time) if standing.over_time else None,
                "backfill": jobs.latest(backlog.BACKFILL, str(versions[0].pk)),
                "allowance_left": max(0, agent.allowance - allowance.used(agent)),
            }
        return shown


class PublishForm(forms.Form):
    sha256 = forms.CharField(widget=forms.HiddenInput, required=False)


class Publish(AgentView, FormPage):
    access, title, template_name, form_class = Rule.MANAGE, "Publish", "graders/publish.html", PublishForm

    def context(self) -> dict[str, Any]:
        key, alignment = self.kwargs["key"], Alignment(self.agent)
        category = drafts.find_category(self.agent, key)
        return {"category": category, "draft": alignment.drafts.get(key), "aligned": alignment.of(key)}

    def submit(self, form: PublishForm) -> HttpResponse:
        grader = publishing.publish(self.actor, self.agent, self.kwargs["key"], form.cleaned_data["sha256"])
        message = f"Published version {grader.version}. It rules on conversations that arrive from now on."
        return self.redirect("grader", self.agent.name, grader.key, message=message)


class Stop(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        publishing.stop(self.actor, self.agent, self.kwargs["key"])
        return "The grader is stopped."


class Retry(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        count = backlog.retry(self.actor, publishing.find_live(self.agent, self.kwargs["key"]))
        return f"Conversations queued again: {count:,}."


class Teach(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        teaching.choose(self.actor, self.agent, self.request.POST.getlist("categories"))
        return "Saved. It holds for verdicts from now on."


class BackfillForm(forms.Form):
    since = forms.DateTimeField(required=False)


class Backfill(AgentView, Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        form, grader = BackfillForm(self.request.POST), publishing.find_live(self.agent, self.kwargs["key"])
        if not form.is_valid():
            raise Invalid({"since": "Enter a date, such as 2026-03-31."})
        backlog.start_backfill(self.actor, grader, form.cleaned_data["since"])
        return "The earlier conversations are being queued."


class Verdicts(AgentView, Page):
    access, title, template_name = Rule.REVIEW, "Verdicts", "graders/verdicts.html"

    def context(self) -> dict[str, Any]:
        state = self.request.GET.get("state", "")
        state = state if state in State.values else ""
        rows = verdicts.search(self.agent, self.member, grader=self.kwargs["key"], state=state)
        return {"page": self.paged(rows), "key": self.kwargs["key"], "state": state, "states": State.choices}


urlpatterns = [
    agent_path("graders", Graders, "graders"),
    agent_path("graders/<str:key>", OneGrader, "grader"),
    agent_path("graders/<str:key>/publish", Publish, "grader-publish"),
    agent_path("graders/<str:key>/stop", Stop, "grader-stop"),
    agent_path("graders/<str:key>/retry", Retry, "grader-retry"),
    agent_path("graders/<str:key>/backfill", Backfill, "grader-backfill"),
    agent_path("graders/<str:key>/verdicts", Verdicts, "verdicts"),
    agent_path("teaching", Teach, "teaching"),
]
tabs = [Tab("Graders", "graders", 50)]
panels = [Panel("graders/panel.html", lambda conversation: standings.on_conversation(conversation) or None)]
