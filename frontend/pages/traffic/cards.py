"""The Overview's cards about traffic."""

from typing import Any, cast

from django.http import HttpRequest

from accounts.models import Member
from feedback import queries
from frontend.pages.traffic import charts
from frontend.pages.traffic.links import to_activity
from frontend.pages.traffic.rows import rows
from graders.fail_rates import fail_rates
from routing import activity, savings
from routing.configuration import versions
from routing.searching import Search
from routing.usage import DEFAULT_PERIOD, PERIODS, Selection

MODELS_SHOWN = 7
RECENT_SHOWN, RECENT_SEARCHED = 8, 300
AGENTS_SHOWN = 3


def summary(request: HttpRequest) -> dict[str, Any]:
    activity.catch_up()
    config, selection = versions.current().config, Selection.of({})
    usage = selection.usage()
    total, tiers = usage.total, {model.name: model.tier for model in config.models}
    if not total.requests:
        return {"total": total, "has_models": bool(tiers), "address": request.build_absolute_uri("/v1")}
    clients = usage.of_clients
    busiest = sorted(clients.by("model").items(), key=lambda item: -item[1].requests)[:MODELS_SHOWN]
    measure = "cost" if total.cost else "requests"
    saved = savings.estimate(usage, config)
    baselines = [("top model", saved.against_top), ("mid-priced", saved.against_middle)]
    return {
        "period": PERIODS[DEFAULT_PERIOD],
        "total": total,
        "saving": saved.against_top,
        "savings": saved,
        "baselines": [(label, saving) for label, saving in baselines if saving],
        "fail_rates": fail_rates(selection.period, AGENTS_SHOWN),
        "feedback": queries.shares(selection, usage).total,
        "requests_url": to_activity(selection),
        "measure": measure,
        "figure": charts.over_time(selection, "model", measure),
        "models": [
            (
                name,
                tiers.get(name),
                totals.requests / clients.total.requests,
                to_activity(selection, model=name),
            )
            for name, totals in sorted(busiest, key=lambda item: tiers.get(item[0], 100))
        ],
    }


def recent(request: HttpRequest) -> dict[str, Any] | None:
    # Grading comes in bursts, which would push out what clients asked.
    newest = Search().page(RECENT_SEARCHED).entries
    entries = [one for one in newest if not one.client.startswith("(")][:RECENT_SHOWN] or newest[
        :RECENT_SHOWN
    ]
    return {"rows": rows(entries, cast(Member, request.user))} if entries else None
