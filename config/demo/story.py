"""What a team would do in its first month, done through the gateway and the admin API."""

import secrets
import socket
import time
from collections.abc import Callable
from functools import partial
from itertools import count, islice
from typing import Any

from accounts import links, members, tokens
from accounts.audit import Actor
from accounts.models import Role
from config import web
from config.demo import backdating, provider, traffic
from config.demo.helpdesk import BRUSH_OFF, FAULTS, GUESS, REFUND
from core.errors import Refused
from feedback import reliability

OWNER, REVIEWERS = "owner@example.com", ("reviewer-a@example.com", "reviewer-b@example.com")
_AGENT = "/api/agents/helpdesk"
_ROUTE = "customer-support"
_REVIEWED = range(1000, 1230)


def tell(listener: socket.socket) -> None:
    address, password, actor = web.local_address(listener), secrets.token_urlsafe(9), Actor.system("demo")
    owner = links.redeem(str(links.first_owner_link()).rpartition("/")[2], password, OWNER)
    for reviewer in REVIEWERS:
        members.invite(actor, reviewer, Role.READ_ONLY, is_reviewer=True)
    welcome = f"\nThe demo's portal is at {address}\nSign in as {OWNER} with the password {password}\n"
    print(welcome, flush=True)
    try:
        story = Story(traffic.Client(address, tokens.create_token(actor, owner, "demo")[1]))
        for doing, step in (
            ("Sending synthetic prompts and helpdesk conversations", story.send_traffic),
            ("Reviewing, grouping failures, aligning and publishing graders", story.build_graders),
            ("Evaluating and tuning the router", story.tune),
            ("Running two rollouts", story.roll_out),
            ("Sending today's prompts", partial(story.send_prompts, 6)),
        ):
            print(f"{doing}...", flush=True)
            step()
        print(f"{welcome}Every page is filled. Ctrl-C stops the demo and deletes its data.", flush=True)
        story.keep_busy()
    except (Refused, OSError) as error:
        # The socket closes first when the demo is asked to stop.
        if listener.fileno() != -1:
            print(f"The demo sends no more traffic. {error}", flush=True)


def _wait_for(check: Callable[[], Any]) -> None:
    while not check():
        time.sleep(0.3)


