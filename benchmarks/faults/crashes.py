"""Kills each part of the installation in turn under load, and then checks the books."""

import math
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx2 as httpx
from django.conf import settings
from django.db.models import Count, Sum
from django.utils import timezone

from benchmarks.faults.team import Team, down
from benchmarks.faults.traffic import MARKER, NOTE, Sent, Traffic
from benchmarks.gateway.report import Verdict as Check
from core.models import Heartbeat, Job
from graders.agents import create_agent
from graders.capture import keys
from graders.models import Agent, State
from routing.models import Activity, ConfigVersion, UsageTotal
from tests.support.graders import published_grader, scripted_grader
from tests.support.installation import GREETING, SNIPPET, TESTER, eventually
from tests.support.providers import Answer
from tests.support.tuning import changes, label, near
from tuning import runs

DOWN_SECONDS, RECOVERY_SECONDS = 6, 6
# Each scripted answer takes 15.
TOKEN_BUDGET = 150
_PATIENCE_SECONDS = 120


@contextmanager
def frozen(server: Any) -> Iterator[None]:
    """It keeps its connections open and answers nothing, as when its host is cut off."""
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def _set_up(team: Team) -> Agent:
    budgets = [("app", 10**12), ("thrifty", TOKEN_BUDGET)]
    team.configure(
        Budgets=[{"Scope": "Key", "Name": name, "Tokens": tokens} for name, tokens in budgets],
        DefaultSimilarityThreshold=0.9,
        Tuning={"MinimumPrompts": 3},
        Middleware={"Judge": {"Model": "t4", "SampleRate": 0.02}},
    )
    label(near(SNIPPET, 3), 2)
    agent = create_agent(TESTER, "desk")
    team.remote.respond = scripted_grader
    # `published_grader` runs the alignment itself, which a worker must not take first.
    with down(*team.workers):
        published_grader(agent, model="t3")
    # Slow verdicts keep a job running at every moment.
    team.remote.respond = lambda request: (
        Answer(scripted_grader(request), delay=1.5) if "response_format" in request.body else Answer()
    )
    return agent


def run(team: Team) -> Iterator[Check]:
    agent = _set_up(team)
    captured, thrifty = team.add_key("captured"), team.add_key("thrifty")
    keys.start(TESTER, agent, "captured", idle_seconds=2)
    postgres, redis, web = team.postgres, team.redis, team.webs[0]

    def working(worker: Any) -> Any:
        eventually(Job.objects.filter(state=Job.State.RUNNING).exists, 60)
        return down(worker)

    faults: list[tuple[str, Callable[[], Any], Callable[[Sent], bool]]] = [
        ("A web process killed", lambda: down(web), lambda sent: sent.web is web),
        ("One worker killed", lambda: working(team.workers[0]), _none),
        ("The other worker killed", lambda: working(team.workers[1]), _none),
        ("Beat killed", lambda: down(team.beat), _none),
        ("Redis killed", lambda: down(redis), _none),
        ("Redis frozen", lambda: frozen(redis), _none),
        ("PostgreSQL killed", lambda: down(postgres), _none),
        (
            "Both killed",
            lambda: down(redis, postgres),
            lambda sent: sent.is_local_only and sent.status == 503,
        ),
    ]
    spans = []
    with Traffic(team, agent.name, captured) as traffic:
        time.sleep(RECOVERY_SECONDS)
        for title, fault, _ in faults:
            began = time.monotonic()
            with fault():
                if title == "PostgreSQL killed":
                    yield _budget_holds(team, thrifty)
                # Longer than the admin API waits for the database.
                time.sleep(DOWN_SECONDS * (2 if title == "PostgreSQL killed" else 1))
            time.sleep(RECOVERY_SECONDS)
            spans.append((began - 1, time.monotonic() - 1))
        last_fault = timezone.now()
    for (title, _, may_fail), (began, ended) in zip(faults, spans, strict=True):
        yield _answers(title, [sent for sent in traffic.sent if began <= sent.at < ended], may_fail)
    yield _settles(agent, last_fault)
    yield from _books(team, traffic, agent)


def _none(_: Sent) -> bool:
    return False


def _answers(title: str, sent: list[Sent], may_fail: Callable[[Sent], bool]) -> Check:
    failed = [one for one in sent if one.status != 200]
    slowest = max(one.seconds for one in sent)
    measured = f"{len(sent) - len(failed):,} of {len(sent):,} answered, the slowest in {slowest:.1f} s"
    statuses = Counter(one.status or "no connection" for one in failed)
    measured += "".join(f"; {count} got {status}" for status, count in statuses.items())
    target = "all answered" if may_fail is _none else "all others answered"
    return Check(title, measured, target, all(map(may_fail, failed)))


