"""The changes that tuning can make, each with the labels that speak for it."""

from collections.abc import Sequence
from dataclasses import dataclass

from evaluation.calibration import with_thresholds
from evaluation.labels import Label
from evaluation.utterances import with_utterances
from routing.configuration.document import Configuration


@dataclass(frozen=True, slots=True)
class ThresholdStep:
    route: str | None
    """None for the default threshold."""
    old: float
    """The value in force, which for a route may be the default."""
    new: float
    target: float
    """The value it is heading for, over as many runs as that takes."""
    helped: Sequence[Label]
    """The labels that are met at `target` and are not now."""

    @property
    def evidence(self) -> float:
        return sum(label.weight for label in self.helped)

    @property
    def why(self) -> str:
        own = sum(not label.at_least for label in self.helped)
        signals = ", ".join(sorted({signal for label in self.helped for signal in label.signals}))
        sources = [f"{own} from the evaluation set"] if own else []
        if others := len(self.helped) - own:
            sources.append(f"{others} from feedback" + (f": {signals}" if signals else ""))
        prompts = "1 labelled prompt" if len(self.helped) == 1 else f"{len(self.helped)} labelled prompts"
        return f"A threshold of {self.target:g} gives {prompts} the tier now missed ({', '.join(sources)})."

    def applied_to(self, config: Configuration) -> Configuration:
        if self.route is None:
            return with_thresholds(config, self.new, {})
        return with_thresholds(config, None, {self.route: self.new})


@dataclass(frozen=True, slots=True)
class UtteranceStep:
    route: str
    utterance: str
    helped: Sequence[Label]
    """The labels that now get their route or tier, this prompt's own first."""

    @property
    def evidence(self) -> float:
        return sum(label.weight for label in self.helped)

    @property
    def why(self) -> str:
        others = f" It helps {len(self.helped) - 1} more." if len(self.helped) > 1 else ""
        return f"This prompt is labelled {self.route} and missed it. No labelled prompt routes worse.{others}"

    def applied_to(self, config: Configuration) -> Configuration:
        return with_utterances(config, {self.route: [self.utterance]})


Step = ThresholdStep | UtteranceStep
