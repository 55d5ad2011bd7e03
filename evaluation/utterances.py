"""Turning labelled prompts into a route's examples."""

from collections.abc import Iterable, Mapping, Sequence

from evaluation.cases import NO_ROUTE
from routing.configuration.document import Configuration
from routing.redaction import mask_credentials

LONGEST_UTTERANCE = 20_000


def utterances_of(config: Configuration) -> set[str]:
    return {*config.unrouted_utterances, *(text for route in config.routes for text in route.utterances)}


def may_be_copied(prompt: str) -> bool:
    """Every member can read the configuration, and its history is kept for good."""
    return len(prompt) <= LONGEST_UTTERANCE and mask_credentials(prompt) == prompt


def with_utterances(config: Configuration, additions: Mapping[str, Sequence[str]]) -> Configuration:
    """`additions` maps a route's name, or "none", to prompts. Those it already has are not added again."""

    def extended(known: Iterable[str], route: str) -> tuple[str, ...]:
        present = tuple(known)
        seen = set(present)
        return present + tuple(text for text in dict.fromkeys(additions.get(route, ())) if text not in seen)

    document = [
        route.model_dump() | {"Utterances": extended(route.utterances, route.name)}
        if route.name in additions
        else route
        for route in config.routes
    ]
    return config.replace(routes=document, unrouted_utterances=extended(config.unrouted_utterances, NO_ROUTE))
