"""The model a request is going to, and fitting the request to what that model takes."""

import re
from dataclasses import dataclass, field
from typing import Literal

from protocols.prompt import Thinking
from protocols.wire import Json, Protocol

THINKING_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32000}
_COMMON_EFFORTS = {"minimal": "low", "xhigh": "high", "max": "high"}

# The prompt's size is an estimate, so room for the answer is reckoned with a margin.
_ESTIMATE_MARGIN = 1.25
_LEAST_ROOM = 1024
# From here up a limit means "as much as you can", and most models would refuse it.
_BOUNDLESS = 32_000
_MOST_DROPPED = 30
_UNFIT_FOR_A_HEADER = re.compile(r"[^A-Za-z0-9_.-]")


@dataclass(frozen=True, slots=True)
class Target:
    """None means that the catalog does not say: pass through untouched, and translate the safest way."""

    protocol: Protocol
    model: str
    max_output_tokens: int | None = None
    context_window: int | None = None
    reasoning: Literal["None", "Effort", "Budget", "Adaptive"] | None = None
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    unsupported_parameters: frozenset[str] = frozenset()
    cache_ttl: Literal["5m", "1h"] | None = None
    mid_conversation_system: bool | None = None


@dataclass(slots=True)
class Fitting:
    """One request on its way to one target, with what it has lost so far."""

    target: Target
    stream: bool
    asked_tokens: int | None
    asked_tokens_field: str
    estimated_tokens: int
    dropped: list[str] = field(default_factory=list)
    cache_seconds: int | None = None

    def drop(self, name: str) -> None:
        name = _UNFIT_FOR_A_HEADER.sub("_", name[:60])
        if name not in self.dropped and len(self.dropped) < _MOST_DROPPED:
            self.dropped.append(name)

    def remove(self, document: Json, name: str) -> None:
        if document.pop(name, None) is not None:
            self.drop(name)

    def output_limit(self, default: int | None = None) -> int | None:
        limit = default if self.asked_tokens is None else self.asked_tokens
        if limit is None:
            return None
        limit = min(limit, self.target.max_output_tokens or limit)
        if self.target.context_window:
            room = self.target.context_window - int(self.estimated_tokens * _ESTIMATE_MARGIN)
            limit = min(limit, max(room, _LEAST_ROOM))
        if self.asked_tokens not in (None, limit):
            self.drop(self.asked_tokens_field)
        return limit

    def optional_output_limit(self) -> int | None:
        """For translating to a protocol in which leaving the limit out gives the model's own."""
        if self.target.max_output_tokens is None and (self.asked_tokens or 0) >= _BOUNDLESS:
            self.drop(self.asked_tokens_field)
            return None
        limit = self.output_limit()
        return None if limit is None else max(limit, 1)

    def effort(self, thinking: Thinking | None) -> str | None:
        """The effort asked for, as one of the three that every reasoning model knows."""
        if thinking is None:
            return None
        reasons = self.target.reasoning not in (None, "None")
        if reasons and thinking.effort in THINKING_BUDGETS:
            return _COMMON_EFFORTS.get(thinking.effort, thinking.effort)
        if reasons or thinking.effort != "none":
            self.drop(thinking.asked_as)
        return None


def effort_of_budget(budget: int) -> str:
    return next((effort for effort in ("low", "medium") if budget <= THINKING_BUDGETS[effort]), "high")
