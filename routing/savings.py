"""What routing saved, estimated against sending every request to one model."""

from dataclasses import dataclass, replace

from routing import catalog
from routing.catalog import Offer
from routing.configuration.document import Configuration
from routing.usage import Totals, Usage


@dataclass(frozen=True)
class Saving:
    """`baseline` is what the clients' tokens would have cost on `model`, at today's prices.

    One model would have kept its prompt cache, so `lost_caches` has been taken off that. `amount` is what is left
    after all that was spent, and is negative if routing cost more.
    """

    model: str
    baseline: float
    lost_caches: float
    amount: float

    @property
    def share(self) -> float:
        return self.amount / self.baseline


@dataclass(frozen=True)
class Savings:
    """`judging` is the part of `spent` that went on Turnout's own calls. No baseline has those."""

    spent: float
    judging: float
    against_top: Saving | None
    against_middle: Saving | None


def estimate(usage: Usage, config: Configuration) -> Savings:
    clients = list(usage.of_clients.cells.values())
    as_served, cached = Totals.of(clients), Totals.of(map(_with_cache_kept, clients))
    spent = usage.total.cost

    def against(offer: Offer | None) -> Saving | None:
        if not (offer and (baseline := cached.cost_at(offer.prices))):
            return None
        return Saving(offer.name, baseline, as_served.cost_at(offer.prices) - baseline, baseline - spent)

    by_price = sorted(catalog.offers(config), key=lambda offer: offer.prices.typical_turn())
    # The cheapest of the highest tier, so that the saving is not flattered.
    top = max(by_price, key=lambda offer: offer.tier, default=None)
    cheaper = (
        [offer for offer in by_price[: by_price.index(top)] if offer.prices.typical_turn()] if top else []
    )
    middle = cheaper[len(cheaper) // 2] if cheaper else None
    return Savings(spent, max(0, spent - as_served.cost), against(top), against(middle))


def _with_cache_kept(totals: Totals) -> Totals:
    lost = totals.lost_cache_tokens
    return replace(
        totals,
        cache_read_tokens=totals.cache_read_tokens + lost,
        cache_write_tokens=max(0, totals.cache_write_tokens - lost),
    )
