"""What each row sends, what a correct reply is, and Turnout's target. All text is synthetic."""

import itertools
import json
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from benchmarks.gateway.load import WrongReply
from benchmarks.gateway.stub import ANSWER, STREAMED_ANSWER

CHAT, MESSAGES = "/v1/chat/completions", "/v1/messages"
NAMED_MODEL = "small"
AGENT_BYTES = 150_000
# Replaced by a number that no earlier request had.
_SERIAL = "@serial@"
_serials = itertools.count(1000)
_QUESTION = "How long is the night train from Vienna to Hamburg?"

Json = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    # Takes the name of the model to ask for.
    bodies: Callable[[str], Iterator[bytes]]
    # Peer's name -> how many times its rate Turnout should reach.
    targets: Mapping[str, float]
    path: str = CHAT
    streamed: bool = False
    # Such a request skips embedding only while no route is local-only.
    names_model: bool = False

    def check(self, reply: bytes) -> None:
        try:
            correct = self._text(reply) == (STREAMED_ANSWER if self.streamed else ANSWER)
        except (LookupError, TypeError, ValueError):
            correct = False
        if not correct:
            raise WrongReply(f"not the provider's answer: {reply[:150]!r} ... {reply[-150:]!r}")

    def _text(self, reply: bytes) -> str | None:
        if not self.streamed:
            return orjson.loads(reply)["choices"][0]["message"]["content"]
        *data, last = (line[5:].strip() for line in reply.splitlines() if line.startswith(b"data:"))
        events = orjson.loads(b"[%b]" % b",".join(data))
        if self.path == MESSAGES:
            text = "".join(e["delta"]["text"] for e in events if e["type"] == "content_block_delta")
            return text if orjson.loads(last)["type"] == "message_stop" else None
        text = "".join(choice["delta"].get("content") or "" for e in events for choice in e["choices"])
        return text if last == b"[DONE]" else None


def _user(content: Any) -> Json:
    return {"role": "user", "content": content}


def _numbered(**request: Any) -> Callable[[str], Iterator[bytes]]:
    def bodies(model: str) -> Iterator[bytes]:
        parts = orjson.dumps({"model": model, **request}).split(_SERIAL.encode())
        return ((b"%d" % serial).join(parts) for serial in _serials)

    return bodies


def _asking(prompts: Callable[[], Iterator[str]]) -> Callable[[str], Iterator[bytes]]:
    return lambda model: (orjson.dumps({"model": model, "messages": [_user(text)]}) for text in prompts())


def _short_prompts() -> Iterator[str]:
    """About 17 tokens each."""
    asks = [
        "Write a short note about",
        "Explain the delay of",
        "List three risks for",
        "Summarise the log of",
    ]
    things = ["the freight train", "the signal box", "the ticket machine", "the branch line", "the depot"]
    places = ["near the harbour", "in the old town", "north of the river"]
    for serial, parts in zip(_serials, itertools.cycle(itertools.product(asks, things, places))):
        yield f"{' '.join(parts)}, case {serial}."


def read_prompts(path: Path) -> list[str]:
    """Distinct prompts from JSON lines with a `prompt` field, in a fixed random order."""
    with path.open(encoding="utf-8") as lines:
        prompts = list(dict.fromkeys(json.loads(line)["prompt"].strip() for line in lines if line.strip()))
    random.Random(0).shuffle(prompts)
    return prompts


def _agent_request(path: str, tools: int, rules: int, files: int) -> Json:
    """A coding agent in mid-task: a system prompt, tools, and the files it has read so far."""
    system = "".join(
        f"Rule {n}: read a file before you change it, and keep each edit small.\n" for n in range(rules)
    )
    schema = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
    about = "Reads one file of the project and returns its text with line numbers. " * 6
    messages = [_user("Find out why the timetable export skips the last stop, and fix it.")]
    for n in range(files):
        call, arguments = f"call_{n}", {"path": f"timetable/part_{n}.py"}
        text = "".join(
            f'{i}\tstops[{i}] = Stop("halt {n}-{i}", minutes={i * 3})\n'
            for i in range(48 if rules > 1 else 1)
        )
        text += f"# revision {_SERIAL}" if n == files - 1 else ""
        if path == CHAT:
            function = {"name": "read_0", "arguments": json.dumps(arguments)}
            calls = [{"id": call, "type": "function", "function": function}]
            messages.append({"role": "assistant", "content": None, "tool_calls": calls})
            messages.append({"role": "tool", "tool_call_id": call, "content": text})
        else:
            use = {"type": "tool_use", "id": call, "name": "read_0", "input": arguments}
            messages.append({"role": "assistant", "content": [use]})
            messages.append(_user([{"type": "tool_result", "tool_use_id": call, "content": text}]))
    named = [{"name": f"read_{n}", "description": about} for n in range(tools)]
    if path == MESSAGES:
        return {
            "system": system,
            "messages": messages,
            "tools": [{**t, "input_schema": schema} for t in named],
        }
    return {
        "messages": [{"role": "system", "content": system}, *messages],
        "tools": [{"type": "function", "function": {**tool, "parameters": schema}} for tool in named],
    }


def _large_agent_request(path: str) -> Json:
    requests = (_agent_request(path, tools=20, rules=150, files=files) for files in itertools.count(1))
    return next(request for request in requests if len(orjson.dumps(request)) >= AGENT_BYTES)


def workloads(real_prompts: list[str]) -> list[Workload]:
    unembedded = {"litellm": 20, "portkey": 3}
    question = {"messages": [_user(_QUESTION)]}

    def stream(name: str, title: str, path: str, request: Json) -> Workload:
        bodies = _numbered(**request, stream=True, max_tokens=1024)
        return Workload(name, title, bodies, {"litellm": 15}, path, streamed=True)

    return [
        Workload(
            "tool", "Tool result", _numbered(**_agent_request(CHAT, tools=1, rules=1, files=1)), unembedded
        ),
        Workload("repeated", "Repeated prompt", _numbered(**question), unembedded),
        Workload("named", "Named model", _asking(_short_prompts), unembedded, names_model=True),
        stream("stream", "Stream of 100 chunks", CHAT, question),
        stream("agent", "Stream, 150 kB agent request", CHAT, _large_agent_request(CHAT)),
        stream("translated", "Stream, translated", MESSAGES, question),
        stream("translated-agent", "Stream, translated, 150 kB", MESSAGES, _large_agent_request(MESSAGES)),
        Workload("short", "Routed, short unseen prompts", _asking(_short_prompts), {"litellm": 5}),
        Workload(
            "real", "Routed, real unseen prompts", _asking(lambda: iter(real_prompts)), {"litellm": 2.5}
        ),
    ]
