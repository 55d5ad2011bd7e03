"""A tuning run, and when the next one is due.

A run plans without any lock, and then writes all of its changes in one transaction, provided that nothing
which it planned from has changed meanwhile.
"""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core import jobs, notices
from core.errors import Conflict, Refused
from core.models import Job
from evaluation import sets
from routing import activity
from routing.configuration import versions
from routing.configuration.document import Configuration
from routing.vectors import classifier_for
from tuning import evidence, ledger, standstill, trials
from tuning.ledger import TUNER
from tuning.models import Change, Learning, Trial
from tuning.proposals import Proposals, propose

JOB = "tuning.run"
SUBJECT = "tuning"
# A busy gateway has new feedback every minute, and MaxStep would bound nothing if each batch started a run.
FEEDBACK_WAITS = timedelta(hours=1)
_PLANS = 3
_WAIT_SECONDS = 600
State = Change.State


@dataclass(frozen=True)
class Plan:
    config: Configuration
    made_at: datetime
    made_from: tuple
    proposals: Proposals
    trials: list[Trial]
    # Prompts shown with earlier changes that have since turned out to be local-only.
    to_hide: set[str]


@transaction.atomic
def start(actor: Actor, *, scheduled: bool = False) -> Job:
    """Raises `AlreadyRunning` during another run."""
    job = jobs.start(JOB, actor.name, {"scheduled": scheduled}, subject=SUBJECT)
    audit.record(actor, "tuning.run")
    return job


def run_now(actor: Actor) -> dict[str, Any]:
    """Runs in this process, unless a worker is quicker to claim the job."""
    activity.catch_up()
    job, deadline = start(actor), time.monotonic() + _WAIT_SECONDS
    while True:
        jobs.execute(job.pk)
        job.refresh_from_db()
        if job.state not in Job.UNFINISHED or time.monotonic() > deadline:
            break
        time.sleep(0.1)
    if not job.result:
        raise Refused(job.error or f"The run is still going. Follow it at api/jobs/{job.pk}.")
    return job.result


@jobs.kind(JOB)
def perform(run: jobs.Run) -> dict[str, Any]:
    if run.checkpoint:
        # An earlier attempt had committed when its worker died.
        return run.checkpoint
    for _ in range(_PLANS):
        planned = plan()
        run.progress(1, 2)
        with transaction.atomic():
            if result := carry_out(planned, settled=run.arguments["scheduled"]):
                run.progress(2, 2, checkpoint=result)
                return result
    raise Conflict("The configuration or the labels kept changing during the run, so it changed nothing.")


def _sources() -> tuple:
    last_refusal = Change.objects.aggregate(last=Max("ended_at"))["last"]
    return versions.current().number, sets.current().stamp, last_refusal, Learning.get().paused


def plan() -> Plan:
    with transaction.atomic():
        current = versions.lock()
        ledger.notice_reversals(current)
        trials.steer()
        config, now, made_from = current.config, timezone.now(), _sources()
    if standstill.reason(config):
        return Plan(config, now, (), Proposals(), [], set())
    classifier = classifier_for(config)
    is_private = evidence.privacy_check(classifier)
    tuner = evidence.tuner_for(classifier, now)
    # Suggestions should stay put from one run to the next.
    seed = 0 if config.tuning.mode == "Suggest" else now.toordinal() + current.number
    proposals = propose(tuner, ledger.holds(config, now), is_private, seed)
    shown = {text for examples in Change.objects.values_list("examples", flat=True) for text in examples}
    return Plan(config, now, made_from, proposals, trials.plan(config, now), set(filter(is_private, shown)))


@transaction.atomic
def carry_out(planned: Plan, *, settled: bool = False) -> dict[str, Any] | None:
    """None, with nothing written, if the plan is out of date.

    With `settled`, trials are judged without their newest turns, whose feedback may be yet to come.
    """
    config, proposals = versions.lock().config, planned.proposals
    if reason := standstill.reason(config):
        return _result(reason, Proposals(), [])
    if planned.made_from != _sources():
        return None
    for change in proposals.to_apply:
        ledger.enact(TUNER, change)
    ledger.replace_suggestions(proposals.to_suggest)
    lag = config.middleware.retry_escalation.window if settled else timedelta()
    judged = trials.judge(config, timezone.now() - lag)
    for trial in planned.trials:
        trials.start(trial)
    trials.steer()
    Change.hide_examples(planned.to_hide)

    changes = [*proposals.to_apply, *proposals.to_suggest, *judged, *(one.change for one in planned.trials)]
    result = _result(_in_words(changes, proposals, config), proposals, changes)
    news = [change for change in changes if change.created_at >= planned.made_at or change in judged]
    if news:
        key = f"run {planned.made_at.isoformat()}"
        notices.notify(notices.Kind.LEARNED, key, f"Tuning ran. {result['summary']}", "/learned")
    Learning.objects.update(last_run_at=planned.made_at, last_result=result["summary"])
    return result


def _result(summary: str, proposals: Proposals, changes: list[Change]) -> dict[str, Any]:
    states = Counter(change.state for change in changes)
    return {
        "summary": summary,
        "labels": proposals.labels,
        "applied": states[State.APPLIED],
        "suggested": states[State.SUGGESTED],
        "held": proposals.held,
        "started": states[State.TRIAL],
        "dropped": states[State.DROPPED],
        "changes": [change.pk for change in changes],
    }


def _in_words(changes: list[Change], proposals: Proposals, config: Configuration) -> str:
    states = Counter(change.state for change in changes)
    counts = [
        ("applied", states[State.APPLIED], "change"),
        ("suggested", states[State.SUGGESTED], "change"),
        ("held back", proposals.held, "change"),
        ("started", states[State.TRIAL], "trial"),
        ("dropped", states[State.DROPPED], "trial"),
    ]
    done = ", ".join(f"{verb} {count} {noun}{'s' * (count > 1)}" for verb, count, noun in counts if count)
    done = f"{done.capitalize()}." if done else ""
    if proposals.labels < (least := config.tuning.minimum_prompts):
        waiting = (
            f"Thresholds and utterances wait for {least} labelled prompts; there are {proposals.labels}."
        )
        return f"{done} {waiting}".strip()
    return done or f"No safe step would help the {proposals.labels:,} labelled prompts."


def _last_attempt() -> datetime | None:
    """A failed run counts too, or it would be tried again at every tick."""
    job = jobs.latest(JOB, SUBJECT)
    failed_at = job.created_at if job and job.state == Job.State.FAILED else None
    return max(filter(None, (Learning.get().last_run_at, failed_at)), default=None)


def next_run(config: Configuration) -> datetime | None:
    if standstill.reason(config):
        return None
    return (_last_attempt() or Learning.get().created_at) + config.tuning.interval


def is_due(config: Configuration, now: datetime) -> bool:
    if not (scheduled := next_run(config)):
        return False
    last, enough = _last_attempt(), config.tuning.new_labels
    by_feedback = not last or now - last >= FEEDBACK_WAITS
    return now >= scheduled or evidence.labelled_since(last, enough, by_feedback=by_feedback) >= enough


def start_if_due() -> None:
    current = versions.current()
    if Learning.get().seen_version != current.number:
        with transaction.atomic():
            ledger.notice_reversals(versions.lock())
    if is_due(current.config, timezone.now()):
        with suppress(jobs.AlreadyRunning), transaction.atomic():
            # Asked again under the lock, since a run may have committed in between.
            if is_due(versions.lock().config, timezone.now()):
                start(TUNER, scheduled=True)
