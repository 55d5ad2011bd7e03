"""What a person can do about what the router learned."""

from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core.errors import Conflict, NotFound
from evaluation import sets
from evaluation.steps import Step, ThresholdStep, UtteranceStep
from routing.configuration import versions
from routing.configuration.document import Configuration
from routing.vectors import classifier_for
from tuning import evidence, ledger, trials
from tuning.models import Change, Learning
from tuning.setting import Kind

State = Change.State
UNDO_SOURCE = "undo"


@dataclass(frozen=True)
class Undone:
    changes: list[Change]
    version: int | None
    kept: int = 0
    """How many stay, because someone has changed their setting since."""


def find(number: int, *states: Change.State) -> Change:
    if not (change := Change.objects.filter(pk=number).first()):
        raise NotFound(f"There is no learned change {number}. A suggestion goes when its evidence does.")
    if states and change.state not in states:
        wanted = State(states[0]).label.lower()
        raise Conflict(f"Change {number} is {change.get_state_display().lower()}, not {wanted}.")
    return change


@transaction.atomic
def undo(actor: Actor, number: int) -> Undone:
    """Puts back one setting. Later steps of the same setting go with it."""
    current = versions.lock()
    ledger.notice_reversals(current)
    change = find(number, State.APPLIED)
    steps = [one for one in ledger.in_force() if one.setting == change.setting]
    steps = steps[: steps.index(change) + 1]
    config, undone = ledger.unwound(current.config, steps)
    if undone != steps:
        raise Conflict(f"{_place(change)} was changed after this, and undoing it would overwrite that.")
    audit.record(actor, "tuning.undo", f"change {number}", changes=len(undone))
    return Undone(undone, _put_back(actor, config, undone, f"Undo: {change.summary}"))


@transaction.atomic
def undo_all(actor: Actor) -> Undone:
    current = versions.lock()
    ledger.notice_reversals(current)
    applied = ledger.in_force()
    config, undone = ledger.unwound(current.config, applied)
    audit.record(actor, "tuning.undo_all", changes=len(undone))
    version = _put_back(actor, config, undone, "Undo all learned changes") if undone else None
    return Undone(undone, version, len(applied) - len(undone))


def _put_back(actor: Actor, config: Configuration, undone: list[Change], note: str) -> int:
    version = versions.apply(actor, config, source=UNDO_SOURCE, note=note).number
    for change in undone:
        change.end(State.UNDONE, actor.name, version=version)
    trials.steer()
    return version


def apply(actor: Actor, number: int) -> Change:
    """A suggestion may have waited while labels and routes changed, so the safety rules are checked again."""
    checked, labels = versions.current(), sets.current().stamp
    _check(find(number, State.SUGGESTED), checked.config)
    with transaction.atomic():
        if versions.lock().number != checked.number or sets.current().stamp != labels:
            raise Conflict("The configuration or the labels changed just now. Try again.")
        change = find(number, State.SUGGESTED)
        ledger.enact(actor, change)
        audit.record(actor, "tuning.apply", f"change {number}")
        trials.steer()
    return change


def _check(change: Change, config: Configuration) -> None:
    outdated = Conflict(f"{_place(change)} has changed since this was suggested. Run tuning again.")
    if not change.setting.has(config, change.old):
        raise outdated
    if change.kind == Kind.MODEL:
        if not trials.still_stands(change.trial, config):
            raise Conflict("The route or one of the two models has changed since this was suggested.")
        return
    classifier = classifier_for(config)
    step: Step
    if change.start is None:
        step = UtteranceStep(change.route, change.new, ())
        if not config.tuning.local_only_utterances and evidence.privacy_check(classifier)(change.new):
            raise Conflict("This prompt is local-only by now, so it cannot become an utterance.")
    else:
        step = ThresholdStep(change.route or None, change.start, change.new, change.new, ())
        if change.old is None and classifier.rules.default_threshold != change.start:
            raise outdated
    if not evidence.tuner_for(classifier, timezone.now()).is_safe(step):
        raise Conflict("This is no longer safe: a labelled prompt would route worse. Run tuning again.")


def _place(change: Change) -> str:
    return f"{change.setting.name} of route {change.route}" if change.route else change.setting.name


@transaction.atomic
def dismiss(actor: Actor, number: int) -> Change:
    versions.lock()
    change = find(number, *Change.OPEN)
    change.end(State.STOPPED if change.state == State.TRIAL else State.DISMISSED, actor.name)
    audit.record(actor, "tuning.dismiss", f"change {number}")
    trials.steer()
    return change


@transaction.atomic
def stop_trial(actor: Actor, number: int) -> Change:
    versions.lock()
    change = find(number)
    if change.kind != Kind.MODEL or change.state not in Change.OPEN:
        raise Conflict(f"Change {number} is not a running trial.")
    change.end(State.STOPPED, actor.name)
    audit.record(actor, "tuning.stop_trial", f"change {number}")
    trials.steer()
    return change


@transaction.atomic
def set_paused(actor: Actor, paused: bool) -> None:
    versions.lock()
    if Learning.get().paused != paused:
        Learning.objects.update(paused=paused)
        audit.record(actor, "tuning.pause" if paused else "tuning.resume")
        trials.steer()
