"""A whole request in the neutral form."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from protocols.errors import ApiError, invalid
from protocols.messages import Foreign, Message, Part, Text, ToolResult, text_of
from protocols.tools import Tool, provider_name
from protocols.wire import Json


@dataclass(frozen=True, slots=True)
class ToolChoice:
    mode: str  # auto, none or required
    name: str | None = None  # The one tool that is required.


@dataclass(frozen=True, slots=True)
class OutputFormat:
    schema: Json | None  # None asks for any JSON object.
    name: str = "answer"
    description: str | None = None
    strict: bool | None = None


@dataclass(frozen=True, slots=True)
class Thinking:
    asked_as: str  # The client's name for the setting, for saying that it was dropped.
    effort: str


@dataclass(frozen=True, slots=True)
class Prompt:
    messages: list[Message]
    tools: list[Tool]
    tool_choice: ToolChoice | None
    parallel_tools: bool | None
    output_format: OutputFormat | None
    thinking: Thinking | None
    temperature: float | None
    top_p: float | None
    user: str | None
    stop: list[str] = field(default_factory=list)
    # Settings that Chat and Responses spell alike and Anthropic lacks.
    openai_settings: Json = field(default_factory=dict)
    # What the neutral form has no place for.
    dropped: list[str] = field(default_factory=list)

    def chosen_name(self) -> str:
        """The provider's name for the one tool that is required."""
        tool = next(tool for tool in self.tools if self.tool_choice and tool.name == self.tool_choice.name)
        return provider_name(tool.name, tool.namespace)

    def split_system(self) -> tuple[list[Part], list[Message]]:
        """The opening system text, and the conversation after it."""
        opening: list[Part] = []
        for index, message in enumerate(self.messages):
            if message.role != "system":
                return opening, self.messages[index:]
            opening += message.parts
        return opening, []


def cannot_translate(
    place: str, advice: str = "choose a model that speaks your client's protocol"
) -> ApiError:
    return invalid(place, f"cannot be carried over to this model's protocol; {advice}")


def unread_fields(document: Json, read: frozenset[str]) -> list[str]:
    """The fields outside `read` that ask for something."""
    # Zero equals False. It turns a penalty off, but is a seed like any other.
    return [
        name
        for name, value in document.items()
        if name not in read and (value not in (None, False, [], {}) or (name, value) == ("seed", 0))
    ]


def check_tool_choice(choice: ToolChoice | None, tools: list[Tool]) -> ToolChoice | None:
    if choice and choice.mode not in ("auto", "none", "required"):
        raise cannot_translate("tool_choice")
    if choice and choice.mode == "required" and not any(choice.name in (None, tool.name) for tool in tools):
        raise invalid("tool_choice", "requires a tool that is not among those this model can be offered")
    return choice if tools else None


def foreign_kinds(parts: Iterable[Part]) -> Iterator[str]:
    """Names the parts that translation leaves out, and refuses those it must not."""
    for part in parts:
        if isinstance(part, ToolResult):
            yield from foreign_kinds(part.parts)
        elif isinstance(part, Foreign):
            if part.essential:
                raise cannot_translate(f"Content of type {part.kind[:60]}")
            yield part.kind


def result_text(result: ToolResult) -> str:
    """A result's text for protocols that have no flag for a failed tool."""
    text = result.text
    return f"Error: {text}" if result.is_error and "error" not in text[:40].lower() else text


def turns(messages: list[Message], *, system_in_place: bool) -> list[Message]:
    """Joins neighbours of one role and puts tool results straight after their calls, as providers demand."""
    joined: list[tuple[Message, list[Part]]] = []
    awaited: set[str] = set()
    for message in messages:
        if message.role == "system" and (awaited or not system_in_place):
            message = Message("user", message.parts)
        if message.role == "assistant":
            awaited = {call.id for call in message.tool_calls}
        elif awaited:
            awaited.difference_update(result.call_id for result in message.tool_results)
        if joined and joined[-1][0].role == message.role:
            joined[-1][1].extend(message.parts)
        elif message.parts:
            joined.append((message, list(message.parts)))
    return [
        first if len(parts) == 1 else Message(first.role, tuple(sorted(parts, key=_is_not_result)))
        for first, parts in joined
    ]


def _is_not_result(part: Part) -> bool:
    return not isinstance(part, ToolResult)


def plain_text(parts: list[Part]) -> str | None:
    """The parts as one string, which more servers accept than a list, unless some are not text."""
    return text_of(parts) if all(isinstance(part, Text) for part in parts) else None
