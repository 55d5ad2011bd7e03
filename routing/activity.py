"""Records each request: through the journal into its activity entry and the usage totals."""

import logging
from datetime import UTC, datetime
from typing import Any

import orjson
from django.db import connection, transaction

from core import journal
from core.rows import insert_rows, insert_statement
from routing.models import Activity, UsageTotal
from routing.redaction import preview
from routing.turns import Turn

logger = logging.getLogger(__name__)

# The channel layer group that is told the ids of new entries.
LIVE_GROUP = "activity"

_OWN_ERROR_LENGTH = 500
_IDS_AT_ONCE = 100
_GROUPS = ("client", "model", "connector", "route")
_TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "lost_cache_tokens")
_SUMMED = (*_TOKENS, "duration_ms", "cost")
_LOGGED = ("id", *_GROUPS, "tier", "reason", "outcome", "status", *_SUMMED)
SUMS = ("requests", "failed", "estimated", "decisions", *_SUMMED)


def first_id_at(moment: datetime) -> str:
    """Ids sort by time, so `id__gte=first_id_at(moment)` finds what came since through the primary key."""
    return f"{max(0, int(moment.timestamp() * 1e6)):014x}"


def catch_up() -> None:
    """Stores now what this process has answered, which otherwise takes a fraction of a second."""
    journal.drain()


def record(turn: Turn, now: float) -> None:
    request, decision, offer, outcome = turn.request, turn.decision, turn.offer, turn.outcome
    store_prompts = turn.runtime.config.state.store_prompts
    shown = preview(turn.prompt, store_prompts)
    details: dict[str, Any] = {}
    entry = {
        "id": turn.id,
        "created_at": turn.began,
        "client": turn.client.name,
        "protocol": turn.protocol,
        "config_version": turn.runtime.version,
        "preview": shown.text,
        "preview_cut": shown.cut,
        "preview_masked": shown.masked,
        "by_router": turn.by_router,
        "conversation": turn.conversation_key[:12],
        "first_turn": turn.first_turn,
        "outcome": "cancelled" if turn.cancelled else "failed" if turn.error else "answered",
        "status": 499 if turn.cancelled else turn.error.status if turn.error else 200,
        "duration_ms": max(0, round((now - turn.began) * 1000)),
        "details": details,
    }
    if request:
        entry["requested_model"] = request.model[:100].replace("\0", "")
        entry["streamed"], entry["has_tools"] = request.stream, request.has_tools
        entry["task"] = turn.task_id if request.is_tool_result else ""
    if decision:
        entry["route"], entry["tier"], entry["reason"] = decision.route or "", decision.tier, decision.reason
        entry["similarity"], entry["local_only"] = decision.similarity, decision.local_only
        if decision.scores or decision.complexity:
            entry["complexity"], details["scores"] = decision.complexity, decision.scores
    if offer:
        entry["model"], entry["connector"], entry["model_tier"] = offer.name, offer.connector, offer.tier
        entry["selection"], entry["sticky"] = turn.selection, turn.sticky
        entry["degraded"], entry["trial"] = turn.degraded, turn.is_trial_turn
    if offer and outcome:
        usage, prices = outcome.usage, offer.prices.paid_for(outcome.usage)
        entry["input_tokens"] = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens
        entry["cache_read_tokens"], entry["cache_write_tokens"] = (
            usage.cache_read_tokens,
            usage.cache_write_tokens,
        )
        entry["output_tokens"], entry["usage_estimated"] = usage.output_tokens, usage.estimated
        entry["cost"], entry["lost_cache_tokens"] = turn.cost, turn.lost_cache_tokens
        details["prices"] = {
            "input": prices.input,
            "output": prices.output,
            "cacheRead": prices.cache_read,
            "cacheWrite": prices.cache_write,
        }
    if turn.privacy:
        details["localOnly"] = turn.privacy._asdict()
    if turn.first_output_at:
        entry["first_output_ms"] = max(0, round((turn.first_output_at - turn.began) * 1000))
    if turn.error:
        message = turn.error.message
        own_words = preview(message, "Redacted", _OWN_ERROR_LENGTH).text
        entry["error"] = _error_text(message, store_prompts) if offer else own_words
    if turn.failovers:
        details["failovers"] = [f | {"error": _error_text(f["error"], store_prompts)} for f in turn.failovers]
    if turn.ranking and turn.ranking.skipped:
        details["unreliable"] = turn.ranking.skipped
    if turn.exchange and turn.exchange.dropped:
        details["dropped"] = [name[:100].replace("\0", "") for name in turn.exchange.dropped[:50]]
    journal.stage("activity", entry)


