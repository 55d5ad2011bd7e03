"""What the layers above tell the router: which models to leave out of what, and which to try."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db import transaction

from core import changes
from routing.models import SteeringList


@dataclass(frozen=True)
class Exclusion:
    """A model is skipped for a route or, when `route` is None, for requests with tools."""

    model: str
    route: str | None
    until: float


@dataclass(frozen=True)
class Trial:
    """A share of the plain first-turn matches of a route goes to this model first."""

    route: str
    model: str
    share: float
    number: int = 0
    # How many turns it may have in all.
    turns: int | None = None


@dataclass(frozen=True)
class Captured:
    """The conversations of the gateway key with this id are recorded for an agent."""

    key: int
    agent: int
    idle_seconds: int


@dataclass(frozen=True)
class Split:
    """A rollout divides an agent's captured conversations between two configuration versions."""

    rollout: int
    agent: int
    control: int
    candidate: int
    # The version that was in force at the start.
    base: int
    share: float
    salt: str
    # Conversations that begin later take no part.
    draws_until: float
    # Those under way leave their arms too.
    withdrawn: bool
    # What takes no part gets the control, rather than the version in force.
    pins_control: bool


@dataclass(frozen=True)
class Steering:
    exclusions: tuple[Exclusion, ...] = ()
    trials: tuple[Trial, ...] = ()
    captures: tuple[Captured, ...] = ()
    splits: tuple[Split, ...] = ()
    # The origins of the local-only marks that a person has lifted.
    lifted: frozenset[str] = frozenset()


def publish_exclusions(exclusions: Sequence[Exclusion]) -> None:
    _publish("exclusions", [vars(exclusion) for exclusion in exclusions])


def publish_trials(trials: Sequence[Trial]) -> None:
    _publish("trials", [vars(trial) for trial in trials])


def publish_captures(captures: Sequence[Captured]) -> None:
    _publish("captures", [vars(captured) for captured in captures])


def publish_splits(splits: Sequence[Split]) -> None:
    _publish("splits", [vars(split) for split in splits])


def publish_lifted(origins: Iterable[str]) -> None:
    _publish("lifted", sorted(origins))


@transaction.atomic
def _publish(name: str, items: list) -> None:
    row, _ = SteeringList.objects.get_or_create(name=name, defaults={"items": []})
    if row.items != items:
        row.items = items
        row.save()
        changes.announce()


def load() -> Steering:
    lists = dict(SteeringList.objects.values_list("name", "items"))
    return Steering(
        exclusions=tuple(Exclusion(**item) for item in lists.get("exclusions", ())),
        trials=tuple(Trial(**item) for item in lists.get("trials", ())),
        captures=tuple(Captured(**item) for item in lists.get("captures", ())),
        splits=tuple(Split(**item) for item in lists.get("splits", ())),
        lifted=frozenset(lists.get("lifted", ())),
    )
