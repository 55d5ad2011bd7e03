"""Keeps the learned changes and the configuration in step. Callers hold `versions.lock()` to write."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from routing.configuration import versions
from routing.configuration.document import Configuration
from routing.models import ConfigVersion
from tuning.holds import Holds, Refusal
from tuning.models import Change, Learning
from tuning.proposals import raises
from tuning.setting import Kind, Setting

SOURCE = "auto-tune"
TUNER = Actor.system(SOURCE)
State = Change.State


def enact(actor: Actor, change: Change) -> None:
    """Makes the change, as a configuration version of its own."""
    config = change.setting.write(versions.lock().config, change.new)
    version = versions.apply(actor, config, source=SOURCE, note=f"{change.summary}. {change.why}")
    change.state, change.version, change.applied_at = State.APPLIED, version.number, timezone.now()
    change.save()
    # A person who applies it has withdrawn any earlier objection.
    for earlier in Change.objects.filter(holds=True, kind=change.kind, route=change.route):
        if change.kind == Kind.THRESHOLD or earlier.new == change.new:
            earlier.holds = False
            earlier.save(update_fields=["holds"])


def in_force() -> list[Change]:
    """The applied changes, the last one made first."""
    return list(Change.objects.filter(state=State.APPLIED).order_by("-version"))


def unwound(config: Configuration, changes: Iterable[Change]) -> tuple[Configuration, list[Change]]:
    """Takes changes back in the order given, passing over those whose setting has another value by now."""
    undone = []
    for change in changes:
        if change.setting.has(config, change.new):
            config = change.setting.write(config, change.old)
            undone.append(change)
    return config, undone


def notice_reversals(current: ConfigVersion) -> None:
    """A change that someone put back by an edit or a rollback counts as undone, and so is held."""
    if Learning.get().seen_version == current.number:
        return
    Learning.objects.update(seen_version=current.number)
    chains: dict[Setting, list[Change]] = defaultdict(list)
    for change in in_force():
        chains[change.setting].append(change)
    for chain in chains.values():
        for change in _reversed_by_hand(current.config, chain):
            change.end(State.UNDONE, current.actor, version=current.number)
            audit.record(TUNER, "tuning.reversed", f"change {change.pk}", version=current.number)


def _reversed_by_hand(config: Configuration, chain: list[Change]) -> list[Change]:
    setting = chain[0].setting
    if setting.has(config, chain[0].new):
        return []
    for count, change in enumerate(chain, 1):
        if setting.has(config, change.old) or (
            change.start is not None and setting.has(config, change.start)
        ):
            return chain[:count]
    return []


def holds(config: Configuration, now: datetime) -> Holds:
    refused = Change.objects.filter(holds=True).exclude(kind=Kind.MODEL)
    refusals = [Refusal(one.setting, raises(one), one.evidence, one.ended_at or now) for one in refused]
    return Holds(refusals, config.tuning, now)


def replace_suggestions(fresh: Iterable[Change]) -> None:
    """One that still stands keeps its id, with the newest evidence. The others no longer have any."""
    waiting = {
        one.setting: one for one in Change.objects.filter(state=State.SUGGESTED).exclude(kind=Kind.MODEL)
    }
    for change in fresh:
        same = waiting.get(change.setting)
        # An id stands for one change of value, so that nobody applies another than the one they read.
        if same and (same.old, same.new) == (change.old, change.new):
            change.pk, change.created_at = waiting.pop(change.setting).pk, same.created_at
        change.save()
    for stale in waiting.values():
        stale.delete()
