"""Steady use of an installation, by applications and by an admin, with a note of all that was acknowledged."""

import itertools
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import httpx2 as httpx

from benchmarks.faults.team import Team, Web
from tests.support.agents import exchange
from tests.support.graders import INSULT, POLITE
from tests.support.installation import GREETING, PUZZLE, SNIPPET

# Part of every local-only text, and of no other.
MARKER = "hushmark"
NOTE = "change "


@dataclass(frozen=True)
class Sent:
    at: float
    web: Web
    is_local_only: bool
    # 0 if the connection failed.
    status: int
    seconds: float
    id: str


class Traffic:
    def __init__(self, team: Team, agent: str, captured_key: str) -> None:
        self._team, self._agent, self._captured_key = team, agent, captured_key
        self.sent: list[Sent] = []
        self.notes: list[str] = []
        self.conversations: list[str] = []
        self.api_statuses: list[int] = []
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        steps = [(self._ask, 0.05)] * 3 + [(self._confide, 0.1)] * 2
        steps += [(self._change_configuration, 1), (self._import, 1), (self._start_jobs, 2)]
        self._threads = [threading.Thread(target=self._repeat, args=step) for step in steps]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, step: Callable[[Web, Web, int], None], pause: float) -> None:
        for number in itertools.count():
            if self._stopping.wait(pause):
                return
            with suppress(httpx.TransportError):
                step(self._team.webs[number % 2], self._team.webs[1 - number % 2], number)

    def _chat(self, web: Web, *texts: str, is_local_only: bool = False, **options: Any) -> bool:
        began, status, id = time.monotonic(), 0, ""
        with suppress(httpx.TransportError):
            reply = web.chat(*texts, **options)
            is_cut = reply.status_code == 200 and options.get("stream") and "[DONE]" not in reply.text
            status, id = 0 if is_cut else reply.status_code, reply.headers.get("x-prompt-route-id", "")
        self.sent.append(Sent(began, web, is_local_only, status, time.monotonic() - began, id))
        return status == 200

    def _ask(self, web: Web, _: Web, number: int) -> None:
        prompt = f"{(GREETING, SNIPPET, PUZZLE)[number % 3]} {secrets.token_hex(4)}"
        self._chat(web, prompt, stream=number % 4 < 2, key=None if number % 7 else self._captured_key)

    def _confide(self, web: Web, other: Web, _: int) -> None:
        """Tells one process a secret, and at once has the other, which was not told, quote it and follow it up."""
        secret, session = f"{MARKER} {secrets.token_hex(20)}", {"session-id": secrets.token_hex(8)}
        if self._chat(web, f"@local {secret}", headers=session, is_local_only=True):
            self._chat(other, f"Write a title for this: {secret}", is_local_only=True)
            self._chat(other, f"and what of the {MARKER}?", headers=session, is_local_only=True)

    def _api(self, web: Web, method: str, path: str, body: Any = None) -> Any:
        reply = web.api.request(method, path, json=body)
        self.api_statuses.append(reply.status_code)
        return reply.json() if reply.is_success else None

    def _change_configuration(self, web: Web, other: Web, number: int) -> None:
        if current := self._api(web, "GET", "config"):
            current["config"]["Models"][3]["OutputPrice"] = 20 + number
            change = {
                "config": current["config"],
                "baseVersion": current["version"],
                "note": f"{NOTE}{number}",
            }
            if self._api(other, "PUT", "config", change):
                self.notes.append(change["note"])

    def _import(self, web: Web, _: Web, number: int) -> None:
        names = [f"ticket-{number}-{n}" for n in range(4)]
        answers = itertools.cycle([INSULT, POLITE])
        rows = [{"id": name, "messages": exchange(f"Where is {name}?", next(answers))} for name in names]
        secret = exchange(f"Where is {MARKER} {number}?")
        rows.append({"id": f"private-{number}", "messages": secret, "localOnly": True})
        if self._api(web, "POST", f"agents/{self._agent}/conversations?background=true", rows):
            self.conversations += [row["id"] for row in rows]

    def _start_jobs(self, web: Web, _: Web, number: int) -> None:
        self._api(web, "POST", "evaluate?background=true" if number % 3 else "tuning/run?background=true")
