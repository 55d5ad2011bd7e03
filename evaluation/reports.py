"""The latest reports: reading them, and acting on what they recommend."""

from typing import Any

from django.db import transaction

from accounts.audit import Actor
from core.errors import Conflict, NotFound, Refused
from evaluation import runs, sets
from evaluation.calibration import with_thresholds
from evaluation.models import Report
from evaluation.runs import Kind
from evaluation.utterances import with_utterances
from routing.configuration import drafts, versions
from routing.models import ConfigVersion


def latest(kind: Kind, *, with_local_only: bool) -> Report | None:
    """Without local-only text, a prompt is quoted only while it is in the set and not local-only."""
    report = Report.objects.filter(kind=kind).defer("additions").first()
    if report and not with_local_only and (misses := list(runs.misses_in(report.result))):
        quoted = sets.rows(with_local_only=False).filter(digest__in={miss["id"] for miss in misses})
        public = set(quoted.order_by().values_list("digest", flat=True))
        for miss in misses:
            if miss["localOnly"] or miss["id"] not in public:
                # A digest would let a guess at the prompt be checked.
                miss |= {"prompt": None, "id": None}
    return report


def changed_since(report: Report) -> list[str]:
    """Which of "configuration" and "set" no longer are what the report was made from."""
    changed = {
        "configuration": report.settings_stamp != runs.settings_stamp(versions.current().config),
        "set": report.set_stamp not in ("", sets.current().stamp),
    }
    return [name for name, differs in changed.items() if differs]


def route_health(actor: Actor) -> dict[str, Any]:
    """Computed once for each state of the routes."""
    report = latest(Kind.HEALTH, with_local_only=False)
    return (
        report.result if report and not changed_since(report) else runs.perform(actor, runs.Run(Kind.HEALTH))
    )


def recommends_change(calibration: dict[str, Any]) -> bool:
    return bool(calibration["routes"]) or calibration["recommended"] != calibration["current"]


@transaction.atomic
def use_recommended(actor: Actor) -> dict[str, Any]:
    """Puts the latest calibration's thresholds in the draft, and returns them."""
    versions.lock()
    report = latest(Kind.EVALUATE, with_local_only=True)
    if not report or not (calibration := report.result["calibration"]):
        raise NotFound("There is no calibration of the stored set yet. Run and calibrate first.")
    if changed := changed_since(report):
        raise Conflict(f"The {' and the '.join(changed)} changed after this calibration. Calibrate again.")
    if not recommends_change(calibration):
        raise Refused("The thresholds in force are the recommended ones already.")
    moved = calibration["recommended"] != calibration["current"]
    default = calibration["recommended"]["threshold"] if moved else None
    own = {each["route"]: each["threshold"] for each in calibration["routes"]}
    drafts.edit(actor, lambda config: with_thresholds(config, default, own))
    return {"default": default, "routes": own}


@transaction.atomic
def learn_from_set(actor: Actor) -> ConfigVersion:
    """Adds exactly the utterances whose gain the latest preview showed."""
    versions.lock()
    if not (report := latest(Kind.LEARN, with_local_only=True)):
        raise NotFound("There is no preview yet. See the gain first.")
    if changed := changed_since(report):
        raise Conflict(f"The {' and the '.join(changed)} changed after this preview. See the gain again.")
    if not report.additions:
        raise Refused("The set has no prompt that could become an utterance.")
    if count := report.result["letOut"]:
        raise Refused(
            f"With these utterances, {count} of the local-only cases would no longer be kept local."
        )
    prompts = dict(sets.own_labels().values_list("digest", "prompt"))
    additions = {
        route: [prompts[digest] for digest in digests] for route, digests in report.additions.items()
    }
    return versions.edit(
        actor,
        lambda config: with_utterances(config, additions),
        source="evaluation",
        note=f"Learned from the evaluation set: {report.result['utterances']:,} more utterances",
    )
