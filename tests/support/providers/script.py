"""What a scripted provider is told to answer, and what it records."""

import hashlib
import json
import re
import secrets
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

DEFAULT_TEXT = "This is a scripted answer."


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)  # A string is sent as it is, valid JSON or not.
    id: str = field(default_factory=lambda: f"call_{secrets.token_hex(8)}")

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Tokens:
    input: int = 10  # Neither read from the cache nor written to it.
    output: int = 5
    cache_read: int = 0
    cache_write: int = 0
    for_an_hour: int = 0  # A part of `cache_write`.

    @property
    def prompt(self):
        return self.input + self.cache_read + self.cache_write


@dataclass
class Answer:
    text: str | Sequence[str] | None = (
        None  # A list gives the streamed chunks; a string streams word by word.
    )
    calls: Sequence[Call] = ()
    reasoning: str = ""
    usage: Tokens | None = field(default_factory=Tokens)  # None reports no usage.
    stop: str | None = None  # "end", "length", "tool_calls" or "refusal"; by default it follows from `calls`.

    status: int = 200  # Any other gives the protocol's error, with `error` as its message.
    error: str = "A scripted failure."
    retry_after: float | None = None
    raw: bytes | None = None  # The whole body, as it is.
    headers: dict = field(default_factory=dict)

    delay: float = 0  # Seconds before the headers.
    chunk_delay: float = 0  # Seconds before each streamed event.
    # Waits for this to be set: before answering, or, in a stream, after the first chunk of the answer.
    hold: threading.Event | None = None
    die_after: int | None = None  # Drops the connection after this many chunks (unstreamed: at once).
    error_after: int | None = None  # Sends the protocol's error event after this many chunks.
    send_done: bool = True  # False leaves out Chat's closing [DONE].

    @property
    def chunks(self):
        text = self.text
        if text is None:
            text = "" if self.calls else DEFAULT_TEXT
        return re.findall(r"\s*\S+|\s+", text) if isinstance(text, str) else list(text)

    @property
    def ending(self):
        return self.stop or ("tool_calls" if self.calls else "end")


def signature_of(reasoning):
    """The provider's proof that it wrote this reasoning; it refuses any other."""
    return hashlib.sha256(reasoning.encode()).hexdigest()


@dataclass
class Received:
    protocol: str  # "chat", "messages", "responses" or "embeddings"
    path: str
    headers: dict  # With lower-case names.
    body: dict
    disconnected: threading.Event = field(default_factory=threading.Event)  # Set if the caller left early.

    @property
    def model(self):
        return self.body.get("model")

    @property
    def stream(self):
        return bool(self.body.get("stream"))

    @property
    def text(self):
        """The whole request as JSON, to look for a marker in."""
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def turns(self):
        turns = self.body.get("messages") or self.body.get("input") or []
        return [{"role": "user", "content": turns}] if isinstance(turns, str) else turns

    @property
    def system_text(self):
        opening = [turn.get("content") for turn in self.turns if turn.get("role") in ("system", "developer")]
        texts = map(_text, [self.body.get("system"), self.body.get("instructions"), *opening])
        return "\n".join(filter(None, texts))

    @property
    def last_user_text(self):
        texts = [_text(turn["content"]) for turn in self.turns if turn.get("role") == "user"]
        return next((text for text in reversed(texts) if text), "")

    @property
    def tool_results(self):
        """The text of every tool result in the request, in order."""
        results = []
        for turn in self.turns:
            if turn.get("role") == "tool" or turn.get("type", "").endswith("_call_output"):
                results.append(_text(turn.get("content", turn.get("output"))))
            elif isinstance(turn.get("content"), list):
                results += [_text(each.get("content")) for each in turn["content"] if "tool_use_id" in each]
        return results

    @property
    def tool_names(self):
        return [tool.get("function", tool).get("name") for tool in self.body.get("tools", ())]


def _text(content):
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content or ""
