"""Turns the tuner's steps into changes to apply or to suggest. It stores nothing."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from evaluation.privacy import opening_of
from evaluation.steps import Step, ThresholdStep
from evaluation.tuner import ThresholdTuner
from routing.configuration.document import Configuration
from tuning.holds import Fate, Holds
from tuning.models import Change
from tuning.setting import DEFAULT_THRESHOLD, Kind, route_named

EXAMPLES_SHOWN = 3


@dataclass
class Proposals:
    """Changes that are not saved yet. Those to apply are safe in this order."""

    labels: int = 0
    to_apply: list[Change] = field(default_factory=list)
    to_suggest: list[Change] = field(default_factory=list)
    held: int = 0


def propose(tuner: ThresholdTuner, holds: Holds, is_private: Callable[[str], bool], seed: int) -> Proposals:
    config, found, utterances = tuner.config, Proposals(len(tuner.labels)), Counter[str]()

    def accept(step: Step) -> bool:
        change = _change_for(step, config)
        fate = _fate(change, config, holds)
        if fate is Fate.HOLD:
            found.held += 1
            return False
        if change.kind == Kind.UTTERANCE:
            if not config.tuning.local_only_utterances and is_private(change.new):
                return False
            # The tuner counts only the steps that it may build on.
            if utterances[change.route] >= config.tuning.max_utterances_per_route:
                return False
            utterances[change.route] += 1
        public = (one.case.prompt for one in step.helped if not one.case.local_only)
        shown = islice((prompt for prompt in public if not is_private(prompt)), EXAMPLES_SHOWN)
        change.examples = [opening_of(prompt) for prompt in shown]
        (found.to_apply if fate is Fate.APPLY else found.to_suggest).append(change)
        return fate is Fate.APPLY

    tuner.plan(accept, seed)
    return found


def _change_for(step: Step, config: Configuration) -> Change:
    change = Change(
        route=step.route or "", state=Change.State.SUGGESTED, why=step.why, evidence=step.evidence
    )
    if isinstance(step, ThresholdStep):
        route = route_named(config, change.route)
        change.old = route.similarity_threshold if route else config.default_similarity_threshold
        change.kind, change.start, change.new = Kind.THRESHOLD, step.old, step.new
    else:
        change.kind, change.new = Kind.UTTERANCE, step.utterance
    return change


def raises(change: Change) -> bool:
    return change.start is not None and change.new > change.start


def _fate(change: Change, config: Configuration, holds: Holds) -> Fate:
    fate = holds.fate(change.setting, raises(change), change.evidence)
    if change.kind == Kind.THRESHOLD and change.route and change.old is None:
        # Or the effect that was turned down would come back one route at a time.
        fate = max(fate, holds.fate(DEFAULT_THRESHOLD, raises(change), change.evidence))
        if holds.is_held(DEFAULT_THRESHOLD):
            return Fate.HOLD
    return max(fate, Fate.SUGGEST if config.tuning.mode == "Suggest" else Fate.APPLY)
