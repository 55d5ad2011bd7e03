"""Looks at rollouts, ends those whose gates have decided, and tells the gateway."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Avg, Count, F, Max, Q, QuerySet
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core.notices import Kind, notify
from graders.models import Agent, Arm, Assignment, Rollout, State, Verdict
from graders.rollouts import assignments, gates
from graders.rollouts.gates import Counts, Evidence
from routing import steering
from routing.configuration import versions

ACTOR = Actor.system("gates")
# Arms are drawn only this long after the last look, since a worker that has stopped cannot say so.
_LEASE_SECONDS = 300
# A conversation is lost once it has taken this many times as long as the slower arm's usually do, and a little.
_PATIENCE, _LEAST_PATIENCE_SECONDS = 3, 30
# The charts get a point whenever the evidence has grown by this factor.
_GROWTH = 1.1


def open_rollouts() -> QuerySet[Rollout]:
    """Each agent's newest, unless it has been promoted or stopped."""
    newest = Rollout.objects.values("agent").annotate(newest=Max("pk")).values("newest")
    return Rollout.objects.filter(pk__in=newest, promoted=False).exclude(state=Rollout.State.STOPPED)


def serving() -> QuerySet[Rollout]:
    """The gateway rollouts that have a say in their agent's traffic."""
    return (
        open_rollouts()
        .exclude(base=None)
        .exclude(state=Rollout.State.FAILED, pins_control=False)
        .order_by("pk")
    )


def draws_until(rollout: Rollout) -> float:
    """In whole minutes, so that the gateway is not told anew after every look."""
    if rollout.state != Rollout.State.RUNNING or rollout.pause:
        return 0
    return rollout.looked_at.timestamp() // 60 * 60 + _LEASE_SECONDS


def why_paused(rollout: Rollout) -> str:
    if rollout.state != Rollout.State.RUNNING or timezone.now().timestamp() < draws_until(rollout):
        return ""
    return rollout.pause or "The worker has not looked at the gates for some minutes."


@transaction.atomic
def publish() -> None:
    # Each writer reads the rollouts after the one before it has committed.
    versions.lock()
    splits = [
        steering.Split(
            rollout=one.pk,
            agent=one.agent_id,
            control=one.control,
            candidate=one.candidate,
            base=one.base or 0,
            share=one.share,
            salt=one.salt,
            draws_until=draws_until(one),
            withdrawn=one.state == Rollout.State.FAILED,
            pins_control=one.pins_control,
        )
        for one in serving()
    ]
    steering.publish_splits(splits)


def gather(rollout: Rollout, now: datetime) -> Evidence:
    counted = rollout.assignments.filter(role=Assignment.Role.COUNTED)
    usual = [
        seconds or 0 for _, seconds in counted.values_list("arm").annotate(seconds=Avg("seconds_to_arrive"))
    ]
    patience = timedelta(seconds=_LEAST_PATIENCE_SECONDS + _PATIENCE * max(usual, default=0))
    overdue = Q(state="", assigned_at__lt=now - patience if any(usual) else rollout.started_at)
    rows = counted.values_list("arm", "state").annotate(
        n=Count("pk"), gone=Count("pk", filter=overdue | Q(state=State.PENDING, conversation=None))
    )
    fields = {State.PASS: "passed", State.FAIL: "failed", State.PENDING: "waiting", "": "under_way"}
    tallies: dict[str, Counter[str]] = {arm: Counter() for arm in Arm.values}
    for arm, state, n, gone in rows:
        tallies[arm][fields.get(state, "no_verdict")] += n - gone
        tallies[arm]["no_verdict" if state else "lost"] += gone
    tallies[Arm.CANDIDATE]["critical"] = assignments.critical_fails(rollout).count()

    outcomes: dict[str, dict[str, tuple[int, int]]] = {arm: {} for arm in Arm.values}
    for outcome in rollout.outcomes:
        reported = counted.filter(conversation__outcomes__key=outcome["key"])
        by_value = reported.annotate(value=F("conversation__outcomes__value")).values_list("arm", "value")
        for arm, value, n in by_value.annotate(n=Count("pk")):
            bad, total = outcomes[arm].get(outcome["key"], (0, 0))
            outcomes[arm][outcome["key"]] = bad + n * (value != outcome["good"]), total + n
    return Evidence(**{arm: Counts(**tallies[arm], outcomes=outcomes[arm]) for arm in Arm.values})


