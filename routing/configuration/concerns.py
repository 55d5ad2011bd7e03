"""What in the configuration needs a person's attention."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from accounts.models import GatewayKey
from core.errors import Refused
from routing import budgets, catalog
from routing.configuration import drafts, setup
from routing.configuration.credentials import key_for
from routing.configuration.document import Configuration, Connector
from routing.configuration.starter_model import STARTER
from routing.runtime import decider_for


@dataclass(frozen=True)
class Concern:
    kind: str
    """One of provider, starter, key, embedder, model, route, budget and draft."""
    text: str
    is_failing: bool = False
    """Requests fail or are misrouted because of it."""


def concerns(config: Configuration, now: datetime) -> list[Concern]:
    found = list(catalog_concerns(config))
    if fault := decider_for(config).fault:
        found.append(
            Concern("embedder", f"Every prompt gets the fallback tier. The embedder fails: {fault}", True)
        )
    for standing in budgets.standings(config.budgets, now):
        if standing.share >= budgets.WARNING_SHARE:
            found.append(
                Concern("budget", f"{standing.share:.0%} is used of {standing}.", standing.share >= 1)
            )
    found += _without_effect(config)
    if drafts.exists():
        found.append(Concern("draft", "A draft holds changes that are not in force yet."))
    return sorted(found, key=lambda concern: not concern.is_failing)


def _without_effect(config: Configuration) -> Iterator[Concern]:
    """Valid, since the rest may come later, but someone may be relying on it already."""
    for route in config.routes:
        if not route.utterances:
            effect = "keeps nothing local" if route.local_only else "matches nothing"
            yield Concern(
                "route", f"The route {route.name} has no examples, so it {effect}.", route.local_only
            )
    limited = {budget.name for budget in config.budgets if budget.scope == "Key"}
    # Turnout's own calls go by names such as (judge).
    known = GatewayKey.objects.filter(name__in=limited).values_list("name", flat=True)
    for name in sorted(name for name in limited - set(known) if not name.startswith("(")):
        yield Concern("budget", f"No gateway key is named {name}, so its budget limits nothing.")


def key_fault(connector: Connector, config: Configuration) -> str:
    try:
        key_for(connector, config)
    except Refused as error:
        return str(error)
    return ""


def catalog_concerns(config: Configuration) -> Iterator[Concern]:
    for connector in config.connectors:
        if connector.enabled and (fault := key_fault(connector, config)):
            yield Concern("key", f"The connector {connector.name} has no key: {fault}.", True)
    if not config.models:
        yield Concern("provider", "There is no model yet, so no request can be answered.", True)
    elif setup.is_needed(config):
        yield Concern("provider", "Only the starter model answers. It is far too small for real work.")
    else:
        if any(model.connector == STARTER and model.enabled for model in config.models):
            yield Concern("starter", "The starter model still gets tier 1 prompts. Delete its connector.")
        yield from _gaps(config)


def _gaps(config: Configuration) -> Iterator[Concern]:
    offers = catalog.offers(config)
    if not offers:
        yield Concern("model", "Every model is switched off, so no request can be answered.", True)
        return
    best = max(offer.tier for offer in offers)
    needed = {config.fallback_tier, *(route.tier for route in config.routes)}
    if unserved := [str(tier) for tier in sorted(needed) if tier > best]:
        tiers = " or ".join(unserved)
        yield Concern(
            "model", f"No model has tier {tiers}. Tier {best} answers those prompts, marked as degraded."
        )
    for route in config.routes:
        allowed = [offer for offer in offers if offer.is_local or not route.local_only]
        if not allowed:
            yield Concern("model", f"The route {route.name} is local-only, but no model is local.", True)
        elif not any(offer.capabilities.issuperset(route.required_capabilities) for offer in allowed):
            tags = ", ".join(route.required_capabilities)
            yield Concern("model", f"No model has what the route {route.name} requires: {tags}.", True)
