"""Which cheaper model to try, on what share of turns, and what the turns show. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

from evaluation.sequential import Arm, Verdict, verdict
from routing.configuration.learning import TuningSettings

if TYPE_CHECKING:  # The catalog needs a database, and these rules are also simulated without one.
    from routing.catalog import Offer

MOST_TURNS = 2000


class Ruling(Enum):
    WAIT = auto()
    WIDEN = auto()
    PROMOTE = auto()
    DROP = auto()


@dataclass(frozen=True, slots=True)
class Period:
    """Comparable turns of both models, from a stretch in which the trial had one share."""

    share: float
    candidate: Arm
    control: Arm


@dataclass(frozen=True, slots=True)
class Figures:
    tried: Arm
    """Every trial turn."""
    usual: Arm
    """The incumbent's recent turns, from before the trial too."""
    periods: Sequence[Period]


def next_cheaper(
    incumbent: Offer, able: Iterable[Offer], cached_shares: Mapping[str, float], held: Collection[Offer] = ()
) -> Offer | None:
    """One step down. Where a model has just been turned down, weaker ones are not tried in its place."""

    def cost(offer: Offer) -> float:
        return offer.prices.typical_turn(cached_shares.get(offer.name, 0))

    weakest = max((offer.tier for offer in held), default=0)
    cheaper = [o for o in able if cost(o) < cost(incumbent) and o not in held and o.tier >= weakest]
    return max(cheaper, key=lambda offer: (cost(offer), offer.tier), default=None)


def proving_share(settings: TuningSettings) -> float:
    """Never more than half, since the proof needs the incumbent's turns as well."""
    return min(0.5, max(0.25, 2 * settings.model_trial_rate))


def most_turns(settings: TuningSettings) -> int:
    return max(MOST_TURNS, 2 * settings.model_trial_turns)


def share_for(turns: float, proving: bool, settings: TuningSettings) -> float:
    if proving:
        return proving_share(settings) if turns < most_turns(settings) else 0.0
    return settings.model_trial_rate if turns < settings.model_trial_turns else 0.0


def matched(periods: Iterable[Period], settings: TuningSettings) -> tuple[Arm, Arm]:
    """Both arms with the same mix of periods, so that a bad week cannot fall mostly on one of them."""
    wanted = proving_share(settings)
    candidate, control = Arm(), Arm()
    for period in periods:
        short, over = wanted * (1 - period.share), period.share * (1 - wanted)
        candidate = _plus(candidate, period.candidate, short / max(short, over))
        control = _plus(control, period.control, over / max(short, over))
    return candidate, control


def _plus(arm: Arm, more: Arm, weight: float) -> Arm:
    return Arm(arm.failed + weight * more.failed, arm.total + weight * more.total)


def ruling(figures: Figures, proving: bool, settings: TuningSettings) -> Ruling:
    tried, usual, margin = figures.tried, figures.usual, settings.model_trial_margin
    if not proving or settings.trial_evidence == "Margin":
        if tried.total < settings.model_trial_turns or tried.rate is None or usual.rate is None:
            return Ruling.WAIT
        if tried.rate > usual.rate + margin + 1e-9:
            return Ruling.DROP
        if settings.trial_evidence == "Margin":
            return Ruling.PROMOTE
    found = verdict(*matched(figures.periods, settings), margin)
    if found is Verdict.WITHIN_MARGIN:
        return Ruling.PROMOTE
    if found is Verdict.WORSE or tried.total >= most_turns(settings):
        return Ruling.DROP
    return Ruling.WAIT if proving else Ruling.WIDEN
