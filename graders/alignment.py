"""How the current drafts compare with the reviewers, on held-out conversations."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from django.db.models import Count, F

from accounts.models import Member
from evaluation.statistics import Rate
from graders import asking, drafts, labels, rulings
from graders.accuracy import compare
from graders.criteria import OVERALL
from graders.labels import LABELS_TO_PUBLISH, LeftOut, Reviewed
from graders.models import RULED, Agent, Cause, Draft, State
from graders.statistics import Confusion

MOST_MISTAKES = 500
# A grader is called poor below this TPR or TNR, or when it gives no verdict on more than this share.
_LEAST_RATE, _MOST_WITHOUT_VERDICT = 0.7, 0.2

Quality = Literal["unknown", "poor", "uncertain", "good"]


@dataclass(frozen=True)
class Figures:
    tpr: Rate
    tnr: Rate
    precision: Rate

    @classmethod
    def of(cls, counts: Confusion) -> "Figures":
        return cls(counts.tpr, counts.tnr, counts.precision)


@dataclass(frozen=True)
class Mistake:
    """`reason` is the grader's, or for a conversation without a verdict what went wrong."""

    conversation: str
    critique: str
    reason: str


@dataclass(frozen=True)
class Aligned:
    """Of the `labels`, some have `no_verdict` and some have `not_run`. The rates count the others."""

    tpr: Rate
    tnr: Rate
    precision: Rate
    counts: Confusion
    labels: int
    labelled_fails: int
    labels_needed: int
    left_out: LeftOut
    no_verdict: int
    no_verdict_causes: dict[str, int]
    not_run: int
    quality: Quality
    assessment: str
    drafts_tried: int
    since_draft: Figures
    sha256: str | None = None
    # Why it cannot be published, or nothing.
    obstacle: str = ""
    missed_fails: Sequence[Mistake] = ()
    false_alarms: Sequence[Mistake] = ()
    unruled: Sequence[Mistake] = ()


@dataclass(frozen=True)
class Report:
    overall: Aligned
    categories: dict[str, Aligned]


def assess(counts: Confusion, no_verdict: int) -> tuple[Quality, str]:
    """In plain words, how far the figures let a grader be trusted."""
    tried = counts.fails + counts.passes + no_verdict
    if no_verdict > _MOST_WITHOUT_VERDICT * tried:
        return (
            "poor",
            f"This is a poor grader: it gave no verdict on {no_verdict:,} of {tried:,} conversations.",
        )
    if not (counts.fails and counts.passes):
        return "unknown", "Not measured yet: it needs verdicts on at least one held-out fail and one pass."
    tpr, tnr = counts.tpr, counts.tnr
    found = (
        f"it catches {counts.caught:,} of {counts.fails:,} fails "
        f"and passes {counts.cleared:,} of {counts.passes:,} passes"
    )
    if min(tpr.value or 0, tnr.value or 0) < _LEAST_RATE:
        chance = "" if counts.beats_chance else ", which is no better than chance"
        return "poor", f"This is a poor grader: {found}{chance}."
    if min(tpr.low or 0, tnr.low or 0) < _LEAST_RATE:
        return "uncertain", f"It may be good enough, but its intervals leave room for doubt: {found}."
    return "good", f"It agrees well with the reviewers: {found}."


