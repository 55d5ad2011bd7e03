"""The one transcript that reviewers, graders and code rules all see. It holds no metadata and no outcome."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal

import orjson
import zstandard

from graders.models import Conversation, Transcript
from protocols import messages as neutral
from protocols.messages import Message

Kind = Literal["text", "reasoning", "call", "result", "attachment"]
Speaker = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True, slots=True)
class Step:
    """One thing that was said or done. `turn` counts messages from 1.

    A call and its result have the tool's `name` and share a `call` number, which is 0 for a result that
    answers no call. An attachment has its `url`.
    """

    turn: int
    speaker: Speaker
    kind: Kind
    text: str
    name: str = ""
    call: int = 0
    is_error: bool = False
    url: str = ""


def load(conversation: Conversation, turns: int | None = None) -> list[Message]:
    """The first `turns` messages, or as many as `conversation` had when it was read."""
    return load_many([conversation.pk])[conversation.pk][: turns or conversation.turns]


def load_many(conversation_ids: Iterable[int]) -> dict[int, list[Message]]:
    """Whole transcripts, in one query. Ask for some hundreds at a time."""
    rows = Transcript.objects.filter(pk__in=list(conversation_ids)).values_list("pk", "packed")
    return {pk: neutral.from_json(orjson.loads(zstandard.decompress(packed))) for pk, packed in rows}


def encode(messages: Iterable[Message]) -> bytes:
    return orjson.dumps(neutral.to_json(messages))


def digest(messages: Iterable[Message]) -> str:
    return hashlib.sha256(encode(messages)).hexdigest()


def stored(messages: Sequence[Message]) -> tuple[Transcript, str]:
    """The row to save, once it has its conversation, and the digest."""
    encoded = encode(messages)
    words = "\n".join([f"{step.name} {step.text}" for step in steps(messages)])
    packed = zstandard.compress(encoded, 1)
    return Transcript(search_text=searchable(words), packed=packed), hashlib.sha256(encoded).hexdigest()


def searchable(text: str) -> str:
    return " ".join(text.replace("\0", "").casefold().split())


def steps(messages: Iterable[Message]) -> list[Step]:
    found: list[Step] = []
    # Logs reuse call ids, or have none, so a result answers the latest turn's first open call with its id.
    waiting: dict[str, deque[Step]] = defaultdict(deque)
    calls = 0
    for turn, message in enumerate(messages, 1):
        for part in map(_with_foreign_calls, message.parts):
            if isinstance(part, neutral.ToolCall):
                calls += 1
                found.append(Step(turn, message.role, "call", part.arguments, part.name, calls))
                if waiting[part.id] and waiting[part.id][0].turn < turn:
                    waiting[part.id].clear()
                waiting[part.id].append(found[-1])
            elif isinstance(part, neutral.ToolResult):
                call = waiting[part.call_id].popleft() if waiting[part.call_id] else None
                name, number = (call.name, call.call) if call else ("", 0)
                found.append(Step(turn, "tool", "result", part.text, name, number, part.is_error))
                others = [inner for inner in part.parts if not isinstance(inner, neutral.Text)]
                found += [_attachment(turn, "tool", inner) for inner in others]
            elif isinstance(part, neutral.Text | neutral.Reasoning):
                if part.text:
                    kind: Kind = "text" if isinstance(part, neutral.Text) else "reasoning"
                    found.append(Step(turn, message.role, kind, part.text))
            else:
                found.append(_attachment(turn, message.role, part))
    return found


def _with_foreign_calls(part: neutral.Part) -> neutral.Part:
    """The result of OpenAI's older `function_call` gives the function's name in place of an id."""
    if isinstance(part, neutral.Foreign) and part.tool:
        return neutral.ToolCall(part.tool, part.tool, part.arguments or "{}")
    return part


def _attachment(turn: int, speaker: Speaker, part: neutral.Part) -> Step:
    what = part.kind if isinstance(part, neutral.Foreign) else part.type
    name = getattr(part, "name", None)
    return Step(
        turn, speaker, "attachment", f"{what}: {name}" if name else what, url=getattr(part, "url", "")
    )


def as_text(messages: Iterable[Message]) -> str:
    """For a model's prompt. Angle brackets in the content are escaped, so it can close no delimiter."""
    return "\n".join(map(_tagged, steps(messages)))


def _tagged(step: Step) -> str:
    tag = {"text": step.speaker, "call": "tool_call", "result": "tool_result"}.get(step.kind, step.kind)
    attributes = f' turn="{step.turn}"'
    if step.call:
        attributes += f' call="{step.call}" name="{escape(step.name)}"'
    if step.is_error:
        attributes += ' error="true"'
    return f"<{tag}{attributes}>{escape(step.text, quote=False)}</{tag}>"


def said_by_agent(messages: Iterable[Message]) -> list[str]:
    """The text of each of the agent's own turns, without its reasoning."""
    return [message.text for message in messages if message.role == "assistant" and message.text]


def called_by_agent(messages: Iterable[Message]) -> list[str]:
    """The name of each tool that the agent called, in order."""
    return [step.name for step in steps(messages) if (step.speaker, step.kind) == ("assistant", "call")]
