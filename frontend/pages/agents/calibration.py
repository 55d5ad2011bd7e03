from typing import Any

from accounts.access import Rule
from frontend.pages.agents import grader_charts
from frontend.pages.agents.base import AgentView, Tab, agent_path
from frontend.views import Page
from graders import calibration, standings
from graders.criteria import OVERALL
from graders.statistics import Difference


class OutcomeCalibration(AgentView, Page):
    access, title, template_name = Rule.VIEW, "Calibration", "graders/calibration.html"

    def context(self) -> dict[str, Any]:
        stratify = self.request.GET.get("stratify", "").replace("\0", "")[:200]
        results = calibration.calibrate(self.agent, stratify)
        names = {OVERALL: "Overall"} | {
            one.key: one.spec.name for one in standings.newest_versions(self.agent)
        }
        outcomes = []
        for outcome in self.agent.outcomes:
            rows = [(names[one.grader], one) for one in results if one.outcome == outcome["key"]]
            size = "short" if len(rows) <= 3 else "tall" if len(rows) > 7 else ""
            table = [(name, one, _points(one.difference)) for name, one in rows]
            outcomes.append(outcome | {"rows": table, "figure": grader_charts.pairs(rows), "size": size})
        return {
            "outcomes": outcomes,
            "is_published": len(names) > 1,
            "has_figures": any(one.after_pass.n or one.after_fail.n for one in results),
            "stratify": stratify,
            "caveat": calibration.CAVEAT,
        }


def _points(difference: Difference) -> dict[str, str]:
    shares = vars(difference).items()
    return {name: f"{share * 100:+.1f}".replace("-", "−") for name, share in shares if share is not None}


urlpatterns = [agent_path("calibration", OutcomeCalibration, "outcome-calibration")]
tabs = [Tab("Calibration", "outcome-calibration", 60)]
