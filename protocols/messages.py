"""The neutral message form. Every protocol converts to it and from it, and transcripts are stored in it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal

from protocols.wire import Json

Role = Literal["system", "user", "assistant"]


@dataclass(frozen=True, slots=True)
class Text:
    type: ClassVar = "text"
    text: str
    # Here and below: the lifetime of a cache marker that the client put on this part.
    cache: str | None = None


@dataclass(frozen=True, slots=True)
class Image:
    type: ClassVar = "image"
    url: str  # A web address or a data URL.
    detail: str | None = None
    cache: str | None = None


@dataclass(frozen=True, slots=True)
class Document:
    type: ClassVar = "document"
    url: str  # A web address or a data URL.
    name: str | None = None
    cache: str | None = None


@dataclass(frozen=True, slots=True)
class Reasoning:
    """A model's thinking. `state` is what the provider it came from wants back on the next turn."""

    type: ClassVar = "reasoning"
    text: str
    origin: str = ""
    model: str = ""
    state: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ToolCall:
    type: ClassVar = "tool_call"
    id: str
    name: str
    arguments: str  # JSON text as the model wrote it, so not always valid.
    namespace: str | None = None


@dataclass(frozen=True, slots=True)
class ToolResult:
    """Stands in a user message."""

    type: ClassVar = "tool_result"
    call_id: str
    parts: tuple["Part", ...]
    is_error: bool = False

    @property
    def text(self) -> str:
        return text_of(self.parts)


@dataclass(frozen=True, slots=True)
class Foreign:
    """Marks the place of something that only its own protocol can express, such as audio."""

    type: ClassVar = "foreign"
    kind: str
    essential: bool = True  # Whether an answer given without it would be wrong.
    # Set if it is a call all the same, such as one that the provider ran itself.
    tool: str = ""
    arguments: str = ""


Part = Text | Image | Document | Reasoning | ToolCall | ToolResult | Foreign
_PARTS: dict[str, Any] = {
    part.type: part for part in (Text, Image, Document, Reasoning, ToolCall, ToolResult, Foreign)
}


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return text_of(self.parts)

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def tool_results(self) -> list[ToolResult]:
        return [part for part in self.parts if isinstance(part, ToolResult)]


def text_of(parts: Iterable[Part]) -> str:
    return "\n\n".join([part.text for part in parts if isinstance(part, Text) and part.text])


def to_json(messages: Iterable[Message]) -> list[Json]:
    """For storing: what matters only to a provider (cache markers, signatures) is left out."""
    return [{"role": each.role, "parts": [_part_to_json(part) for part in each.parts]} for each in messages]


def from_json(stored: Iterable[Json]) -> list[Message]:
    return [Message(each["role"], tuple(map(_part_from_json, each["parts"]))) for each in stored]


def _part_to_json(part: Part) -> Json:
    stored: Json = {"type": part.type}
    for each in fields(part):
        value = getattr(part, each.name)
        if each.name == "parts":
            stored["parts"] = [_part_to_json(inner) for inner in value]
        elif each.name not in ("cache", "origin", "model", "state") and value != each.default:
            stored[each.name] = value
    return stored


def _part_from_json(stored: Json) -> Part:
    values = {name: value for name, value in stored.items() if name != "type"}
    if "parts" in values:
        values["parts"] = tuple(map(_part_from_json, values["parts"]))
    return _PARTS[stored["type"]](**values)
