"""A model's answer as it is put together, between a provider's reader and a client's writer.

Providers may interleave the parts of an answer; some clients need them one after another. So the earliest
unfinished part goes to the writer as it arrives, and later ones wait for their turn.
"""

import secrets
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from protocols.errors import ApiError
from protocols.messages import Foreign, Message, Reasoning, Text, ToolCall
from protocols.outcome import BYTES_PER_TOKEN, StopReason, Usage
from protocols.tools import Tool, provider_name
from protocols.wire import Json, Protocol

Kind = Literal["text", "reasoning", "call"]


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


@dataclass(slots=True, eq=False)
class Draft:
    kind: Kind
    id: str = ""
    name: str = ""
    state: Json = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)
    ended: bool = False

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class Reply:
    def __init__(self, origin: Protocol, model: str, tools: list[Tool] | None = None) -> None:
        self.origin = origin
        self.model = model
        # The id by which a Responses client knows this answer.
        self.response_id = ""
        self.writer: Writer | None = None
        self.drafts: list[Draft] = []
        self.has_text = False
        # The text is a refusal, which OpenAI marks in the message and ends with a plain stop.
        self.refused = False
        # Output that the neutral form has no place for, such as audio or a search run by the provider.
        self.has_other_output = False
        # What a transcript keeps of that output, by its place in the answer.
        self.foreign: dict[int, Foreign] = {}
        self.stop: StopReason | None = None
        self.usage: Usage | None = None
        self.finished = False
        self._tools = {provider_name(tool.name, tool.namespace): tool for tool in tools or ()}
        self._written = 0
        self._open: Draft | None = None

    def begin(self, kind: Kind, call_id: str | None = None, name: str | None = None) -> Draft:
        draft = Draft(kind)
        if kind == "call":
            draft.id, draft.name = str(call_id or new_id("call_")), str(name or "")
        self.drafts.append(draft)
        return draft

    def extend(self, draft: Draft, piece: str | None) -> None:
        if not piece or draft.ended:
            return
        if type(piece) is not str:
            raise TypeError("A piece of an answer must be text.")
        draft.pieces.append(piece)
        if not self.has_text and draft.kind == "text":
            self.has_text = not piece.isspace()
        if self.writer is None:
            return
        if draft is self._open:
            self.writer.piece(draft, piece)
        else:
            self._write(self.writer)

    def extend_foreign(self, arguments: object) -> None:
        if self.foreign and type(arguments) is str:
            place, last = self.foreign.popitem()
            self.foreign[place] = replace(last, arguments=last.arguments + arguments)

    def end(self, draft: Draft) -> None:
        if draft.kind == "call" and not draft.text.strip():
            self.extend(draft, "{}")
        draft.ended = True
        if self.writer:
            self._write(self.writer)

    def finish(self) -> None:
        for draft in self.drafts:
            if not draft.ended:
                self.end(draft)
        if self.stop in (None, StopReason.END, StopReason.TOOL_CALLS):
            plain = StopReason.REFUSAL if self.refused else StopReason.END
            self.stop = StopReason.TOOL_CALLS if self.calls() else plain
        self.finished = True

    def _write(self, writer: "Writer") -> None:
        while self._written < len(self.drafts):
            draft = self.drafts[self._written]
            if self._open is None and (draft.pieces or (draft.ended and draft.state)):
                self._open = draft
                writer.open(draft)
                if draft.pieces:
                    writer.piece(draft, draft.text)
            if not draft.ended:
                return
            if self._open:
                writer.close(draft)
            self._open = None
            self._written += 1

    def calls(self) -> list[Draft]:
        return [draft for draft in self.drafts if draft.kind == "call"]

    def filled_drafts(self) -> list[Draft]:
        return [draft for draft in self.drafts if draft.pieces or draft.state]

    def tool(self, call: Draft) -> Tool:
        """The tool as the client named it."""
        return self._tools.get(call.name) or Tool(call.name, None, {})

    def reasoning(self, draft: Draft) -> Reasoning:
        return Reasoning(draft.text, self.origin.value, self.model, draft.state)

    def message(self) -> Message:
        return Message("assistant", tuple(map(self._part, self.filled_drafts())))

    def _part(self, draft: Draft) -> Text | Reasoning | ToolCall:
        if draft.kind == "call":
            tool = self.tool(draft)
            return ToolCall(draft.id, tool.name, draft.text, tool.namespace)
        return Text(draft.text) if draft.kind == "text" else self.reasoning(draft)

    def reported_usage(self) -> Usage | None:
        """The provider's own count, if it is whole."""
        usage = self.usage
        if usage and self.stop and usage.prompt_tokens and (usage.output_tokens or not self.filled_drafts()):
            return usage
        return None

    def estimated_usage(self, prompt_tokens: int) -> Usage:
        usage = self.usage or Usage()
        size = sum(len(draft.text.encode()) + len(draft.name) for draft in self.drafts)
        return replace(
            usage,
            input_tokens=usage.input_tokens if usage.prompt_tokens else prompt_tokens,
            output_tokens=max(usage.output_tokens, -(-size // BYTES_PER_TOKEN)),
            estimated=True,
        )


class Reader(ABC):
    """Reads a provider's answer into a reply."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply

    @abstractmethod
    def read_whole(self, document: Json) -> None: ...

    @abstractmethod
    def read_event(self, event: Json) -> None: ...

    @staticmethod
    @abstractmethod
    def is_only_text(event: bytes) -> bool:
        """Tells, without parsing it, that an event holds a piece of prose and nothing else of note."""

    def finish(self) -> None:
        self.reply.finish()

    def mend_whole(self, document: Json) -> bool:
        """Corrects known slips in an answer that is passed through. True if it changed anything."""
        return False

    def mend_event(self, event: Json, wants_usage: bool) -> bytes | None:
        """The events to pass on in place of the one just read, or None to pass it on as it is."""
        return None


class Writer(ABC):
    """Writes a reply for a client: whole, or as events that gather in `out`."""

    def __init__(self, reply: Reply, request: Json) -> None:
        self.reply = reply
        self.request = request
        self.out: list[bytes] = []
        # Whether a keep-alive has opened the answer, which then must not be opened again.
        self.opened_early = False

    @abstractmethod
    def whole(self, usage: Usage) -> Json: ...

    @abstractmethod
    def open(self, draft: Draft) -> None: ...

    @abstractmethod
    def piece(self, draft: Draft, piece: str) -> None: ...

    @abstractmethod
    def close(self, draft: Draft) -> None: ...

    @abstractmethod
    def finish(self, usage: Usage) -> None: ...

    @abstractmethod
    def fail(self, error: ApiError) -> None: ...

    @abstractmethod
    def keep_alive(self) -> None: ...

    def follow(self, first: bytes, last: bytes) -> None:  # noqa: B027
        """Takes up a stream that has been passed through so far, given its first and last event."""

    def take_over(self, earlier: Self) -> None:  # noqa: B027
        """Writes on where one that `opened_early` left off."""

    def take(self) -> bytes:
        written = b"".join(self.out)
        self.out.clear()
        return written
