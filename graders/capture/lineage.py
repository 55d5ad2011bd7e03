"""Hashes that tell which earlier turn a request continues.

Clients do not send history back as it was: they drop reasoning, clear old tool results, write arguments anew
and move their reminders. So only what a person typed, what the model said and which calls it made is hashed.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from protocols.messages import Message, Text
from routing.classification.text import typed_text
from routing.conversations import fingerprint

_LINE_HASH_BYTES = 6


@dataclass(frozen=True)
class Answered:
    """The state of a conversation once its first `position` messages, which end in an answer, had been said."""

    position: int
    history: str
    answer: str


def answers(scope: str, messages: Sequence[Message], injected_tags: Sequence[str]) -> list[Answered]:
    """Neighbouring messages of the assistant are one answer. Hashes of different `scope` never match."""
    found, history, position = [], scope, 0
    for is_answer, group in groupby(messages, lambda message: message.role == "assistant"):
        run = list(group)
        position += len(run)
        if is_answer:
            calls = [f"{call.name} {call.id}" for message in run for call in message.tool_calls]
            answer = fingerprint(scope, "".join("".join(message.text for message in run).split()), *calls)
            history = fingerprint(history, answer)
            found.append(Answered(position, history, answer))
        else:
            history = fingerprint(history, _typed(run, injected_tags))
    return found


def opening(messages: Sequence[Message], injected_tags: Sequence[str]) -> str:
    first = next(filter(None, (_typed([message], injected_tags) for message in messages)), "")
    return fingerprint(system_prompt(messages), first)


def _typed(messages: Sequence[Message], injected_tags: Sequence[str]) -> str:
    parts = [part for message in messages if message.role == "user" for part in message.parts]
    texts = [typed_text(part.text, injected_tags) for part in parts if isinstance(part, Text)]
    return "".join("".join(texts).split())


def system_prompt(messages: Sequence[Message]) -> str:
    role, leading = next(groupby(messages, lambda message: message.role))
    return "\n".join([message.text for message in leading]) if role == "system" else ""


def new_lines(prompt: str, seen: bytes) -> tuple[str, bytes]:
    """The lines of `prompt` that the prompt before it lacked, and the `seen` to pass with the next one."""
    before = {seen[at : at + _LINE_HASH_BYTES] for at in range(0, len(seen), _LINE_HASH_BYTES)}
    lines = [
        (line, hashlib.blake2b(line.encode(), digest_size=_LINE_HASH_BYTES).digest())
        for line in prompt.splitlines()
    ]
    added = "\n".join([line for line, digest in lines if digest not in before])
    return added.strip(), b"".join([digest for _, digest in lines])
