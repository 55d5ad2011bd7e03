"""Starting, stopping, resuming and promoting a rollout, and giving an outside agent its arm."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core.errors import Conflict, Invalid, NotFound
from graders import accuracy, backlog, verdicts
from graders.capture.keys import captured_keys
from graders.models import PASS, Agent, Arm, Assignment, PublishedGrader, Review, Rollout
from graders.rollouts import assignments, watching
from graders.rollouts.gates import DEFAULT_MARGIN
from graders.statistics import Confusion
from routing import arms, catalog
from routing.configuration import drafts, versions
from routing.configuration.document import Configuration
from routing.models import ConfigVersion

LONGEST_ARM_NAME = 100


@dataclass(frozen=True)
class Jury:
    """The graders that would judge a rollout started now. `obstacle` says why none can start."""

    graders: list[PublishedGrader]
    accuracy: Confusion
    critical: dict[str, Confusion]
    # Critical categories that have no live grader.
    unwatched: list[str]
    obstacle: str


def jury(agent: Agent) -> Jury:
    graders, criteria = backlog.live_graders(agent), agent.current_criteria()
    if not (graders and criteria):
        return Jury([], Confusion(), {}, [], "Publish a grader first: both arms are judged by it.")
    keys = [category.key for category in criteria.categories.all() if category.critical]
    watching_critical = [grader for grader in graders if grader.key in keys]
    each = accuracy.of_each(agent, watching_critical) if watching_critical else {}
    critical = {grader.key: each[grader.pk].counts for grader in watching_critical}
    overall, obstacle = accuracy.together(agent, graders).counts, ""
    if running := agent.rollouts.filter(state=Rollout.State.RUNNING).first():
        obstacle = f"Rollout {running.pk} is still running. Stop it first."
    elif not overall.beats_chance:
        obstacle = (
            "Together, the published graders are not shown to be better than chance, so they could not tell "
            "a worse candidate from an equal one. Improve them, or add held-out reviews and align again."
        )
    return Jury(graders, overall, critical, [key for key in keys if key not in critical], obstacle)


def find(agent: Agent, number: int) -> Rollout:
    if rollout := agent.rollouts.filter(pk=number).first():
        return rollout
    raise NotFound(f"This agent has no rollout {number}.")


@transaction.atomic
def start(
    actor: Actor,
    agent: Agent,
    control: int | str,
    candidate: int | str,
    share: float,
    margin: float = DEFAULT_MARGIN,
    outcomes: Sequence[Mapping[str, Any]] = (),
) -> Rollout:
    """Numbers are configuration versions, and text names an outside agent's arms. An outcome is {key, margin?}."""
    agent.lock()
    if not 0.01 <= share <= 0.99:
        raise Invalid({"share": "The candidate's share must be from 0.01 to 0.99 (1% to 99%)."})
    rollout = Rollout(agent=agent, control=control, candidate=candidate, share=share)
    rollout.margin, rollout.outcomes = _margin("margin", margin), _gated_outcomes(agent, outcomes, margin)
    if type(control) is int and type(candidate) is int:
        _check_versions(rollout)
    else:
        _check_names(control, candidate)
    judges = jury(agent)
    if judges.obstacle:
        raise Conflict(judges.obstacle)
    rollout.accuracy = asdict(judges.accuracy)
    rollout.critical = {key: asdict(counts) for key, counts in judges.critical.items()}
    rollout.note(actor.name, "Started.")
    watching.set_pause(rollout, verdicts.stoppage(agent, judges.graders))
    rollout.save()
    rollout.graders.set(judges.graders)
    _record(actor, "start", rollout, control=control, candidate=candidate, share=share, margin=margin)
    return rollout


@transaction.atomic
def start_from_draft(actor: Actor, agent: Agent, control: int, **terms: Any) -> Rollout:
    """If the rollout is refused, the draft stays a draft."""
    agent.lock()
    return start(actor, agent, control, drafts.stage(actor).number, **terms)


def _margin(place: str, margin: float) -> float:
    if not 0.001 <= margin <= 0.5:
        raise Invalid({place: "A margin must be from 0.001 to 0.5 (0.1 to 50 points)."})
    return margin


def _gated_outcomes(agent: Agent, chosen: Sequence[Mapping[str, Any]], margin: float) -> list[dict[str, Any]]:
    declared, gated = {outcome["key"]: outcome for outcome in agent.outcomes}, {}
    for index, outcome in enumerate(chosen):
        key, place = outcome["key"], f"outcomes[{index}]"
        if key not in declared or key in gated:
            raise Invalid({f"{place}.key": "Name an outcome that the agent declares, and name it once."})
        gated[key] = declared[key] | {"margin": _margin(f"{place}.margin", outcome.get("margin", margin))}
    return list(gated.values())


def _check_names(control: object, candidate: object) -> None:
    for place, name in (("control", control), ("candidate", candidate)):
        if not isinstance(name, str):
            raise Invalid({place: "Give two configuration versions as numbers, or two names as text."})
        if not (name.strip() and name.isprintable() and len(name) <= LONGEST_ARM_NAME):
            raise Invalid({place: f"A name is one line of 1 to {LONGEST_ARM_NAME} characters."})
    if control == candidate:
        raise Invalid({"candidate": "The two arms need different names."})


