from typing import Any

from django.db.models import Count

from accounts.access import Rule
from frontend.pages.agents.base import AgentView, Tab, agent_path
from frontend.views import Page
from graders import labels
from graders.agreement import agreement
from graders.criteria import OVERALL
from graders.models import Consensus


class Summary(AgentView, Page):
    access, title, template_name = Rule.VIEW, "Overview", "agents/summary.html"

    def context(self) -> dict[str, Any]:
        counts = list(self.agent.conversations.values_list("consensus", "held_out").annotate(Count("pk")))
        version = self.agent.current_criteria()
        names = {one.key: one.name for one in version.categories.all()} if version else {}
        progress = labels.progress(self.agent, version)
        return {
            "step": self._next_step(progress[OVERALL], has_criteria=version is not None),
            "total": sum(count for _, _, count in counts),
            "held_out": sum(count for _, held_out, count in counts if held_out),
            "reviewed": sum(count for said, _, count in counts if said != Consensus.UNREVIEWED),
            "agreement": agreement(self.agent),
            "version": version,
            "goal": labels.LABELS_TO_PUBLISH,
            "progress": [
                {
                    "name": "Overall" if key == OVERALL else names[key],
                    "key": names.get(key) and key,
                    "tally": tally,
                }
                for key, tally in progress.items()
            ],
        }

    def _next_step(self, overall: labels.Tally, *, has_criteria: bool) -> tuple[str, str] | None:
        """A page's URL name and what to do there, until a grader has been published."""
        if overall.labels_needed:
            return (
                "review-queue",
                f"review conversations until {labels.LABELS_TO_PUBLISH} held-out ones have a label",
            )
        if not has_criteria:
            return "categories", "group the failures into categories"
        return None if self.agent.graders.exists() else ("graders", "draft, align and publish a grader")


urlpatterns = [agent_path("", Summary, "agent")]
tabs = [Tab("Overview", "agent", 0)]