def after_verdicts(agent: Agent, settled: Sequence[Verdict]) -> None:
    """In the transaction that stores them, so that a critical fail takes effect with its verdict."""
    for rollout in assignments.watched(agent):
        assignments.sum_up(rollout, {verdict.conversation_id for verdict in settled})
        if rollout.state != Rollout.State.FAILED and assignments.critical_fails(rollout).exists():
            judge(rollout, gather(rollout, timezone.now()))
            publish()


def look(rollout: Rollout, stoppage: str) -> None:
    """`stoppage` says why grading has stopped, if it has."""
    # Counting holds no lock, so it is thrown away if anything has been decided meanwhile.
    evidence, events = gather(rollout, timezone.now()), len(rollout.events)
    with transaction.atomic():
        rollout.agent.lock()
        rollout.refresh_from_db()
        if rollout.state == Rollout.State.RUNNING and len(rollout.events) == events:
            set_pause(rollout, stoppage)
            judge(rollout, evidence)
            publish()


def count_stragglers() -> None:
    """The critical gate fails ahead of other verdicts, and the counts that it leaves would lean to fails."""
    for rollout in open_rollouts().filter(failed_gate="critical"):
        arms = rollout.evidence.control, rollout.evidence.candidate
        if any(arm.waiting for arm in arms):
            now, unchanged = timezone.now(), Q(pk=rollout.pk, looked_at=rollout.looked_at)
            Rollout.objects.filter(unchanged).update(counts=asdict(gather(rollout, now)), looked_at=now)


def set_pause(rollout: Rollout, stoppage: str) -> None:
    if stoppage and not rollout.pause:
        rollout.note(ACTOR.name, f"New conversations go to control until grading resumes. {stoppage}")
    elif rollout.pause and not stoppage:
        rollout.note(ACTOR.name, "Grading has resumed, and so has the candidate's share.")
    rollout.pause = stoppage


def judge(rollout: Rollout, evidence: Evidence) -> None:
    """Call with the agent locked, and then `publish`."""
    found, before = gates.check(rollout.terms, evidence, with_figures=False), rollout.state
    rollout.evidence, rollout.looked_at = evidence, timezone.now()
    if name := found.first_failed():
        rollout.state, rollout.failed_gate, rollout.pause = Rollout.State.FAILED, name, ""
        text = f"The {name} gate failed, and traffic is back on control. {found.by_name()[name].why}"
        rollout.note(ACTOR.name, text)
        link = f"/agents/{rollout.agent.name}/rollouts/{rollout.pk}"
        notify(Kind.GATE_FAILED, f"rollout {rollout.salt} {len(rollout.events)}", f"{rollout}: {text}", link)
        audit.record(ACTOR, "rollout.fail", rollout.agent.name, rollout=rollout.pk, gate=name)
    elif found.all_hold():
        rollout.state, rollout.pause = Rollout.State.PASSED, ""
        rollout.note(ACTOR.name, "Every gate is shown to hold.")
        audit.record(ACTOR, "rollout.pass", rollout.agent.name, rollout=rollout.pk)
    rollout.save()
    last = rollout.looks.order_by("pk").last()
    if rollout.state != before or _size(evidence) > _GROWTH * (
        _size(Evidence.read(last.counts)) if last else 0
    ):
        rollout.looks.create(counts=rollout.counts)


def _size(evidence: Evidence) -> int:
    arms = evidence.control, evidence.candidate
    return sum(arm.settled + sum(reported for _, reported in arm.outcomes.values()) for arm in arms)
