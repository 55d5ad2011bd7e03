"""The bounded, guarded steps that automatic tuning takes. It stores nothing and reads no clock."""

import copy
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from typing import Self

import numpy as np

from evaluation.calibration import GRID, threshold_of
from evaluation.cases import Case, local_only_routes
from evaluation.evaluator import Settings, as_classifier, measure
from evaluation.labels import Label, Unremarked, usable
from evaluation.needs import Needs, Tiers
from evaluation.statistics import Rate
from evaluation.steps import Step, ThresholdStep, UtteranceStep
from evaluation.utterances import may_be_copied, utterances_of
from routing.classification.classifier import Classifier
from routing.classification.decision import Flags, Floats, Rules, decide_all, sweep

# Feedback moves a threshold only if it weighs this much (three retried prompts, by default) and if, with
# 95% confidence, it came on more than this share of the turns that the move would make dearer,
# over and above the feedback that the other turns draw.
LEAST_FEEDBACK = 1.5
LEAST_FEEDBACK_SHARE = 1 / 3
_LEAST_QUIET_TURNS = 20
# Trying an utterance refits the scorer, so a run gives up on a route after this many tries for each place.
_TRIES_AN_UTTERANCE = 3
# All of a run's tries together go through this many utterances and labels. A large installation gets fewer tries.
_MOST_TEXTS_TRIED = 150_000


