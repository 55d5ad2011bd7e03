"""What two configurations would each do with the same requests. Pure: the classifiers are passed in."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from protocols.errors import ApiError
from routing import catalog, selection
from routing.classification.decision import Decision, Reason
from routing.configuration.document import Configuration
from routing.usage import Totals

MOST_CHANGES = 50


@dataclass(frozen=True)
class Request:
    """A turn that a person started, with the tool-result turns that followed it."""

    id: str
    preview: str
    usage: Totals
    largest_input: int
    has_tools: bool = False
    # For a reason other than its route, such as its key.
    local_only: bool = False


@dataclass(frozen=True)
class Result:
    route: str | None
    tier: int
    local_only: bool
    # None if no model could serve it.
    model: str | None


Serve = Callable[[Request, Decision], tuple[Result, float]]


def server(config: Configuration) -> Serve:
    """Chooses as the gateway does for a first turn, while every model is up and within budget."""
    offers, routes = catalog.offers(config), {route.name: route for route in config.routes}

    def serve(request: Request, decision: Decision) -> tuple[Result, float]:
        usage, route = request.usage, routes.get(decision.route or "")
        need = selection.Need(
            tier=decision.tier,
            capabilities=decision.capabilities | ({"tools"} if request.has_tools else set()),
            input_tokens=request.largest_input,
            local_only=decision.local_only or request.local_only,
            allow_below_tier=config.allow_below_required_tier,
            preferred=route.preferred_model if route and decision.reason is Reason.SEMANTIC_MATCH else None,
        )
        conditions = selection.Conditions(cached_share=usage.cache_read_tokens / max(1, usage.input_tokens))
        try:
            offer = selection.rank(offers, need, conditions).candidates[0]
        except ApiError:
            return Result(decision.route, decision.tier, need.local_only, None), 0
        return Result(decision.route, decision.tier, need.local_only, offer.name), usage.cost_at(offer.prices)

    return serve


def compare(
    current: Configuration, draft: Configuration, decided: Sequence[tuple[Request, Decision, Decision]]
) -> dict[str, Any]:
    """What either could not serve is left out of both costs, so that failing does not look cheap."""
    serve_now, serve_then = server(current), server(draft)
    counts, costs = Counter[str](), [0.0, 0.0]
    changes: dict[tuple[Result, Result], dict[str, Any]] = {}
    for request, decision, draft_decision in decided:
        before, cost = serve_now(request, decision)
        after, draft_cost = serve_then(request, draft_decision)
        size = request.usage.requests
        counts["replayed"] += size
        counts["newlyUnserved"] += size * bool(before.model and not after.model)
        counts["noLongerLocal"] += size * (before.local_only and not after.local_only)
        if not (before.model and after.model):
            cost = draft_cost = 0
        costs = [costs[0] + cost, costs[1] + draft_cost]
        if before != after:
            counts["changed"] += size
            example = {"id": request.id, "preview": request.preview}
            first = {"before": _json(before), "after": _json(after), "example": example}
            change = changes.setdefault((before, after), first | {"requests": 0, "costChange": 0.0})
            change["requests"] += size
            change["costChange"] += draft_cost - cost
    return {
        **{name: counts[name] for name in ("replayed", "changed", "newlyUnserved", "noLongerLocal")},
        "cost": {
            "before": costs[0],
            "after": costs[1],
            "change": costs[1] / costs[0] - 1 if costs[0] else None,
        },
        "changes": sorted(changes.values(), key=lambda change: -change["requests"])[:MOST_CHANGES],
    }


def _json(result: Result) -> dict[str, Any]:
    return {"route": result.route, "tier": result.tier, "localOnly": result.local_only, "model": result.model}
