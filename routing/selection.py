"""Which models may serve a request, and in what order. Pure: the state of the world is passed in."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from protocols.errors import ApiError, ErrorKind
from routing.catalog import Offer
from routing.conversations import Warm
from routing.pricing import TYPICAL_INPUT


@dataclass(slots=True)
class Need:
    tier: int
    strategy: str = "auto"
    # A model asked for by name. No other stands in for it, unless privacy forbids it.
    named: str | None = None
    capabilities: frozenset[str] = frozenset()
    input_tokens: int = 0
    local_only: bool = False
    remote_client: bool = False
    allow_below_tier: bool = False
    # The connectors that may have the history which the client left with its provider.
    keepers: Collection[str] = ()
    # The model whose tool calls are being answered.
    calling_tools: str | None = None
    # On trial for the route, then the route's PreferredModel: these go first, whatever their tier.
    trial: str | None = None
    preferred: str | None = None
    last_model: str | None = None
    warm: Warm | None = None


@dataclass(slots=True)
class Conditions:
    cooling: Collection[str] = ()
    left_out: Collection[str] = ()
    # The share of input that recent turns of this kind read from a cache.
    cached_share: float = 0
    seconds_to_answer: Mapping[str, float] = field(default_factory=dict)


@dataclass(slots=True)
class Ranking:
    candidates: list[Offer]
    # The tier below which an answer counts as degraded, and the models that are not, being meant for it.
    tier: int
    meant: Collection[str] = ()
    skipped: Sequence[str] = ()
    # These two describe the first candidate.
    why: str = ""
    sticky: bool = False

    def is_degraded(self, offer: Offer) -> bool:
        return offer.tier < self.tier and offer.name not in self.meant


def rank(offers: Sequence[Offer], need: Need, conditions: Conditions) -> Ranking:
    """Raises `ApiError` if no model may serve. Budgets are checked later, as each candidate is tried."""
    if need.named and (named := _named(offers, need)):
        return Ranking([named], tier=0)
    able = _able(offers, need)
    if need.keepers:
        able = [offer for offer in able if offer.connector in need.keepers] or able
    order = _order(need, conditions)
    tier = min(need.tier, max([offer.tier for offer in able]))
    if need.strategy == "auto:best":
        tier = max([offer.tier for offer in able])
    ranked = sorted([offer for offer in able if offer.tier >= tier], key=order)
    if need.allow_below_tier:
        ranked += sorted([offer for offer in able if offer.tier < tier], key=lambda o: (-o.tier, order(o)))

    ranking = Ranking(ranked, max(tier, need.tier))
    cooling, left_out = conditions.cooling, conditions.left_out
    if cooling or left_out:
        # They stay at the end of the list: a model that may have recovered is better than an error.
        ranking.candidates = sorted(ranked, key=lambda offer: (offer.name in cooling, offer.name in left_out))
    if need.calling_tools or need.trial or need.preferred or need.last_model or need.warm:
        _favour(ranking, {offer.name: offer for offer in able if offer.name not in cooling}, need, left_out)
    if left_out and not need.calling_tools:
        first = ranking.candidates[0]
        outranked = [offer.name for offer in ranked[: ranked.index(first)]] if first in ranked else []
        wanted = dict.fromkeys(filter(None, [need.trial, need.preferred, *outranked]))
        ranking.skipped = [name for name in wanted if name in left_out and name != first.name]
    return ranking


def _named(offers: Sequence[Offer], need: Need) -> Offer | None:
    offer = next((offer for offer in offers if offer.name == need.named), None)
    if need.local_only and not (offer and offer.is_local):
        return None
    if offer is None:
        raise ApiError(ErrorKind.NOT_FOUND, f"The model {need.named} is turned off, or its connector is.")
    if need.remote_client and not offer.serves_remote_clients:
        raise ApiError(
            ErrorKind.PERMISSION, f"The model {offer.name} serves only clients on the gateway's machine."
        )
    return offer


def _able(offers: Sequence[Offer], need: Need) -> Sequence[Offer]:
    """Narrows the catalog one condition at a time, so that the error names the one that left nothing."""
    if not offers:
        raise ApiError(ErrorKind.UNAVAILABLE, "No model is set up yet. Add one on the portal's Models page.")
    if need.local_only and not (offers := [offer for offer in offers if offer.is_local]):
        raise ApiError(ErrorKind.UNAVAILABLE, "This request is local-only, and no local model is enabled.")
    if need.remote_client and not (offers := [offer for offer in offers if offer.serves_remote_clients]):
        raise ApiError(
            ErrorKind.PERMISSION, "The models for this serve only clients on the gateway's machine."
        )
    kind = "local model" if need.local_only else "model"
    if need.capabilities and not (offers := [o for o in offers if need.capabilities <= o.capabilities]):
        wanted = ", ".join(sorted(need.capabilities))
        raise ApiError(
            ErrorKind.INVALID, f"No enabled {kind} has all the capabilities that this needs: {wanted}."
        )
    if fitting := [
        offer for offer in offers if not offer.context_window or need.input_tokens < offer.context_window
    ]:
        return fitting
    largest = max(offer.context_window or 0 for offer in offers)
    raise ApiError(ErrorKind.CONTEXT_OVERFLOW, f"{need.input_tokens} tokens > {largest} maximum")


def _order(need: Need, conditions: Conditions) -> Callable[[Offer], tuple[float, float, int]]:
    tokens = max(need.input_tokens, TYPICAL_INPUT)
    # A model not yet timed counts as instant, so that it gets timed.
    seconds = conditions.seconds_to_answer if need.strategy == "auto:fastest" else {}

    def order(offer: Offer) -> tuple[float, float, int]:
        return (
            seconds.get(offer.name, 0),
            offer.prices.typical_turn(conditions.cached_share, tokens),
            offer.tier,
        )

    return order


def _favour(ranking: Ranking, available: dict[str, Offer], need: Need, left_out: Collection[str]) -> None:
    """Puts first the model that the task, the route or the conversation has a claim on."""

    def lead(offer: Offer, why: str) -> None:
        ranking.candidates = [offer, *(other for other in ranking.candidates if other is not offer)]
        ranking.why, ranking.sticky = why, offer.name == need.last_model

    if need.calling_tools in available:
        ranking.meant = [need.calling_tools]
        return lead(available[need.calling_tools], "")
    available = {name: offer for name, offer in available.items() if name not in left_out}

    if meant := [name for name in (need.trial, need.preferred) if name in available]:
        ranking.meant = meant
        for name in reversed(meant):
            lead(
                available[name], f"{'on trial' if name == need.trial else 'preferred'} for this route: {name}"
            )
        return None

    first = ranking.candidates[0]
    warm = available.get(need.warm.model) if need.warm else None
    if need.warm and warm and warm.tier >= min(ranking.tier, first.tier):
        stays, why = weigh_cache(warm, need.warm.tokens, first, need.input_tokens)
        lead(warm if stays else first, why)
        ranking.sticky = stays
    elif need.last_model in available and available[need.last_model].tier == ranking.tier:
        lead(available[need.last_model], "")
    return None


def weigh_cache(warm: Offer, cached: int, first: Offer, input_tokens: int) -> tuple[bool, str]:
    """Whether staying on the warm model is cheaper than moving to the ranking's first choice, and why."""
    size = f"{cached / 1000:.0f}k cached" if cached >= 1000 else f"{cached} cached"
    if warm is first:
        return True, f"cache: stayed on {warm.name} ({size})"
    context = max(input_tokens, cached)
    extra = first.prices.cost(written=context) - warm.prices.cost(context - cached, read=cached)
    if extra > 0:
        return (
            True,
            f"cache: stayed on {warm.name} ({size}); moving to {first.name} would cost ${extra:.3f} more",
        )
    return (
        False,
        f"cache: moved to {first.name}; staying on {warm.name} ({size}) would cost ${abs(extra):.3f} more",
    )