class ThresholdTuner:
    """Proposes steps for one configuration, by its `Tuning` settings. `after` gives the tuner for the next.

    `unremarked` is recent traffic without feedback. Pass it whenever some labels come from feedback.
    """

    def __init__(
        self, config: Settings | Classifier, labels: Iterable[Label], unremarked: Iterable[Unremarked] = ()
    ) -> None:
        self._classifier = as_classifier(config)
        self.config, self._rules = self._classifier.config, self._classifier.rules
        remote = self.config.embeddings.is_remote
        given = usable(labels, self.config)
        private = {label.case.prompt for label in given if label.case.local_only}
        self.labels = [label for label in given if not (remote and label.case.local_only)]
        own = {label.case.prompt for label in self.labels if not label.at_least}
        quiet = [
            each
            for each in unremarked
            if each.prompt not in own and not (remote and (each.local_only or each.prompt in private))
        ]
        # An unremarked prompt is a row that any tier satisfies.
        cases = [label.case for label in self.labels] + [Case(q.prompt, 1, None, q.local_only) for q in quiet]
        self._prompts, self._needs = [case.prompt for case in cases], Needs.of(cases, self._rules)
        self._exact = np.array([not label.at_least for label in self.labels] + [False] * len(quiet), np.bool_)
        self._weights = np.array([label.weight for label in self.labels] + [0.0] * len(quiet))
        self._quiet_turns = np.array([0.0] * len(self.labels) + [each.turns for each in quiet])
        self._measured = measure(self._classifier, self._prompts)
        self._now = decide_all(self._rules, self._measured)
        self._start = self._rules

    @property
    def has_enough_labels(self) -> bool:
        return len(self.labels) >= self.config.tuning.minimum_prompts

    def plan(self, accept: Callable[[Step], bool] = lambda step: True, seed: int = 0) -> list[Step]:
        """One run's steps, each safe on top of those before it.

        A step that `accept` turns down (a held one, a mere suggestion) is left out and not built on. If that
        is the default threshold's, the routes that follow the default are left alone. Vary `seed` between
        runs, so that the same hopeless utterances do not use up every run's tries.
        """
        if not self.has_enough_labels:
            return []
        tuner, steps = self, list[Step]()

        def take(step: Step, following: Self | None = None) -> bool:
            nonlocal tuner
            if not accept(step):
                return False
            tuner = following or tuner.after(step)
            steps.append(step)
            return True

        default = self.threshold_step()
        default_is_free = default is None or take(default)
        for route in self.config.routes:
            if default and route.similarity_threshold is None:
                at_target = self._rules.with_threshold(default.target)
                if not default_is_free or not self._under(at_target)._target(route.name):
                    continue
            if step := tuner.threshold_step(route.name):
                take(step)
        tuner = tuner._for_utterances()
        room = self.config.tuning.max_utterances_per_route
        tries = max(1, _MOST_TEXTS_TRIED // max(1, len(self._classifier.utterances) + len(tuner._prompts)))
        routes = [route.name for route in self.config.routes]
        if tries < len(routes) * room * _TRIES_AN_UTTERANCE:
            # Not every route may get its turn, so it is not always the same ones that go first.
            random.Random(seed).shuffle(routes)
        for name in routes:
            left = room
            for row in tuner._missing(name, seed)[: room * _TRIES_AN_UTTERANCE] if tries else ():
                if left and tries:
                    tries -= 1
                    if found := tuner._utterance_step(name, row):
                        left -= take(*found)
        return steps

    def threshold_step(self, route: str | None = None) -> ThresholdStep | None:
        """The next step for the default threshold, or for a route's own, if there is a safe one that helps."""
        if not (found := self._target(route)):
            return None
        target, helped = found
        old = threshold_of(self._rules, route)
        lowest, highest = self._reach(route)
        new = min(max(target, lowest), highest)
        return ThresholdStep(route, old, new, target, helped) if (new - old) * (target - old) > 0 else None

    def after(self, step: Step) -> Self:
        config = step.applied_to(self.config)
        if isinstance(step, ThresholdStep):
            other = self._under(self._rules.with_threshold(step.new, step.route))
        else:
            classifier = self._classifier.reconfigured(config)
            other = copy.copy(self)
            other._classifier = classifier
            other._measured = measure(classifier, self._prompts, self._measured)
            other = other._under(classifier.rules)
        other.config = config
        return other

    def is_safe(self, step: Step) -> bool:
        """Whether the step breaks no safety rule now. A suggestion may have waited while things changed."""
        if isinstance(step, UtteranceStep):
            return self._keeps_all(self.after(step))
        rules = self._rules.with_threshold(step.new, step.route)
        then = decide_all(rules, self._measured)
        return not self._loosens_privacy(rules) and not self._harmed(then.tier, then.local_only).any()

    def _under(self, rules: Rules) -> Self:
        other = copy.copy(self)
        other._rules, other._now = rules, decide_all(rules, self._measured)
        return other

    def _reach(self, route: str | None) -> tuple[float, float]:
        """Measured from the start of the run, so a step of the default counts for a route that follows it."""
        start, most = threshold_of(self._start, route), self.config.tuning.max_step
        return max(0.0, round(start - most, 10)), min(1.0, round(start + most, 10))

    def _met(self, tier: Tiers, local_only: Flags) -> Flags:
        enough = (tier >= self._needs.tier) & ~self._needs.leaked(local_only)
        return enough & (~self._exact | (tier == self._needs.tier))

    def _harmed(self, tier: Tiers, local_only: Flags) -> Flags:
        needs, now = self._needs, self._now
        further_below = (tier < needs.tier) & (tier < now.tier)
        further_off = self._exact & (np.abs(tier - needs.tier) > np.abs(now.tier - needs.tier))
        # Only the team can say that a prompt which is kept local need not be.
        let_out = now.local_only & ~local_only & (needs.local_only | ~self._exact)
        return further_below | further_off | let_out

    def _loosens_privacy(self, rules: Rules) -> bool:
        """No set of labels can show that a local-only route may match less: it has to catch unseen prompts."""
        raised = rules.thresholds > self._rules.thresholds
        return any(route.local_only and up for route, up in zip(rules.routes, raised, strict=True))

    def _target(self, route: str | None) -> tuple[float, list[Label]] | None:
        """The best value that can be reached without passing an unsafe one, and the labels it helps."""
        current = threshold_of(self._rules, route)
        values = sorted({*GRID, current, *self._reach(route)})
        tiers, local_only = sweep(self._rules, self._measured, values, route)
        looser = [self._loosens_privacy(self._rules.with_threshold(value, route)) for value in values]
        unsafe = np.array(looser) | self._harmed(tiers, local_only).any(axis=1)
        gained = self._met(tiers, local_only) & ~self._met(self._now.tier, self._now.local_only)

        best: tuple[float, float, int, Flags] | None = None
        for row, lowers_any in self._reachable(values.index(current), unsafe, tiers):
            helped = gained[row] & self._exact
            worth = float(self._weights[helped].sum())
            # Feedback only ever pushes upward, so it speaks for no move that also sends a prompt down.
            pushed = gained[row] & ~self._exact & (self._weights > 0) & (tiers[row] > self._now.tier)
            if not lowers_any and (more := self._worth_of_feedback(pushed, tiers[row])):
                helped, worth = helped | pushed, worth + more
            candidate = (round(worth, 9), -abs(values[row] - current), row, helped)
            if worth > 0 and (best is None or candidate[:2] > best[:2]):
                best = candidate
        return (values[best[2]], [self.labels[row] for row in np.flatnonzero(best[3])]) if best else None

    def _reachable(self, start: int, unsafe: Flags, tiers: Tiers) -> Iterator[tuple[int, bool]]:
        """Rows on either side of `start`, each with whether any prompt's tier drops on the way there."""
        for rows in (range(start - 1, -1, -1), range(start + 1, len(unsafe))):
            lowers_any = False
            for row in rows:
                if unsafe[row]:
                    break
                lowers_any = lowers_any or bool((tiers[row] < self._now.tier).any())
                yield row, lowers_any

    def _worth_of_feedback(self, pushed: Flags, tiers: Tiers) -> float:
        weights: Floats = self._weights[pushed]
        if weights.sum() < LEAST_FEEDBACK - 1e-9:
            return 0.0
        needless = float(self._quiet_turns[tiers > self._now.tier].sum())
        usual = self._usual_feedback(tiers <= self._now.tier)
        bar = usual + (1 - usual) * LEAST_FEEDBACK_SHARE
        if (Rate.of(len(weights), len(weights) + round(needless)).low or 0) <= bar:
            return 0.0
        # Priced so that going further pays only while that share of the extra turns drew feedback.
        price = weights.mean() * bar / (1 - bar)
        return max(0.0, float(weights.sum() - price * needless))

    def _usual_feedback(self, rows: Flags) -> float:
        """The share of these rows' turns that drew feedback. Some clients retry whatever the answer."""
        quiet = float(self._quiet_turns[rows].sum())
        heard = int((rows & ~self._exact & (self._weights > 0)).sum())
        return heard / (heard + quiet) if quiet >= _LEAST_QUIET_TURNS else 0.0

    def _for_utterances(self) -> Self:
        """Every try scores all rows again, and an unremarked one matters only if it is kept local."""
        rows = np.flatnonzero((self._weights > 0) | self._now.local_only)
        other = copy.copy(self)
        other._prompts = [self._prompts[row] for row in rows]
        other._needs = Needs(*(getattr(self._needs, field.name)[rows] for field in fields(Needs)))
        other._exact, other._weights = self._exact[rows], self._weights[rows]
        other._quiet_turns, other._measured = self._quiet_turns[rows], self._measured.take(rows)
        return other._under(self._rules)

    def _missing(self, route: str, seed: int) -> list[int]:
        """The rows of the team's labels that name this route, miss it, and may be copied into it."""
        column, private = self._rules.column(route), local_only_routes(self.config)
        misses = self._exact & (self._needs.route == column) & (self._now.route != column)
        known, allowed = utterances_of(self.config), self.config.tuning.local_only_utterances
        rows = [
            int(row)
            for row in np.flatnonzero(misses)
            if (case := self.labels[row].case).prompt.strip() not in known
            and may_be_copied(case.prompt)
            and (allowed or not (case.is_private(private) or self._now.local_only[row]))
        ]
        random.Random(seed).shuffle(rows)
        return rows

    def _utterance_step(self, route: str, row: int) -> tuple[UtteranceStep, Self] | None:
        column, utterance = self._rules.column(route), self._prompts[row].strip()
        if self._now.route[row] == column:
            return None
        other = self.after(UtteranceStep(route, utterance, ()))
        now, then = self._now, other._now
        if then.route[row] != column or not self._keeps_all(other):
            return None
        helped = self._met(then.tier, then.local_only) & ~self._met(now.tier, now.local_only)
        helped |= (then.route == self._needs.route) & (now.route != self._needs.route)
        others = [int(each) for each in np.flatnonzero(helped & (self._weights > 0)) if each != row]
        return UtteranceStep(route, utterance, [self.labels[each] for each in (row, *others)]), other

    def _keeps_all(self, other: Self) -> bool:
        now, then = self._now, other._now
        lost_route = (now.route == self._needs.route) & (then.route != self._needs.route)
        return not (self._harmed(then.tier, then.local_only) | lost_route).any()
