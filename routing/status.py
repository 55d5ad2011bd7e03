"""Whether the installation's parts are working, from what they have left in the database. It calls no provider."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Min, Q
from django.utils import timezone

from core import heartbeats, store
from core.models import Heartbeat, Job
from routing.activity import first_id_at
from routing.configuration import versions
from routing.configuration.document import Configuration
from routing.models import Activity

RECENT = timedelta(minutes=15)
_MOST_REQUESTS = 2000
# Beat's task waits behind other jobs when every thread is busy.
_QUEUE_STALLED_AFTER = timedelta(minutes=2)


@dataclass(frozen=True)
class Part:
    name: str
    is_up: bool
    # As "host:pid".
    processes: list[str]
    last_seen: datetime | None


@dataclass(frozen=True)
class Queue:
    kind: str
    queued: int
    running: int
    failed_in_last_day: int
    waiting_since: datetime | None
    last_failed_job: str | None


@dataclass(frozen=True)
class ConnectorStatus:
    name: str
    # By its latest call: "ok", "failing", or "idle" if it has had none lately.
    state: str
    answered: int
    failed: int
    last_error: str
    last_failed_request: str


@dataclass(frozen=True)
class Status:
    ok: bool
    problems: list[str]
    database: str
    config_version: int
    parts: list[Part]
    queues: list[Queue]
    connectors: list[ConnectorStatus]


def current() -> Status:
    now, version = timezone.now(), versions.current()
    parts, connectors = _parts(now), _connectors(version.config, now)
    problems = _problems({part.name for part in parts if not part.is_up})
    problems += [
        f"The last call to the connector {one.name} failed." for one in connectors if one.state == "failing"
    ]
    database = "PostgreSQL" if settings.DATABASE_URL else "SQLite"
    return Status(not problems, problems, database, version.number, parts, _queues(now), connectors)


def _parts(now: datetime) -> list[Part]:
    beats, parts = list(Heartbeat.objects.order_by("process")), []
    for role in (heartbeats.WEB, heartbeats.WORKER, heartbeats.BEAT, heartbeats.QUEUE):
        patience = _QUEUE_STALLED_AFTER if role == heartbeats.QUEUE else heartbeats.SILENT_AFTER
        own = [beat for beat in beats if beat.role == role]
        alive = [beat.process for beat in own if now - beat.at < patience]
        last_seen = max((beat.at for beat in own), default=None)
        parts.append(Part(role, bool(alive) or role == heartbeats.WEB, list(filter(None, alive)), last_seen))
    if settings.REDIS_URL:
        answers = not store.redis_fault()
        parts.append(Part("redis", answers, [], now if answers else None))
    return parts


def _problems(down: set[str]) -> list[str]:
    meanings = {
        "redis": "Redis does not answer. Jobs wait, and each web process counts rate limits by itself.",
        heartbeats.WORKER: "No worker is running, so jobs wait. Start `turnout worker`.",
        heartbeats.BEAT: "Beat is not running, so tuning, grading and clean-up do not start. Start `turnout beat`.",
    }
    if down == {heartbeats.QUEUE}:
        return [
            "Beat's tasks have not reached a worker lately. They have just started, are busy, or use another broker."
        ]
    return [meaning for name, meaning in meanings.items() if name in down]


def _queues(now: datetime) -> list[Queue]:
    waiting = Q(state=Job.State.QUEUED)
    failed = Q(state=Job.State.FAILED, finished_at__gt=now - timedelta(days=1))
    rows = (
        Job.objects.filter(Q(state__in=Job.UNFINISHED) | failed)
        .values("kind")
        .annotate(
            queued=Count("pk", filter=waiting),
            running=Count("pk", filter=Q(state=Job.State.RUNNING)),
            failed_in_last_day=Count("pk", filter=failed),
            waiting_since=Min("created_at", filter=waiting),
        )
    )
    latest = dict(Job.objects.filter(failed).order_by("finished_at").values_list("kind", "pk"))
    ids = {kind: str(pk) for kind, pk in latest.items()}
    return [Queue(**row, last_failed_job=ids.get(row["kind"])) for row in rows.order_by("kind")]


def _connectors(config: Configuration, now: datetime) -> list[ConnectorStatus]:
    connector_of = {model.name: model.connector for model in config.models}
    entries = Activity.objects.filter(id__gte=first_id_at(now - RECENT)).order_by("-id")[:_MOST_REQUESTS]
    answered, failed = Counter[str](), Counter[str]()
    states: dict[str, str] = {}
    errors: dict[str, tuple[str, str]] = {}
    columns = ("id", "model", "connector", "outcome", "status", "error", "details__failovers")
    for entry_id, model, served_by, outcome, status, error, failovers in entries.values_list(*columns):
        failures = {attempt["model"]: attempt["error"] for attempt in failovers or ()}
        if outcome == Activity.Outcome.ANSWERED:
            answered[served_by] += 1
            states.setdefault(served_by, "ok")
        # A request that the provider rejects as malformed says nothing of the provider.
        elif outcome == Activity.Outcome.FAILED and status >= 500:
            failures.setdefault(model, error)
        for name, why in failures.items():
            if connector := connector_of.get(name):
                failed[connector] += 1
                states.setdefault(connector, "failing")
                errors.setdefault(connector, (why, entry_id))
    return [
        ConnectorStatus(
            name, states.get(name, "idle"), answered[name], failed[name], *errors.get(name, ("", ""))
        )
        for name in (connector.name for connector in config.connectors)
    ]
