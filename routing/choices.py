"""How a client or a person asks for a model: by name, by strategy or with a callout."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from routing.configuration.base import HIGHEST_TIER
from routing.configuration.document import STRATEGIES, Configuration

_FIRST_WORD = re.compile(r"@(\S{1,102})(?:\s+|$)")
LOCAL_WORD = r"@local(?![\w/-]|\.\w)"
_LOCAL = re.compile(rf"\ufeff?{LOCAL_WORD}(?P<end>(?:[,:;.!?，：。]+(?!\d)|\s|$)\s*)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Choice:
    strategy: str = "auto"
    model: str | None = None
    tier: int | None = None
    # A client's own side task, known by the cheap model name that it was sent under.
    housekeeping: bool = False

    @property
    def is_explicit(self) -> bool:
        """Whether it settles the tier, so that the prompt need not be classified for it."""
        return bool(self.model or self.tier) or self.strategy in ("auto:cheapest", "auto:best")


AUTO = Choice()
HOUSEKEEPING = Choice("auto:cheapest", housekeeping=True)
# Unlike the other callouts it adds a condition, and leaves the choice as it was.
LOCAL = Choice("local")


@dataclass(frozen=True, slots=True)
class Callout:
    choice: Choice
    # The callout as it was typed, with the space after it.
    spelling: str


class Names:
    """Reads model names and callouts under one configuration."""

    def __init__(self, config: Configuration) -> None:
        models = {model.name.lower(): Choice(model=model.name) for model in config.models}
        self._exact = models | {strategy: Choice(strategy) for strategy in STRATEGIES}
        self._aliases = [
            (pattern.lower(), HOUSEKEEPING if target == "auto:cheapest" else self._exact[target.lower()])
            for pattern, target in config.model_aliases.items()
        ]
        tiers = {f"tier{tier}": Choice(tier=tier) for tier in range(1, HIGHEST_TIER + 1)}
        words = {"auto": AUTO, "best": Choice("auto:best"), "cheap": Choice("auto:cheapest")}
        # Last, so that no model's name can turn a request for privacy into something else.
        self._callouts = tiers | words | models | {"local": LOCAL}

    def choice(self, requested: str) -> Choice:
        name = requested[:200].strip().lower()
        if found := self._exact.get(name):
            return found
        return next((choice for pattern, choice in self._aliases if fnmatchcase(name, pattern)), AUTO)

    def callout(self, typed: str) -> Callout | None:
        found = _FIRST_WORD.match(typed)
        word = found[1].lower() if found else ""
        choice = self._callouts.get(word) or self._callouts.get(word.rstrip(",:;.!"))
        # A slip in asking for privacy must not send the text out, so it also counts after another callout.
        if private := _LOCAL.match(typed, found.end() if found and choice else 0):
            # In "@local:8080" it may be part of the message, which is then left whole.
            return Callout(LOCAL, typed[: private.start() if private["end"] is None else private.end()])
        return Callout(choice, found[0]) if found and choice else None


def standing(callouts: Sequence[Callout]) -> Choice:
    """The choice in force after these callouts, oldest first."""
    return next((callout.choice for callout in reversed(callouts) if callout.choice is not LOCAL), AUTO)
