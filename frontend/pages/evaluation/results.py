"""Running the set, and reading how it went."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse

from accounts.access import Rule
from core.models import Job
from evaluation import reports, runs, sets
from evaluation.runs import Kind, Run
from frontend.views import Action, Page

PROBLEMS = {
    "tooLow": "Too low",
    "tooHigh": "Too high",
    "notLocal": "Not kept local",
    "wrongRoute": "Other route",
}
# Below this many cases, a difference between two thresholds may well be chance.
FEW_CASES = 5


class ReportPage(Page):
    """Shows the latest report of its kind, and the job that is making the next."""

    access = Rule.VIEW
    title = "Evaluate"
    kind: Kind

    def context(self) -> dict[str, Any]:
        # The job is read first: if it ends in between, the page polls once more instead of staying stale.
        job = runs.latest_job(self.kind)
        report = reports.latest(self.kind, with_local_only=self.member.can_manage)
        if job and job.finished_at and report and report.created_at > job.finished_at:
            job = None
        shared = {"job": job, "running": job and job.state in Job.UNFINISHED, "counts": sets.counts()}
        if not report:
            return shared
        changed = reports.changed_since(report)
        return (
            shared
            | {"report": report, "result": report.result, "changed": changed}
            | self.details(report.result)
        )

    def details(self, result: dict[str, Any]) -> dict[str, Any]:
        return {}


class Results(ReportPage):
    template_name, kind = "evaluation/results.html", Kind.EVALUATE

    def details(self, result: dict[str, Any]) -> dict[str, Any]:
        wanted = {
            key: self.request.GET[key]
            for key in ("problem", "expectedTier", "tier")
            if self.request.GET.get(key)
        }
        listed = result["wrongRoute"] if wanted.get("problem") == "wrongRoute" else result["misrouted"]
        misses = [
            miss | {"label": PROBLEMS[miss["problem"]]}
            for miss in listed
            if all(str(miss[key]) == value for key, value in wanted.items())
        ]
        per_tier = {rate["tier"]: rate for rate in result["perTier"]}
        details = {
            "misses": Paginator(misses, 25).get_page(self.request.GET.get("page")),
            "wanted": wanted,
            "misrouted": result["total"] - result["correct"],
            "matrix": [(tier, row, per_tier.get(tier)) for tier, row in enumerate(result["confusion"], 1)],
        }
        if calibration := result["calibration"]:
            gain = calibration["combined"]["correct"] - calibration["current"]["correct"]
            details |= {
                "calibration": calibration,
                "figure": threshold_figure(calibration),
                "recommends_change": reports.recommends_change(calibration),
                "is_thin": gain < FEW_CASES,
            }
        return details


def threshold_figure(calibration: dict[str, Any]) -> dict[str, Any]:
    points = calibration["points"]
    series = [("tooLow", "var(--bad)", "solid"), ("tooHigh", "var(--series-3)", "dash")]
    if any(point["notLocal"] for point in points):
        series.append(("notLocal", "var(--series-7)", "dot"))
    marks = {
        calibration["recommended"]["threshold"]: "Recommended",
        calibration["current"]["threshold"]: "Current",
    }
    return {
        "data": [
            {
                "name": PROBLEMS[key],
                "mode": "lines",
                "x": [point["threshold"] for point in points],
                "y": [point[key] for point in points],
                "line": {"color": colour, "dash": dash},
            }
            for key, colour, dash in series
        ],
        "layout": {
            "hovermode": "x unified",
            "xaxis": {"title": {"text": "Default threshold"}, "range": [0, 1]},
            "yaxis": {"title": {"text": "Prompts"}, "rangemode": "tozero"},
            "shapes": [
                {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
                | {"line": {"color": "var(--muted)", "width": 1, "dash": "dot"}}
                for x in marks
            ],
            "annotations": [
                {"text": name, "x": x, "yref": "paper", "y": 1 - 0.1 * place, "showarrow": False}
                | {"xanchor": "left" if x < 0.7 else "right", "bgcolor": "var(--surface)"}
                for place, (x, name) in enumerate(marks.items())
            ],
        },
    }


class Start(Action):
    access = Rule.MANAGE
    kind = Kind.EVALUATE

    def perform(self) -> HttpResponse:
        runs.start(self.actor, Run(self.kind, calibrate="calibrate" in self.request.POST))
        return self.redirect("evaluate" if self.kind is Kind.EVALUATE else f"evaluate-{self.kind}")


class UseRecommended(Action):
    access = Rule.MANAGE

    def perform(self) -> HttpResponse:
        reports.use_recommended(self.actor)
        return self.redirect(
            "draft", message="The recommended thresholds are in the draft. Apply it to use them."
        )