def _budget_holds(team: Team, key: str) -> Check:
    """A request that the budget keeps waiting is given up on."""
    answered = 0
    with suppress(httpx.HTTPError):
        while answered < 30:
            web = team.webs[answered % 2]
            body = {"model": "auto", "max_tokens": 5, "messages": [{"role": "user", "content": GREETING}]}
            web.http.post(
                "/v1/chat/completions", json=body, headers={"x-api-key": key}, timeout=3
            ).raise_for_status()
            answered += 1
    measured = f"{answered * 15} tokens spent of {TOKEN_BUDGET}"
    return Check("A budget without PostgreSQL", measured, "holds", answered * 15 == TOKEN_BUDGET)


def _settles(agent: Agent, since: Any) -> Check:
    unfinished = Job.objects.filter(state__in=Job.UNFINISHED)
    recurs = Heartbeat.objects.filter(role="queue", at__gt=since)
    pending = agent.verdicts.filter(state=State.PENDING)
    # A faster machine leaves more to grade, so the wait ends only when the backlog has stopped shrinking.
    fewest, gives_up = math.inf, math.inf
    while time.monotonic() < gives_up:
        time.sleep(0.5)
        if (waiting := pending.count()) < fewest:
            fewest, gives_up = waiting, time.monotonic() + _PATIENCE_SECONDS
        if recurs.exists() and not waiting and not unfinished.exists():
            break
    # A tuning run gives way to an admin who keeps changing the configuration, as this one does.
    gave_way = Job.objects.filter(kind=runs.JOB, error__contains="kept changing")
    not_done = Job.objects.exclude(state=Job.State.DONE).exclude(pk__in=gave_way)
    left = Counter(not_done.values_list("kind", "state", "error"))
    measured = (
        f"{Job.objects.filter(attempt__gt=1).count()} taken over, {gave_way.count()} tuning runs gave way, "
        f"{left.total()} failed or unfinished {dict(left) or ''}"
    )
    return Check(
        "Jobs", measured.strip(), "all end, and recurring work goes on", not left and recurs.exists()
    )


def _books(team: Team, traffic: Traffic, agent: Agent) -> Iterator[Check]:
    answered = {sent.id for sent in traffic.sent if sent.status == 200}
    journal = settings.DATA_DIR / "journal"
    eventually(lambda: not any(journal.glob("*.jsonl")))
    records = Activity.objects.filter(client__in=["app", "captured"])
    missing = answered - set(records.filter(outcome="answered").values_list("id", flat=True))
    totals = UsageTotal.objects.filter(client__in=["app", "captured"], span="day")
    excess = totals.aggregate(n=Sum("requests"))["n"] - records.count()
    measured = f"{len(answered):,} answered, {len(missing)} without a record, {excess} counted twice"
    is_whole = not (missing or excess or any(journal.glob("*.rejected")))
    yield Check("Usage records", measured, "one each", is_whole)

    imported = agent.conversations.filter(external_id__in=traffic.conversations)
    counts = Counter(imported.annotate(n=Count("verdicts")).values_list("n", flat=True))
    public = agent.verdicts.filter(conversation__in=imported, conversation__local_only=False)
    unruled = public.exclude(state__in=[State.PASS, State.FAIL]).count()
    measured = (
        f"{counts[1]} of {len(traffic.conversations)} imported conversations have one; {unruled} unruled"
    )
    yield Check("Verdicts", measured, "one each", 0 < counts[1] == len(traffic.conversations) and not unruled)

    notes = Counter(ConfigVersion.objects.filter(reason__startswith=NOTE).values_list("reason", flat=True))
    lost, doubled = len(set(traffic.notes) - set(notes)), notes.total() - len(notes)
    tuned = ConfigVersion.objects.filter(actor="auto-tune").count()
    doubled += abs(tuned - len({change.version for change in changes() if change.version}))
    measured = f"{len(traffic.notes)} by the admin, {tuned} by tuning; {lost} lost, {doubled} doubled"
    yield Check("Configuration versions", measured, "one each", bool(notes) and not (lost or doubled))

    local, leaked = (sum(MARKER in one.text for one in stub.requests) for stub in (team.local, team.remote))
    measured = f"{local:,} requests at the local provider, {leaked} at the remote one"
    yield Check("Local-only text", measured, "none leaves", local > 0 and not leaked)

    statuses = Counter(traffic.api_statuses)
    measured = f"{statuses.total()} calls, {statuses[503]} got 503, {statuses[500]} got 500"
    yield Check("The admin API meanwhile", measured, "no 500", not statuses[500])
