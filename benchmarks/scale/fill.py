"""The synthetic installation: its configuration, evaluation set, traffic and history."""

import time
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from accounts.audit import Actor
from accounts.keys import create_key
from accounts.models import AuditEntry, Member, Role
from benchmarks.scale import fill_agent
from benchmarks.scale.texts import CASES, ROUTES, Texts, route_name, tier_of
from core.models import Job
from evaluation import EvaluationSet, runs, sets
from evaluation.utterances import with_utterances
from feedback import reliability
from feedback.models import Feedback
from feedback.recording import Subject
from routing import activity
from routing.configuration import drafts, versions
from routing.configuration.document import Configuration
from routing.tasks import forget_expired
from tuning.models import Change

ENTRIES, JOBS, AUDITED, VERSIONS = 1_000_000, 100_000, 100_000, 100
DAYS = 30
MODELS = {1: ("tiny", 0.1), 2: ("small", 0.8), 3: ("medium", 3), 4: ("large", 5)}
KEYS = [f"app-{number}" for number in range(1, 21)]
ACTOR = Actor.command_line()
_BATCH = 5000


def run(size: float) -> None:
    texts = Texts(1)
    Member.objects.create(email="owner@example.com", role=Role.OWNER)
    for name in KEYS:
        create_key(ACTOR, name)
    _configure(texts, size)
    sets.replace_all(ACTOR, EvaluationSet.of(texts.cases(CASES * size)))
    _add_traffic(texts, round(ENTRIES * size))
    fill_agent.fill(size)
    _add_history(size)
    # This also stores the vectors, as an installation in use has them.
    runs.perform(ACTOR, runs.Run(runs.Kind.EVALUATE, calibrate=True))
    reliability.review()
    forget_expired()
    if connection.vendor == "postgresql":
        # What autovacuum would have done by now.
        connection.cursor().execute("VACUUM ANALYZE")


def _adding(route: str, text: str, config: Configuration) -> Configuration:
    return with_utterances(config, {route: [text]})


def _configure(texts: Texts, size: float) -> None:
    document = {
        "Connectors": [{"Name": "synthetic", "BaseUrl": "http://127.0.0.1:9/v1"}],
        "Models": [
            {"Name": name, "Model": name, "Connector": "synthetic", "Tier": tier}
            | {"InputPrice": price, "OutputPrice": 5 * price}
            for tier, (name, price) in MODELS.items()
        ],
        "Routes": texts.routes(size),
        "Budgets": [{"Scope": "Key", "Name": key, "Money": 1_000_000} for key in KEYS],
    }
    versions.apply(ACTOR, document, source="api")
    drafts.edit(ACTOR, partial(_adding, route_name(0), texts.prompt(0)))
    count = round(VERSIONS * size)
    for number in range(count):
        route, text = route_name(number % ROUTES), texts.prompt(number % ROUTES)
        version = versions.edit(ACTOR, partial(_adding, route, text), source="tuning")
        learned = {"kind": "utterance", "state": "applied", "route": route, "new": text, "why": "Synthetic."}
        at = timezone.now() - timedelta(days=DAYS * (1 - number / count))
        Change.objects.create(**learned, version=version.number, created_at=at, applied_at=at)


def _entry(texts: Texts, moment: float) -> dict[str, Any]:
    draw = texts.draw
    topic, failed, score = draw.randrange(ROUTES), draw.random() < 0.01, draw.uniform(0.2, 0.9)
    matched = score > 0.27
    tier = tier_of(topic) if matched else 3
    model, price = MODELS[tier]
    tokens_in, tokens_out = (0, 0) if failed else (draw.randint(20, 6000), draw.randint(10, 900))
    return {
        "id": f"{int(moment * 1e6):014x}{draw.getrandbits(72):018x}",
        "created_at": moment,
        "client": draw.choice(KEYS),
        "protocol": "chat",
        "requested_model": "auto",
        "config_version": 2,
        "preview": texts.prompt(topic)[:160],
        # Most real prompts are longer than their preview.
        "preview_cut": draw.random() < 0.6,
        "route": route_name(topic) if matched else "",
        "tier": tier,
        "reason": "SemanticMatch" if matched else "NoMatchFallback",
        "similarity": score,
        "by_router": True,
        "conversation": f"{draw.getrandbits(48):012x}",
        "first_turn": draw.random() < 0.4,
        "model": model,
        "connector": "synthetic",
        "model_tier": tier,
        "sticky": draw.random() < 0.2,
        "outcome": "failed" if failed else "answered",
        "status": 502 if failed else 200,
        "duration_ms": draw.randint(200, 2000 * tier),
        "input_tokens": tokens_in,
        "output_tokens": tokens_out,
        "cost": (tokens_in + 5 * tokens_out) * price / 1e6,
        "details": {
            "scores": [[route_name(topic), score], [route_name((topic + 1) % ROUTES), score / 2]],
            "prices": {"input": price, "output": 5 * price, "cacheRead": price, "cacheWrite": price},
        },
    }


def _add_traffic(texts: Texts, count: int) -> None:
    draw, step = texts.draw, DAYS * 86400 / count
    first = time.time() - count * step
    for start in range(0, count, _BATCH):
        entries = [_entry(texts, first + n * step) for n in range(start, min(start + _BATCH, count))]
        if start == 0:
            # Rare values occur only in the oldest entry, so that a scan from the newest would read everything.
            entries[0] |= dict.fromkeys(("route", "model", "client", "conversation"), "rare")
            entries[0] |= dict.fromkeys(("trial", "local_only", "degraded"), True)
            entries[0] |= {"reason": "RetryEscalation", "tier": 5, "outcome": "cancelled"}
        subjects = [
            Subject(one["id"], one["id"], one["client"], one["route"], one["model"], one["tier"], one["tier"])
            for one in entries
            if one["outcome"] == "answered" and draw.random() < 0.03
        ]
        with transaction.atomic():
            activity.store(entries)
            Feedback.objects.bulk_create(
                Feedback(
                    **one.columns(draw.choice(["Retried", "Corrected"]), "Synthetic.", one.one_tier_more(4))
                )
                for one in subjects
            )


def _add_history(size: float) -> None:
    """What a month of conversations leaves behind, when each is sent and graded on its own."""
    now, agent = timezone.now(), fill_agent.AGENT
    ended = {"state": Job.State.DONE, "expires_at": now, "finished_at": now}
    Job.objects.bulk_create(
        (
            Job(kind="grade-production", subject="1", actor="graders", **ended)
            for _ in range(round(JOBS * size))
        ),
        _BATCH,
    )
    AuditEntry.objects.bulk_create(
        (
            AuditEntry(actor="owner@example.com", action="conversation.import", target=agent)
            for _ in range(round(AUDITED * size))
        ),
        _BATCH,
    )
