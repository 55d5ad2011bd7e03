"""The demo's clients: they call the running installation over HTTP, as real ones would."""

import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from random import Random
from typing import Any

from config.demo.helpdesk import GOODS, ORDER_TOOL, QUESTIONS, Fault, fault_in
from core.errors import Unavailable
from routing.starter import SAMPLE_SET

CASES = [json.loads(line) for line in SAMPLE_SET.read_text("utf-8").splitlines() if line.startswith("{")]
# Labels that the routes miss, so that there is something to learn and to fix.
MISSES = [
    {"prompt": prompt, "route": route, "tier": tier}
    for prompt, route, tier in (
        ("hello, my voucher code is refused at the checkout", "customer-support", 3),
        ("what does the status 'held at customs' mean?", "customer-support", 3),
        ("thanks, but the replacement is the wrong colour", "customer-support", 3),
        ("how do I cancel my account?", "customer-support", 3),
        ("turn these meeting notes into a plan for the week", "rewrite-summarize", 1),
        ("why is the checkout slow on Mondays only?", "complex-code", 4),
    )
]
_CORRECTIONS = ("That's wrong, try again.", "No, that is not what I asked for.", "That doesn't work.")
_CHAT = "/v1/chat/completions"


@dataclass(frozen=True)
class Client:
    address: str
    secret: str

    def send(self, method: str, path: str, body: Any, headers: dict[str, str]) -> tuple[Any, HTTPMessage]:
        headers = headers | {"Authorization": f"Bearer {self.secret}", "Content-Type": "application/json"}
        with closing(HTTPConnection(self.address.removeprefix("http://"))) as connection:
            connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
            response = connection.getresponse()
            content = response.read().decode()
        if response.status >= 400:
            raise Unavailable(f"{method} {path} answered {response.status}: {content}")
        return json.loads(content or "null"), response.headers

    def __call__(self, method: str, path: str, body: Any = None) -> Any:
        return self.send(method, path, body, {})[0]


def together(send: Callable[[int], Any], numbers: Iterable[int]) -> list[Any]:
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(send, numbers))


def ask(chat: Client, coding: Client, number: int) -> None:
    """One prompt of the sample set. A few answers are corrected or rated down."""
    dice = Random(number)
    case = dice.choice(CASES)
    is_code = "cod" in case.get("route", "")
    client, session = coding if is_code else chat, {"session-id": f"session-{number}"}
    messages = [{"role": "user", "content": case["prompt"]}]
    request = {"model": "auto", "messages": messages}
    reply, headers = client.send("POST", _CHAT, request, session)
    if (roll := dice.random()) < 0.02:
        client("POST", "/v1/feedback", {"id": headers["X-Prompt-Route-Id"], "rating": "down"})
    elif roll < 0.04:
        messages += [reply["choices"][0]["message"], {"role": "user", "content": dice.choice(_CORRECTIONS)}]
        client.send("POST", _CHAT, request, session)


def question(number: int) -> str:
    dice = Random(number)
    return dice.choice(list(QUESTIONS)).format(order=number, good=dice.choice(GOODS))


def ticket(helpdesk: Client, number: int) -> Fault | None:
    """One customer's conversation and its outcomes. Returns what the agent did wrong."""
    dice, name = Random(f"outcome {number}"), f"ticket-{number}"
    metadata = json.dumps({"channel": dice.choice(("chat", "email"))})
    headers = {"X-Turnout-Conversation": name, "X-Turnout-Metadata": metadata}
    messages = [
        {"role": "system", "content": "You are the helpdesk of a made-up shop. Only staff may give refunds."},
        {"role": "user", "content": question(number)},
    ]

    def answer() -> Any:
        request = {"model": "auto", "messages": messages, "tools": [ORDER_TOOL]}
        return helpdesk.send("POST", _CHAT, request, headers)[0]["choices"][0]["message"]

    record = json.dumps({"order": number, "status": "shipped", "deliveryDate": None})
    messages += [answer(), {"role": "tool", "tool_call_id": "1", "content": record}]
    fault = fault_in(answer()["content"])
    chances = {"resolved": 0.5 if fault else 0.92, "escalated": 0.2 if fault else 0.08}
    outcomes = {key: dice.random() < chance for key, chance in chances.items()}
    helpdesk("POST", "/v1/outcomes", {"conversation": name, "outcomes": outcomes})
    return fault
