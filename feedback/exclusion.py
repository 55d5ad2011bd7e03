"""When a model is left out of some work. Pure: the counts are passed in."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from feedback.queries import Tally
from routing import catalog
from routing.configuration.document import Configuration
from routing.configuration.learning import ReliabilitySettings

# So that 45% against 30% is 15 points worse, whatever floating point makes of it.
_ROUNDING = 1e-9


class Work(NamedTuple):
    """A model on a route or, where `route` is empty, on requests with tools."""

    model: str
    route: str


def peer_rate(work: Work, tallies: Mapping[Work, Tally], settings: ReliabilitySettings) -> float | None:
    peers = (
        tally
        for other, tally in tallies.items()
        if other.route == work.route and other != work and tally.turns >= settings.minimum_turns
    )
    return sum(peers, Tally()).share


def _is_unreliable(work: Work, tallies: Mapping[Work, Tally], settings: ReliabilitySettings) -> bool:
    tally, peers = tallies[work], peer_rate(work, tallies, settings)
    share = (tally.share or 0) + _ROUNDING
    return (
        tally.turns >= settings.minimum_turns
        and tally.with_feedback > 0
        and share >= settings.max_failure_rate
        and (peers is None or share - peers >= settings.peer_margin)
    )


def routes_served(model: str, config: Configuration) -> set[str]:
    offers, served = catalog.offers(config), set()
    for route in config.routes:
        able = {
            offer.name: offer.tier
            for offer in offers
            if offer.capabilities.issuperset(route.required_capabilities)
            and (offer.is_local or not route.local_only)
        }
        if model in able and (
            able[model] >= min(route.tier, max(able.values())) or route.preferred_model == model
        ):
            served.add(route.name)
    return served


def left_out(tallies: Mapping[Work, Tally], already: Collection[Work], config: Configuration) -> set[Work]:
    """Those of `already` that stay out, and those that join them. A model always keeps its least bad route."""
    settings, out = config.middleware.reliability, set[Work]()
    failing = {work for work in tallies if _is_unreliable(work, tallies, settings)}

    def precedence(work: Work) -> tuple[bool, float, Work]:
        return work not in already, -(tallies.get(work, Tally()).share or 0), work

    for work in sorted(failing.union(already), key=precedence):
        lost = {other.route for other in (*out, work) if other.model == work.model}
        if not work.route or routes_served(work.model, config) - lost:
            out.add(work)
    return out
