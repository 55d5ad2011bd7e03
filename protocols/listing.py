"""Model lists: ours for clients, and reading a provider's."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import orjson

from protocols.errors import ApiError, ErrorKind
from protocols.outcome import tokens
from protocols.wire import Json

_WINDOW_FIELDS = (
    "max_input_tokens",
    "context_length",
    "context_window",
    "max_model_len",
    "max_context_length",
)


@dataclass(frozen=True, slots=True)
class ListedModel:
    id: str
    context_window: int | None = None
    max_output_tokens: int | None = None
    entry: Json = field(default_factory=dict, compare=False)  # As the provider wrote it.


def model_body(name: str) -> bytes:
    return orjson.dumps(_entry(name))


def models_body(names: Iterable[str]) -> bytes:
    """Holds the fields of OpenAI's list and of Anthropic's, so either SDK reads it."""
    data = [_entry(name) for name in names]
    first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
    return orjson.dumps(
        {"object": "list", "data": data, "has_more": False, "first_id": first, "last_id": last}
    )


def _entry(name: str) -> Json:
    openai = {"object": "model", "created": 0, "owned_by": "turnout"}
    anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"id": name, **openai, **anthropic, "lifecycle": "active"}


def read_models(body: bytes) -> list[ListedModel]:
    """A provider's models, in any of the three protocols, with the limits it states."""
    try:
        document = orjson.loads(body)
        entries = document if isinstance(document, list) else document["data"] or []
        return [_listed(entry) for entry in entries]
    except (ValueError, TypeError, KeyError):
        problem = "The provider's answer is not a list of models. Check the base URL."
        raise ApiError(ErrorKind.PROVIDER, problem) from None


def _listed(entry: Any) -> ListedModel:
    window = max(tokens(entry, name) for name in _WINDOW_FIELDS)
    output = tokens(entry, "max_tokens") or tokens(entry, "max_completion_tokens")
    return ListedModel(str(entry["id"]), window or None, output or None, entry)
