"""Teaching the router one prompt: as a case, as a route's utterance, or both."""

from dataclasses import replace

from django.db import transaction

from accounts.audit import Actor
from core.errors import Invalid, NotFound
from evaluation import sets
from evaluation.cases import NO_ROUTE, Case
from evaluation.utterances import LONGEST_UTTERANCE, with_utterances
from routing.configuration import versions
from routing.configuration.document import Configuration, Route, validate
from routing.models import ConfigVersion


def add_case(actor: Actor, case: Case, *, may_make_public: bool = False) -> bool:
    """Whether the prompt is new. It stays local-only if it was, unless that is taken off on purpose."""
    if not may_make_public and sets.is_local_only(case.prompt):
        case = replace(case, local_only=True)
    return bool(sets.add(actor, [case], may_make_public=may_make_public))


@transaction.atomic
def add_utterance(
    actor: Actor,
    route: str,
    utterance: str,
    *,
    tier: int | None = None,
    local_only: bool = False,
    allow_local_only: bool = False,
) -> ConfigVersion:
    """Applies a new version. With `tier`, a route that does not exist is created; "none" is for no route.

    `local_only` says that the text is, which is also taken from the set and Activity. A new route then is too.
    """
    utterance = utterance.strip()
    if not 0 < len(utterance) <= LONGEST_UTTERANCE:
        raise Invalid({"utterance": f"An utterance has 1 to {LONGEST_UTTERANCE:,} characters."})
    config = versions.lock().config
    local_only = local_only or sets.is_local_only(utterance)
    if local_only and config.embeddings.is_remote:
        raise Invalid(
            {"utterance": "This prompt is local-only, and utterances go to a remote embedding model."}
        )
    if local_only and not allow_local_only:
        why = "This prompt is local-only, and every member can read utterances. Allow that to go on."
        raise Invalid({"allow_local_only": why})

    def add(config: Configuration) -> Configuration:
        name = _known_name(config, route)
        config = _taken_from_others(config, utterance, name, local_only)
        if name:
            return with_utterances(config, {name: [utterance]})
        if tier is None:
            raise NotFound(f"There is no route named {route!r}. Give a tier to create it.")
        fields = {"Name": route, "Tier": tier, "Utterances": [utterance], "LocalOnly": local_only}
        return config.replace(routes=[*config.routes, validate(Route, fields)])

    return versions.edit(actor, add, source="evaluation", note=f"Added an utterance to {route}")


@transaction.atomic
def label(
    actor: Actor,
    case: Case,
    *,
    to_set: bool,
    to_route: bool,
    allow_local_only: bool = False,
    may_make_public: bool = False,
) -> ConfigVersion | None:
    """Both happen or neither. A route that does not exist is created with the case's tier."""
    config, version = versions.lock().config, None
    if case.route:
        case = replace(case, route=_known_name(config, case.route) or case.route)
    if to_set:
        add_case(actor, case, may_make_public=may_make_public)
    if to_route:
        if not case.route:
            raise Invalid({"route": "Choose the route that gets this utterance."})
        tiers = {route.name: route.tier for route in config.routes} | {NO_ROUTE: config.fallback_tier}
        if (given := tiers.get(case.route, case.tier)) != case.tier:
            why = f"As an utterance of {case.route} it would get tier {given}, not {case.tier}."
            raise Invalid({"route": f"{why} Choose a route of tier {case.tier}, or name a new one."})
        version = add_utterance(
            actor,
            case.route,
            case.prompt,
            tier=case.tier,
            local_only=case.local_only,
            allow_local_only=allow_local_only,
        )
    return version


def _taken_from_others(
    config: Configuration, utterance: str, name: str | None, local_only: bool
) -> Configuration:
    """Two routes with one utterance tie, and the higher tier would always win."""
    stays_private = (
        any(route.local_only for route in config.routes if route.name == name) if name else local_only
    )
    for route in config.routes:
        if route.local_only and utterance in route.utterances and not stays_private:
            why = f"It is an utterance of the local-only route {route.name}. Remove it there first."
            raise Invalid({"utterance": why})

    def without(utterances: tuple[str, ...], owner: str) -> tuple[str, ...]:
        return tuple(text for text in utterances if text != utterance or owner == name)

    routes = [
        one.model_copy(update={"utterances": without(one.utterances, one.name)}) for one in config.routes
    ]
    return config.replace(routes=routes, unrouted_utterances=without(config.unrouted_utterances, NO_ROUTE))


def _known_name(config: Configuration, route: str) -> str | None:
    names = [NO_ROUTE, *(each.name for each in config.routes)]
    return next((name for name in names if name.lower() == route.strip().lower()), None)
