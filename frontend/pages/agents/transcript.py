"""Lays a transcript's steps out for reading: each tool result inside its call, and long matter folded."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from graders.transcripts import Step

_INLINE_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,")
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[{]\s*[\]}]|[\[\]{},:]|[^\s"\[\]{},:]+')
_LONGEST_INDENTED = 200_000


@dataclass
class Entry:
    step: Step
    result: Step | None = None

    @property
    def body(self) -> str:
        return indented(self.step.text)

    @property
    def result_body(self) -> str:
        return indented(self.result.text) if self.result else ""

    @property
    def is_inline_image(self) -> bool:
        """An image on another host is named and not fetched, which would tell that host who read it."""
        return bool(_INLINE_IMAGE.match(self.step.url))


@dataclass
class Passage:
    """What one side did before the other took over."""

    speaker: str
    turn: int
    entries: list[Entry] = field(default_factory=list)


def passages(steps: Iterable[Step]) -> list[Passage]:
    laid_out: list[Passage] = []
    calls: dict[int, Entry] = {}
    for step in steps:
        if step.kind == "result" and step.call:
            calls[step.call].result = step
            continue
        speaker = "assistant" if step.speaker == "tool" else step.speaker
        if not laid_out or laid_out[-1].speaker != speaker:
            laid_out.append(Passage(speaker, step.turn))
        laid_out[-1].entries.append(entry := Entry(step))
        if step.kind == "call":
            calls[step.call] = entry
    return laid_out


def indented(text: str) -> str:
    """Changes only the white space of JSON. Parsing and dumping it would respell numbers and drop repeats."""
    if len(text) > _LONGEST_INDENTED or not text.lstrip().startswith(("{", "[")):
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    pieces, depth = [], 0
    for token in _JSON_TOKEN.findall(text):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        line_break = "\n" + "  " * min(depth, 20)
        if token in ("}", "]"):
            pieces.append(line_break + token)
        else:
            pieces.append(token + (line_break if token in ("{", "[", ",") else " " if token == ":" else ""))
    return "".join(pieces)