class Story:
    def __init__(self, api: traffic.Client) -> None:
        self.api = api
        self.chat, self.coding, self.reports, self.helpdesk = (
            traffic.Client(api.address, api("POST", "/api/keys", {"name": name})["secret"])
            for name in ("team-chat", "coding-agent", "nightly-report", "helpdesk")
        )
        self.ticket = partial(traffic.ticket, self.helpdesk)
        self.prompt_numbers, self.ticket_numbers = count(), count(_REVIEWED.stop)

    def send_traffic(self) -> None:
        current = self.api("GET", "/api/config")["config"]
        support = {"Name": _ROUTE, "Tier": 3, "Description": "Orders, returns and payments."}
        self._configure(
            "Add the stub provider and a route for the helpdesk",
            Connectors=[{"Name": "stub", "BaseUrl": provider.start()}],
            Models=[
                {"Name": name, "Connector": "stub", "Model": name}
                | dict(zip(("Tier", "InputPrice", "OutputPrice"), terms, strict=True))
                for name, terms in provider.MODELS.items()
            ],
            Routes=[*current["Routes"], support | {"Utterances": [*map(traffic.question, range(100, 140))]}],
            Middleware={"Judge": {"Enabled": True, "Model": "stub-medium", "SampleRate": 0.1}},
            # Learning waits for its step, when there is something to learn from.
            Tuning={"Mode": "Off"},
        )
        outcomes = [{"key": "resolved", "good": True}, {"key": "escalated", "good": False}]
        self.api("POST", "/api/agents", {"name": "helpdesk", "outcomes": outcomes})
        self.api("POST", f"{_AGENT}/capture", {"key": "helpdesk", "idleSeconds": 2})
        self.faults = traffic.together(self.ticket, _REVIEWED)
        self.send_prompts(400)
        reliability.review()
        self.send_prompts(300)
        _wait_for(lambda: not self.api("GET", f"{_AGENT}/capture")["waitingOutcomes"])
        backdating.spread_conversations(days=7)

    def build_graders(self) -> None:
        first, second = REVIEWERS
        seen = list(zip(_REVIEWED, self.faults, strict=True))
        # The second reviewer reads every fourth, and minds an invented date less.
        opinions = [(first, *one) for one in seen] + [
            (second, number, None if fault is GUESS and number % 8 else fault) for number, fault in seen[::4]
        ]
        reviews = [
            {"conversation": f"ticket-{number}", "reviewer": reviewer, "verdict": "pass"}
            | ({"verdict": "fail", "critique": f"{fault.critique} (Order {number}.)"} if fault else {})
            for reviewer, number, fault in opinions
        ]
        self.api("POST", f"{_AGENT}/reviews", reviews)
        self._job(f"{_AGENT}/grouping", {"model": "stub-large"})
        proposed = self.api("GET", f"{_AGENT}/grouping")["categories"]
        categories = [one | {"critical": one["key"] == REFUND.key} for one in proposed]
        self.api("POST", f"{_AGENT}/criteria", {"categories": categories})
        for fault in FAULTS:
            rule = {"model": None, "rules": [{"kind": "neverSays", "value": "full refund"}]}
            draft = rule if fault is REFUND else {"model": "stub-small", "rules": []}
            self.api("PUT", f"{_AGENT}/graders/{fault.key}/draft", draft)
        self._job(f"{_AGENT}/alignment")
        for fault in FAULTS:
            self.api("POST", f"{_AGENT}/graders/{fault.key}/publish")
            self.api("POST", f"{_AGENT}/graders/{fault.key}/backfill")

    def tune(self) -> None:
        backdating.spread_requests(("team-chat", "coding-agent"), days=29)
        self.api("POST", "/api/evaluation/set", traffic.CASES[::2] + traffic.MISSES)
        traffic.together(partial(traffic.ask, self.reports, self.reports), range(8))
        usage = self.api("GET", "/api/usage?key=nightly-report")
        nearly_used = int(round((usage["inputTokens"] + usage["outputTokens"]) / 0.87, -4))
        budgets = [
            {"Scope": "Key", "Name": "nightly-report", "Tokens": nearly_used},
            {"Scope": "Connector", "Name": "stub", "Money": 500},
        ]
        self._configure("Set budgets, and start learning", Budgets=budgets, Tuning={"ModelTrialRate": 0.3})
        self._job("/api/tuning/run?background=true")
        self.api("POST", "/api/evaluate?calibrate=true&background=true")
        self.api("POST", "/api/evaluate/learn?background=true")
        self.api("GET", "/api/routes/health?background=true")
        self.api("POST", "/api/evaluate/compare?background=true", {"embeddings": {"Provider": "Hashing"}})
        self.send_prompts(25)

    def roll_out(self) -> None:
        """The cheapest model promises refunds, and fails. The next passes, and is the visitor's to promote."""
        self.api("PUT", f"{_AGENT}/teaching", {"categories": [BRUSH_OFF.key]})
        for tier in (1, 2):
            current = self.api("GET", "/api/config")
            for route in current["config"]["Routes"]:
                route["Tier"] = tier if route["Name"] == _ROUTE else route["Tier"]
            self.api("PUT", "/api/config/draft", {"config": current["config"]})
            staged = self.api("POST", "/api/config/draft/stage", {"note": f"The helpdesk on tier {tier}"})
            arms = {"control": current["version"], "candidate": staged["version"], "share": 0.5}
            terms = arms | {"margin": 0.1, "outcomes": [{"key": "resolved", "margin": 0.25}]}
            self._run_rollout(self.api("POST", f"{_AGENT}/rollouts", terms)["id"])

    def send_prompts(self, many: int) -> None:
        traffic.together(partial(traffic.ask, self.chat, self.coding), islice(self.prompt_numbers, many))

    def keep_busy(self) -> None:
        while True:
            time.sleep(5)
            self.ticket(next(self.ticket_numbers))
            self.send_prompts(1)

    def _run_rollout(self, number: int) -> None:
        """In waves, so that its page shows the intervals narrowing."""
        while self.api("GET", f"{_AGENT}/rollouts/{number}")["state"] == "running":
            traffic.together(self.ticket, islice(self.ticket_numbers, 16))
            time.sleep(0.6)

    def _configure(self, note: str, **sections: Any) -> None:
        current = self.api("GET", "/api/config")
        change = {"config": current["config"] | sections, "baseVersion": current["version"], "note": note}
        self.api("PUT", "/api/config", change)

    def _job(self, path: str, body: Any = None) -> None:
        job = f"/api/jobs/{self.api('POST', path, body)['job']}"
        _wait_for(lambda: self.api("GET", job)["state"] in ("done", "failed"))
        if error := self.api("GET", job)["error"]:
            raise Refused(error)
