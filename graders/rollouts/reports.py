"""What pages and the API say of a rollout."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Any, Literal

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Sum

from accounts.models import Member
from evaluation.statistics import Rate
from graders.models import RULED, Agent, Arm, Assignment, Outcome, PublishedGrader, Review, Rollout, State
from graders.rollouts import actions, assignments, gates, watching
from graders.rollouts.gates import Counts, Evidence, Gates, Terms
from graders.statistics import Confusion, Share, corrected_rate

RISK_WITHIN = (100, 300, 1000)
MARGINS, SHARES = (0.025, 0.05, 0.1), (0.1, 0.5)


@dataclass(frozen=True)
class Risk:
    """The chance that a flawless candidate trips the critical gate: by the measured TNR, and by its lower bound."""

    conversations: int
    chance: float
    at_most: float


@dataclass(frozen=True)
class Juror:
    key: str
    version: int
    critical: bool


@dataclass(frozen=True)
class Judging:
    graders: list[Juror]
    tpr: Rate
    tnr: Rate
    false_alarm_risk: list[Risk]


@dataclass(frozen=True)
class Need:
    """An estimate of the conversations that an equal candidate needs, both arms together. Null above a million."""

    margin: float
    share: float
    conversations: int | None


@dataclass(frozen=True)
class Prospect:
    """How a rollout that started now would be judged. `unwatched` are critical categories without a grader."""

    judging: Judging
    unwatched: list[str]
    obstacle: str | None
    needs: list[Need]


@dataclass(frozen=True)
class ArmReport:
    """`extra` conversations share a name with a counted one. `cost` is of those that have one."""

    counts: Counts
    fail_rate: Rate
    corrected_fail_rate: Rate | None
    extra: int
    left_out: int
    cost: float | None
    cost_per_conversation: float | None


@dataclass(frozen=True)
class Event:
    at: datetime
    actor: str
    text: str


@dataclass(frozen=True)
class RolloutReport:
    """`paused` says why new conversations go to control for now."""

    id: int
    state: Literal["running", "passed", "failed", "stopped"]
    control: Any
    candidate: Any
    share: float
    margin: float
    promoted: bool
    failed_gate: str | None
    paused: str | None
    gates: Gates
    arms: dict[str, ArmReport]
    judging: Judging
    events: list[Event]

    @property
    def cost_ratio(self) -> float | None:
        control, candidate = (self.arms[arm].cost_per_conversation for arm in Arm.values)
        return candidate / control if control and candidate is not None else None


@dataclass(frozen=True)
class Moment:
    at: datetime
    conversations: int
    gates: Gates


def _judging(
    graders: Iterable[PublishedGrader], accuracy: Confusion, critical: Mapping[str, Confusion]
) -> Judging:
    tnrs = [counts.tnr for counts in critical.values()]
    measured, least = math.prod(one.value or 0 for one in tnrs), math.prod(one.low or 0 for one in tnrs)
    risks = [
        Risk(n, gates.false_alarm_risk(measured, n), gates.false_alarm_risk(least, n)) for n in RISK_WITHIN
    ]
    jurors = [Juror(grader.key, grader.version, grader.key in critical) for grader in graders]
    return Judging(jurors, accuracy.tpr, accuracy.tnr, risks if critical else [])


def prospect(agent: Agent) -> Prospect:
    jury = actions.jury(agent)
    graded = dict(agent.grades.filter(overall__in=RULED).values_list("overall").annotate(n=Count("*")))
    # Until production says otherwise, the rate is that of the reviewed conversations.
    counts = jury.accuracy
    failed = Share(graded.get(State.FAIL, 0), sum(graded.values()))
    if failed.n < gates.LEAST_AN_ARM:
        failed = Share(counts.caught + counts.false_alarms, counts.fails + counts.passes)
    needs = [
        Need(margin, share, gates.conversations_needed(Terms(share, counts, margin), failed.hits / failed.n))
        for margin, share in (product(MARGINS, SHARES) if counts.beats_chance else ())
    ]
    return Prospect(
        _judging(jury.graders, counts, jury.critical), jury.unwatched, jury.obstacle or None, needs
    )


def gates_of(rollout: Rollout) -> Gates:
    return gates.check(rollout.terms, rollout.evidence)


def report(rollout: Rollout) -> RolloutReport:
    terms, evidence = rollout.terms, rollout.evidence
    critical = {key: Confusion(**counts) for key, counts in rollout.critical.items()}
    return RolloutReport(
        id=rollout.pk,
        state=rollout.state,  # type: ignore[arg-type]
        control=rollout.control,
        candidate=rollout.candidate,
        share=rollout.share,
        margin=rollout.margin,
        promoted=rollout.promoted,
        failed_gate=rollout.failed_gate or None,
        paused=watching.why_paused(rollout) or None,
        gates=gates_of(rollout),
        arms={arm: _arm(rollout, arm, getattr(evidence, arm), terms.accuracy) for arm in Arm.values},
        judging=_judging(actions.graders_of(rollout), terms.accuracy, critical),
        events=[
            Event(datetime.fromisoformat(one["at"]), one["actor"], one["text"]) for one in rollout.events
        ],
    )


def _arm(rollout: Rollout, arm: str, counts: Counts, accuracy: Confusion) -> ArmReport:
    extra, left_out = Q(role=Assignment.Role.EXTRA), Q(role=Assignment.Role.LEFT_OUT)
    found = rollout.assignments.filter(arm=arm).aggregate(
        extra=Count("pk", filter=extra),
        left_out=Count("pk", filter=left_out),
        spent=Sum("cost", filter=~left_out),
        priced=Count("cost", filter=~left_out),
    )
    failed, spent = Share(counts.failed, counts.ruled), found["spent"]
    return ArmReport(
        counts,
        failed.rate(),
        corrected_rate(failed, accuracy),
        found["extra"],
        found["left_out"],
        spent,
        spent / found["priced"] if found["priced"] else None,
    )


def history(rollout: Rollout) -> list[Moment]:
    terms, moments = rollout.terms, []
    looks = list(rollout.looks.order_by("pk").values_list("at", "counts"))
    if looks and looks[-1][1] != rollout.counts:
        looks.append((rollout.looked_at, rollout.counts))
    for at, counts in looks:
        evidence = Evidence.read(counts)
        moments.append(Moment(at, evidence.settled, gates.check(terms, evidence)))
    return moments


def conversations(
    rollout: Rollout, member: Member, arm: str = "", state: str = "", gate: str = ""
) -> QuerySet[Assignment]:
    """Newest first. `gate` keeps those that count against that gate. Reviewers see those they have reviewed."""
    rows = rollout.assignments.all()
    counted = rows.filter(role=Assignment.Role.COUNTED)
    if gate == "critical":
        rows = assignments.critical_fails(rollout)
    elif gate == "quality":
        rows = counted.filter(arm=Arm.CANDIDATE, state__in=[State.FAIL, State.NO_VERDICT])
    elif gate == "integrity":
        rows = counted.filter(state__in=["", State.NO_VERDICT])
    elif gate:
        good = {f"outcome {one['key']}": one["good"] for one in rollout.outcomes}
        reported = Outcome.objects.filter(conversation=OuterRef("conversation"), key=gate.partition(" ")[2])
        bad = reported.exclude(value=good[gate]) if gate in good else reported.none()
        rows = counted.filter(Exists(bad), arm=Arm.CANDIDATE)
    if arm:
        rows = rows.filter(arm=arm)
    if state:
        rows = rows.filter(state=state, role=Assignment.Role.COUNTED)
    if not member.can_manage:
        own = Review.objects.filter(conversation=OuterRef("conversation"), reviewer=member.email)
        rows = rows.filter(Exists(own.filter(turns=OuterRef("conversation__turns"))))
    return rows.prefetch_related("conversation").order_by("-id")