def _error_text(message: str, store_prompts: str) -> str:
    """A provider's error may quote the prompt, and every member reads it: it gets no more than a preview."""
    if store_prompts == "Off":
        return "Not kept, because StorePrompts is Off."
    shown = preview(message, "Redacted")
    return f"{shown.text}…" if shown.cut else shown.text


@journal.writer("activity")
def store(entries: list[dict[str, Any]]) -> None:
    """Plain SQL, because building model instances would cost more than serving the requests did."""
    unique = {entry["id"]: entry for entry in entries}
    ids = list(unique)
    # Short lists, since the driver keeps a prepared statement for each length that it has seen.
    for start in range(0, len(ids), _IDS_AT_ONCE):
        for known in Activity.objects.filter(id__in=ids[start : start + _IDS_AT_ONCE]).values_list(
            "id", flat=True
        ):
            del unique[known]
    fields = Activity._meta.concrete_fields
    defaults = {field.attname: field.get_default() for field in fields}
    rows = [defaults | entry for entry in unique.values()]
    totals = _totals(rows)
    if logger.isEnabledFor(logging.INFO):
        transaction.on_commit(lambda: _log(rows))
    is_sqlite = connection.vendor == "sqlite"

    def moment(seconds: float) -> Any:
        """As Django's own adapter gives it, in a fifth of the time."""
        when = datetime.fromtimestamp(seconds, UTC)
        return str(when).removesuffix("+00:00") if is_sqlite else when

    for row in rows:
        row["created_at"], row["details"] = moment(row["created_at"]), orjson.dumps(row["details"]).decode()
    table, keys = UsageTotal._meta.db_table, ("span", "start", *_GROUPS)
    add_up = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in SUMS)
    insert_rows(Activity, list(defaults), [tuple(row.values()) for row in rows])
    with connection.cursor() as cursor:
        # Sorted, so that processes lock the totals in one order.
        cursor.executemany(
            f"{insert_statement(UsageTotal, [*keys, *SUMS])} ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {add_up}",
            [(span, moment(start), *group, *sums) for (span, start, *group), sums in sorted(totals.items())],
        )


def _log(rows: list[dict[str, Any]]) -> None:
    for row in rows:
        logger.info("Request", extra={"fields": {name: row[name] for name in _LOGGED}})


def _totals(rows: list[dict[str, Any]]) -> dict[tuple, list[float]]:
    groups: dict[tuple, list[dict[str, Any]]] = {}
    for row in rows:
        key = (row["created_at"] // 3600 * 3600, row["client"], row["model"], row["connector"], row["route"])
        groups.setdefault(key, []).append(row)
    totals: dict[tuple, list[float]] = {}
    for (hour, *group), members in groups.items():
        sums = [
            len(members),
            sum([row["outcome"] == "failed" for row in members]),
            sum([row["usage_estimated"] for row in members]),
            sum([row["by_router"] and not row["task"] and row["outcome"] == "answered" for row in members]),
            *(sum([row[name] for row in members]) for name in _SUMMED),
        ]
        for total in (("hour", hour, *group), ("day", hour // 86400 * 86400, *group)):
            totals[total] = [a + b for a, b in zip(totals.get(total, [0] * len(sums)), sums, strict=True)]
    return totals
