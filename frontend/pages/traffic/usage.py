from typing import Any

from accounts.access import Rule
from feedback import queries
from frontend.pages.traffic import charts
from frontend.pages.traffic.filters import MEASURES, UsageFilters
from frontend.pages.traffic.links import to_activity
from frontend.views import Page
from routing import activity, savings
from routing.configuration import versions
from routing.usage import DEFAULT_PERIOD, DIMENSIONS, PERIODS, Selection

ROWS_SHOWN = 50


class UsageReport(Page):
    access = Rule.VIEW
    template_name = "traffic/usage.html"
    title = "Usage"

    def context(self) -> dict[str, Any]:
        activity.catch_up()
        config = versions.current().config
        form = UsageFilters(self.request.GET, config)
        chosen = form.chosen()
        selection = Selection.of(chosen)
        usage = selection.usage()
        shares, total = queries.shares(selection, usage), usage.total
        by = chosen.get("by", "model")
        measure = chosen.get("measure", "cost" if total.cost else "requests")

        def linked(dimension: str, figures: dict[str, Any], **filters: str) -> dict[str, Any]:
            rows = [
                (name, value, to_activity(selection, **{dimension: name}, **filters))
                for name, value in list(figures.items())[:ROWS_SHOWN]
            ]
            return {"dimension": dimension, "rows": rows, "left_out": len(figures) - len(rows)}

        return {
            "form": form,
            "is_narrowed": bool(selection.only or "start" in chosen),
            "periods": PERIODS,
            "period": None if "start" in chosen else chosen.get("period", DEFAULT_PERIOD),
            "measures": MEASURES,
            "measure": measure,
            "dimensions": DIMENSIONS,
            "by": by,
            "total": total,
            "saving": savings.estimate(usage, config).against_top,
            "requests_url": to_activity(selection),
            "figure": charts.over_time(selection, by, measure),
            "tables": [linked(dimension, usage.by(dimension)) for dimension in DIMENSIONS],
            "feedback": [linked(name, shares.by(name), feedback="any") for name in ("route", "model")],
        }