def _check_versions(rollout: Rollout) -> None:
    # Tuning asks whether it must stand still under the same lock.
    current = versions.lock()
    rollout.base, served = current.number, {}
    for arm in Arm.values:
        try:
            served[arm] = arms.served(versions.get(getattr(rollout, arm)), current, current)
        except (NotFound, Invalid) as error:
            raise Invalid({arm: str(error)}) from None
        if not catalog.offers(served[arm]):
            raise Invalid({arm: "This version has no model that could answer."})
    if rollout.control == rollout.candidate:
        raise Invalid({"candidate": "The two arms need different versions."})
    if not captured_keys().filter(agent=rollout.agent).exists():
        raise Conflict("No gateway key is captured for this agent, so its conversations would not be graded.")
    rollout.pins_control = bool(versions.differences(served[Arm.CONTROL], current.config))


def as_served(rollout: Rollout, current: ConfigVersion) -> tuple[Configuration, Configuration]:
    """A gateway rollout's control and candidate."""
    base = versions.get(rollout.base or 0)
    return (
        arms.served(versions.get(rollout.control), base, current),
        arms.served(versions.get(rollout.candidate), base, current),
    )


@transaction.atomic
def assign(rollout: Rollout, conversation: str) -> str:
    """The arm of the conversation that will be sent under this id. Asking again gives the same."""
    if rollout.is_gateway:
        raise Conflict("The gateway assigns this rollout's conversations itself.")
    _lock(rollout)
    if known := rollout.assignments.filter(name=conversation).first():
        return known.arm
    if rollout.is_closed:
        return Arm.CANDIDATE if rollout.promoted else Arm.CONTROL
    is_drawn = (
        timezone.now().timestamp() < watching.draws_until(rollout)
        and not rollout.agent.conversations.filter(external_id=conversation).exists()
        and not verdicts.stoppage(rollout.agent, graders_of(rollout))
    )
    arm = assignments.draw(rollout.salt, conversation, rollout.share) if is_drawn else Arm.CONTROL
    role = Assignment.Role.COUNTED if is_drawn else Assignment.Role.LEFT_OUT
    return rollout.assignments.create(name=conversation, arm=arm, role=role).arm


def graders_of(rollout: Rollout) -> list[PublishedGrader]:
    return list(rollout.graders.select_related("draft").order_by("key"))


@transaction.atomic
def stop(actor: Actor, rollout: Rollout) -> Rollout:
    _lock(rollout)
    if rollout.promoted:
        raise Conflict("This rollout has been promoted.")
    if rollout.state != Rollout.State.STOPPED:
        rollout.state, rollout.pause = Rollout.State.STOPPED, ""
        rollout.note(actor.name, "Stopped.")
        _record(actor, "stop", rollout)
    return rollout


@transaction.atomic
def resume(actor: Actor, rollout: Rollout) -> Rollout:
    """After the critical gate's false alarm: the actor must have reviewed each such conversation as a pass."""
    _lock(rollout)
    if (rollout.state, rollout.failed_gate) != (Rollout.State.FAILED, "critical"):
        raise Conflict("Only a rollout that has failed its critical gate can be resumed.")
    if rollout.agent.rollouts.filter(pk__gt=rollout.pk).exists():
        raise Conflict("A newer rollout has been started since.")
    overruled = []
    for row in assignments.critical_fails(rollout).select_related("conversation"):
        if row.conversation is None:
            raise Conflict("A conversation that failed has been deleted, so it cannot be reviewed.")
        own = Review.objects.filter(conversation=row.conversation, reviewer=actor.name).exclude(member=None)
        review = own.order_by("turns").last()
        if not (review and review.verdict == PASS and review.turns >= row.critical_turns):
            raise Conflict(f'Review the conversation "{row.conversation}" as a pass first, if it is one.')
        row.overruled_turns = review.turns
        row.save(update_fields=["overruled_turns"])
        overruled.append(row.conversation.external_id)
    rollout.state, rollout.failed_gate = Rollout.State.RUNNING, ""
    rollout.note(actor.name, f"Resumed, after reviewing {len(overruled)} critical fail(s) as a pass.")
    watching.set_pause(rollout, verdicts.stoppage(rollout.agent, graders_of(rollout)))
    watching.judge(rollout, watching.gather(rollout, timezone.now()))
    _record(actor, "resume", rollout, conversations=overruled)
    return rollout


@transaction.atomic
def promote(actor: Actor, rollout: Rollout) -> ConfigVersion | None:
    """For gateway arms, returns the version that is now in force."""
    _lock(rollout)
    if rollout.promoted:
        raise Conflict("This rollout has been promoted already.")
    if rollout.state != Rollout.State.PASSED:
        raise Conflict(f"Only a rollout that has passed can be promoted, and this one is {rollout.state}.")
    version = _apply_difference(actor, rollout) if rollout.is_gateway else None
    rollout.promoted = True
    rollout.note(actor.name, f"Promoted. Version {version.number} is in force." if version else "Promoted.")
    _record(actor, "promote", rollout, version=version and version.number)
    return version


def _apply_difference(actor: Actor, rollout: Rollout) -> ConfigVersion:
    current = versions.lock()
    try:
        merged = versions.merged(*as_served(rollout, current), current.config)
    except Invalid as error:
        raise Conflict(f"The candidate's changes do not fit version {current.number}: {error}.") from None
    return versions.edit(actor, lambda _: merged, source="rollout", note=f"{rollout} passed its gates")


def _lock(rollout: Rollout) -> None:
    rollout.agent.lock()
    rollout.refresh_from_db()


def _record(actor: Actor, action: str, rollout: Rollout, **detail: Any) -> None:
    rollout.save()
    audit.record(actor, f"rollout.{action}", rollout.agent.name, rollout=rollout.pk, **detail)
    watching.publish()


def look_at_all() -> None:
    for rollout in Rollout.objects.filter(state=Rollout.State.RUNNING).select_related("agent"):
        watching.look(rollout, verdicts.stoppage(rollout.agent, graders_of(rollout)))
    watching.count_stragglers()
