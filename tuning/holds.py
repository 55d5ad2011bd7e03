"""What becomes of a step whose like was undone or dismissed before. Pure."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum

from routing.configuration.learning import TuningSettings
from tuning.setting import Setting


class Fate(IntEnum):
    """From the freest to the strictest."""

    APPLY = 0
    SUGGEST = 1
    HOLD = 2


@dataclass(frozen=True, slots=True)
class Refusal:
    setting: Setting
    raises: bool
    """It moved a threshold up."""
    evidence: float
    at: datetime


class Holds:
    def __init__(self, refusals: Iterable[Refusal], settings: TuningSettings, now: datetime) -> None:
        self._settings, self._since = settings, now - timedelta(days=settings.hold_days)
        self._refusals: dict[Setting, list[Refusal]] = defaultdict(list)
        for refusal in refusals:
            self._refusals[refusal.setting].append(refusal)

    def fate(self, setting: Setting, raises: bool, evidence: float) -> Fate:
        """A step the other way is not the one that was turned down, but it too waits for a person."""
        if not (refusals := self._refusals.get(setting)):
            return Fate.APPLY
        bars = [one.evidence for one in refusals if one.at > self._since and one.raises == raises]
        is_held = bars and evidence < max(bars) * self._settings.stronger_evidence - 1e-9
        return Fate.HOLD if is_held else Fate.SUGGEST

    def is_held(self, setting: Setting) -> bool:
        return any(one.at > self._since for one in self._refusals.get(setting, ()))
