"""How a call to a model went."""

from dataclasses import astuple, dataclass, replace
from enum import StrEnum
from operator import add
from typing import Any

from protocols.wire import Json

BYTES_PER_TOKEN = 4


class StopReason(StrEnum):
    END = "end"
    LENGTH = "length"
    TOOL_CALLS = "tool_calls"
    REFUSAL = "refusal"


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0  # Neither read from the cache nor written to it.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    reasoning_tokens: int = 0  # A part of the output tokens.
    hour_write_tokens: int = 0  # The part of the cache writes that is kept for an hour, which costs more.

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    def __add__(self, other: "Usage") -> "Usage":
        total = Usage(*map(add, astuple(self), astuple(other)))
        return replace(total, estimated=self.estimated or other.estimated)


@dataclass(frozen=True, slots=True)
class Outcome:
    usage: Usage
    stop_reason: StopReason | None  # None if the answer never finished.
    tool_call_ids: tuple[str, ...]
    malformed_tool_calls: bool
    has_text: bool
    empty: bool
    # What a Responses client may give as `previous_response_id`.
    response_id: str = ""


def tokens(counts: Any, name: str) -> int:
    """A count from a provider. Nonsense counts as nothing, so that it cannot wreck recorded spend."""
    value = counts.get(name) if type(counts) is dict else None
    return int(value) if isinstance(value, int | float) and 0 < value < 2**31 else 0


def read_openai_usage(usage: Json, prompt: str, output: str) -> Usage:
    """Chat and Responses count alike, cached tokens among the prompt's, under different names."""
    details = usage.get(f"{prompt}_details")
    total = tokens(usage, prompt)
    # DeepSeek and Moonshot each have a place of their own for the cached tokens.
    cached = tokens(details, "cached_tokens") or tokens(usage, "prompt_cache_hit_tokens")
    read = min(total, cached or tokens(usage, "cached_tokens"))
    written = min(total - read, tokens(details, "cache_write_tokens"))
    reasoning = tokens(usage.get(f"{output}_details"), "reasoning_tokens")
    # Gemini and xAI bill reasoning but leave it out of the output count; their total includes it.
    produced = max(tokens(usage, output), tokens(usage, "total_tokens") - total if total else 0)
    return Usage(total - read - written, read, written, produced, False, reasoning)


def write_openai_usage(usage: Usage, prompt: str, output: str) -> Json:
    cache = {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
    return {
        prompt: usage.prompt_tokens,
        output: usage.output_tokens,
        "total_tokens": usage.prompt_tokens + usage.output_tokens,
        f"{prompt}_details": cache,
        f"{output}_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