class Alignment:
    """Reads labels and results once, in a fixed number of queries."""

    def __init__(self, agent: Agent) -> None:
        self.agent, criteria = agent, agent.current_criteria()
        self.categories = {one.key: one for one in criteria.categories.all()} if criteria else {}
        self.drafts = {
            key: one for key, one in drafts.current_drafts(agent).items() if key in self.categories
        }
        self._reviewed = labels.reviewed(agent, criteria, held_out=True)
        self._models = asking.usable_models()
        self._tried = dict(agent.drafts.values_list("key").annotate(Count("sha256", distinct=True)))
        turns = {one.conversation_id: one.turns for one in self._reviewed}
        results: dict[str, dict[int, tuple[str, str]]] = defaultdict(dict)
        rows = agent.alignment_results.filter(sha256__in=[draft.sha256 for draft in self.drafts.values()])
        for sha256, pk, seen, state, cause in rows.values_list(
            "sha256", "conversation", "turns", "state", "cause"
        ):
            if turns.get(pk) == seen:
                results[sha256][pk] = state, cause
        self._results = {key: results[draft.sha256] for key, draft in self.drafts.items()}

    def of(self, key: str) -> Aligned:
        """Without the lists of mistakes. Overall joins the categories that have a draft."""
        states, tally = self._states(key), labels.tally(self._reviewed, key)
        labelled = labels.labels(self._reviewed, key)
        counts = compare(self._reviewed, key, states)
        unruled = [pk for pk in labelled if states.get(pk) == State.NO_VERDICT]
        concerned = self._concerned(key)
        causes = Counter(
            next(cause for one in concerned if (cause := self._results[one.key][pk][1])) for pk in unruled
        )
        drafted_at: datetime | None = max((draft.created_at for draft in concerned), default=None)
        quality, assessment = assess(counts, len(unruled))
        aligned = Aligned(
            **vars(Figures.of(counts)),
            counts=counts,
            labels=tally.labelled,
            labelled_fails=tally.fails,
            labels_needed=tally.labels_needed,
            left_out=tally.left_out,
            no_verdict=len(unruled),
            no_verdict_causes=dict(causes),
            not_run=sum(pk not in states for pk in labelled),
            quality=quality,
            assessment=assessment,
            drafts_tried=sum(self._tried[draft.key] for draft in concerned),
            since_draft=Figures.of(compare(self._reviewed, key, states, drafted_at)),
        )
        if key == OVERALL:
            return aligned
        draft = self.drafts.get(key)
        return replace(aligned, sha256=draft.sha256 if draft else None, obstacle=self._obstacle(key, aligned))

    def outdated(self, key: str) -> str:
        draft = self.drafts.get(key)
        return drafts.outdated(draft.spec, self.categories[key], self._models) if draft else ""

    def with_mistakes(
        self, aligned: Mapping[str, Aligned], member: Member, most: int = MOST_MISTAKES
    ) -> dict[str, Aligned]:
        """Adds the lists. A reviewer is shown only conversations that they have reviewed, and a reader none."""
        reviews = self.agent.reviews.filter(
            conversation__held_out=True, turns=F("conversation__reviewed_turns")
        )
        visible: Sequence[Reviewed] = self._reviewed
        if not member.can_manage:
            own = set(reviews.filter(reviewer=member.email).values_list("conversation", flat=True))
            visible = [one for one in visible if member.can_review and one.conversation_id in own]
        wrong = {key: self._wrong(key, visible, most) for key in aligned}
        pks = {pk for lists in wrong.values() for one in lists.values() for pk in one}

        names: dict[int, str] = {}
        critiques: dict[int, list[str]] = defaultdict(list)
        rows = reviews.filter(conversation__in=pks).order_by("pk")
        for pk, name, critique in rows.values_list("conversation", "conversation__external_id", "critique"):
            names[pk] = name
            critiques[pk] += [critique] if critique else []
        results = self.agent.alignment_results.filter(
            sha256__in=[draft.sha256 for draft in self.drafts.values()],
            conversation__in=pks,
            turns=F("conversation__reviewed_turns"),
        )
        said = {(one.sha256, one.conversation_id): one for one in results}

        def mistake(key: str, pk: int) -> Mistake:
            own = [
                (one.key, said[one.sha256, pk]) for one in self._concerned(key) if (one.sha256, pk) in said
            ]
            verdict = rulings.overall([result.state for _, result in own])
            reasons = [
                (f"{name}: " if key == OVERALL else "") + explanation(result.cause, result.reason)
                for name, result in own
                if result.state == verdict
            ]
            return Mistake(names[pk], "\n\n".join(critiques[pk]), "\n\n".join(reasons))

        return {
            key: replace(
                one,
                **{
                    name: [mistake(key, pk) for pk in found if pk in names]
                    for name, found in wrong[key].items()
                },  # type: ignore[arg-type]
            )
            for key, one in aligned.items()
        }

    def _wrong(self, key: str, visible: Sequence[Reviewed], most: int) -> dict[str, list[int]]:
        states = self._states(key)
        pairs = [(pk, fails, states.get(pk)) for pk, fails in labels.labels(visible, key).items()]
        return {
            "missed_fails": [pk for pk, fails, state in pairs if fails and state == State.PASS][:most],
            "false_alarms": [pk for pk, fails, state in pairs if not fails and state == State.FAIL][:most],
            "unruled": [pk for pk, _, state in pairs if state and state not in RULED][:most],
        }

    def _concerned(self, key: str) -> list[Draft]:
        return [draft for draft in self.drafts.values() if key in (OVERALL, draft.key)]

    def _states(self, key: str) -> dict[int, str]:
        """Leaves out what a draft has not run on: counting only the others' fails there would skew Overall."""
        each = [self._results[draft.key] for draft in self._concerned(key)]
        covered = set(each[0]).intersection(*each) if each else set()
        return {pk: rulings.overall([results[pk][0] for results in each]) for pk in covered}

    def _obstacle(self, key: str, aligned: Aligned) -> str:
        if aligned.labels_needed:
            return (
                f"It needs {aligned.labels_needed} more held-out label{'s' * (aligned.labels_needed > 1)}: "
                f"it has {aligned.labels} of {LABELS_TO_PUBLISH}."
            )
        if aligned.labelled_fails in (0, aligned.labels):
            return f"It needs at least one held-out {'pass' if aligned.labelled_fails else 'fail'}."
        if key not in self.drafts:
            return "It has no draft yet."
        if why := self.outdated(key):
            return why
        if aligned.labels - aligned.not_run < LABELS_TO_PUBLISH:
            return f"This draft has not been aligned on {LABELS_TO_PUBLISH} labels. Run alignment."
        if not (aligned.counts.fails and aligned.counts.passes):
            return "This draft has given no verdict on any held-out fail, or on any pass, so its errors are unknown."
        return ""


def explanation(cause: str, reason: str) -> str:
    return f"{Cause(cause).label} {reason}".strip() if cause else reason
