"""Keeps each model's score on each kind of work, and tells the router which to leave out of what."""

from collections import defaultdict
from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core.errors import NotFound
from core.notices import Kind, notify
from feedback import exclusion, queries
from feedback.exclusion import Work
from feedback.models import Standing
from feedback.queries import Tally
from routing import steering
from routing.configuration import versions
from routing.configuration.document import Configuration
from routing.models import Activity


def standings() -> list[Standing]:
    """As of the last review."""
    return list(Standing.objects.filter(Q(turns__gt=0) | Q(excluded_until__gt=timezone.now())))


def excluded() -> list[Standing]:
    return list(Standing.objects.filter(excluded_until__gt=timezone.now()))


def review(now: datetime | None = None) -> None:
    now = now or timezone.now()
    config = versions.current().config
    settings = config.middleware.reliability
    # Counting may take seconds, so it holds no lock.
    fresh_starts = _fresh_starts(now)
    tallies = _count(now - settings.window, fresh_starts) if settings.enabled else {}
    with transaction.atomic():
        # Reviews and `offer_again` queue on this lock. If either input has changed, the next review counts anew.
        if versions.lock().config == config and _fresh_starts(now) == fresh_starts:
            _store(tallies, fresh_starts, config, now)
            _publish(now)


def _fresh_starts(now: datetime) -> dict[Work, datetime]:
    starts = {}
    for row in Standing.objects.all():
        ended = row.excluded_until if row.excluded_until and row.excluded_until <= now else None
        if start := ended or row.counted_from:
            starts[Work(row.model, row.route)] = start
    return starts


def _count(window_start: datetime, fresh_starts: dict[Work, datetime]) -> dict[Work, Tally]:
    tallies = _by_work(queries.decisions(window_start))
    recounts = defaultdict(list)
    for work, start in fresh_starts.items():
        if start > window_start:
            recounts[work.model, start].append(work)
    for (model, start), works in recounts.items():
        recent = _by_work(queries.decisions(start).filter(model=model))
        tallies |= {work: recent[work] for work in works}
    return tallies


def _by_work(entries: QuerySet[Activity]) -> dict[Work, Tally]:
    tallies: dict[Work, Tally] = defaultdict(Tally)
    for (model, route, has_tools), tally in queries.tallies(entries, "model", "route", "has_tools").items():
        if route:
            tallies[Work(model, route)] += tally
        if has_tools:
            tallies[Work(model, "")] += tally
    return tallies


def _store(
    tallies: dict[Work, Tally], fresh_starts: dict[Work, datetime], config: Configuration, now: datetime
) -> None:
    settings = config.middleware.reliability
    models = {model.name for model in config.models} if settings.enabled else set()
    routes = {"", *(route.name for route in config.routes)}
    rows = {Work(row.model, row.route): row for row in Standing.objects.all()}
    tallies = {
        work: tallies.get(work, Tally())
        for work in (*tallies, *rows)
        if work.model in models and work.route in routes
    }
    already = {
        work
        for work, row in rows.items()
        if work in tallies and row.excluded_until and row.excluded_until > now
    }
    out = exclusion.left_out(tallies, already, config)

    updated = []
    for work, tally in tallies.items():
        row = rows.get(work) or Standing(model=work.model, route=work.route)
        row.turns, row.failed, row.counted_from = tally.turns, tally.with_feedback, fresh_starts.get(work)
        row.peer_rate = exclusion.peer_rate(work, tallies, settings)
        if not (work in out and work in already):
            row.detail = str(tally) + ("" if row.peer_rate is None else f"; other models {row.peer_rate:.0%}")
            row.excluded_since, row.excluded_until = (
                (now, now + settings.period) if work in out else (None, None)
            )
        updated.append(row)
    Standing.objects.all().delete()
    Standing.objects.bulk_create(updated)
    for work in sorted(out - already):
        audit.record(
            Actor.system("reliability"), "reliability.leave-out", work.model, route=work.route or None
        )
        what = f"the route {work.route}" if work.route else "requests with tools"
        text = f"The model {work.model} is left out of {what} for now: {tallies[work]}."
        notify(Kind.MODEL_LEFT_OUT, f"{work} {now}", text, "/models#reliability")


def _publish(now: datetime) -> None:
    rows = Standing.objects.filter(excluded_until__gt=now).values_list("model", "route", "excluded_until")
    steering.publish_exclusions(
        [steering.Exclusion(model, route or None, until.timestamp()) for model, route, until in rows if until]
    )


@transaction.atomic
def offer_again(actor: Actor, model: str, *, route: str | None = None, tools: bool = False) -> None:
    """Starts a fresh count on that route, on requests with tools or, given neither, on all of its work."""
    config, now = versions.lock().config, timezone.now()
    routes = [known.name for known in config.routes]
    if model not in (known.name for known in config.models):
        raise NotFound(f"There is no model named {model}.")
    if route and route not in routes:
        raise NotFound(f"There is no route named {route}.")
    chosen = ([route] if route else []) + ([""] if tools else []) or ["", *routes]
    Standing.objects.filter(model=model, route__in=chosen).delete()
    Standing.objects.bulk_create([Standing(model=model, route=name, counted_from=now) for name in chosen])
    audit.record(actor, "reliability.reset", model, route=route, tools=tools)
    _publish(now)
