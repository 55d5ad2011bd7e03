"""The evidence that tuning learns from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from evaluation.cases import Case
from routing.configuration.document import Configuration


@dataclass(frozen=True, slots=True)
class Label:
    """`Label(case)` is one of the team's own labels. Feedback gives one that is `at_least`."""

    case: Case
    weight: float = 1.0
    at_least: bool = False
    """The tier is a lower bound: any higher one meets it."""
    signals: tuple[str, ...] = ()
    """The kinds of feedback behind it, such as "retried"."""


@dataclass(frozen=True, slots=True)
class Unremarked:
    """A prompt whose answer drew no feedback. Without these, a stray retry looks like a pattern."""

    prompt: str
    turns: float = 1.0
    """How many turns it stands for: its repeats, divided by the share of turns that was sampled."""
    local_only: bool = False


def highest_tier(config: Configuration) -> int:
    """The most that routing can ask for and a model can give."""
    asked = max([config.fallback_tier, *(route.tier for route in config.routes)])
    return min(asked, max((model.tier for model in config.models if model.enabled), default=asked))


def usable(labels: Iterable[Label], config: Configuration) -> list[Label]:
    """One label a prompt, the team's before feedback's; no samples, and no bound above the highest tier."""
    highest, kept = highest_tier(config), dict[str, Label]()
    for label in labels:
        if label.case.sample or label.weight <= 0:
            continue
        if label.at_least:
            label = replace(label, case=replace(label.case, tier=min(label.case.tier, highest), route=None))
        prompt = label.case.prompt.strip()
        kept[prompt] = _merged(kept[prompt], label) if prompt in kept else label
    return list(kept.values())


def _merged(earlier: Label, later: Label) -> Label:
    label = earlier if later.at_least else later
    if earlier.at_least and later.at_least:
        label = Label(
            max(earlier.case, later.case, key=lambda case: case.tier),
            max(earlier.weight, later.weight),
            at_least=True,
            signals=tuple(dict.fromkeys(earlier.signals + later.signals)),
        )
    local_only = earlier.case.local_only or later.case.local_only
    return replace(label, case=replace(label.case, local_only=local_only))
