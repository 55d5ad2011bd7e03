"""What an answered turn leaves behind for the next one."""

from datetime import UTC, datetime
from time import time
from typing import Any

from core import journal
from core.store import Store
from protocols.exchange import Outcome
from protocols.wire import Protocol
from routing.catalog import Offer
from routing.conversations import (
    CONVERSATIONS,
    KEEPERS,
    TOOL_CALLS,
    Answered,
    Conversation,
    Warm,
    calls_key,
    fingerprint,
)
from routing.models import WarmConversation
from routing.turns import Turn

# A tool may run, or wait for a person's approval, for much longer than a conversation's idle time-out.
_TOOL_CALL_SECONDS = 24 * 3600


async def remember(turn: Turn, offer: Offer, outcome: Outcome, store: Store, now: float) -> None:
    decision, request = turn.decision, turn.request
    assert decision and request
    if turn.previous and request.is_tool_result:
        last = turn.previous._replace(at=now, model=offer.name, model_tier=offer.tier)
    else:
        last = Answered(
            id=turn.id,
            at=now,
            prompt_hash=turn.asked_hash,
            position=request.answers,
            repeats=turn.repeats,
            by_router=turn.by_router,
            route=decision.route,
            tier=decision.tier,
            capabilities=tuple(decision.capabilities),
            model=offer.name,
            model_tier=offer.tier,
        )
    last = last._replace(input_tokens=outcome.usage.prompt_tokens)
    warm = _warm(turn, offer, outcome, now)
    state = Conversation(turn.floor, last, warm).as_json()
    if warm:
        journal.append("warm", (turn.conversation_key, state, warm.until))
    seconds = max(turn.runtime.idle_seconds, warm.until - now if warm else 0)
    await store.set(CONVERSATIONS, turn.conversation_key, state, seconds)
    keeps = outcome.response_id and turn.runtime.lines[offer.name].target.protocol is Protocol.RESPONSES
    if keeps and request.document.get("store") is not False:
        for name in filter(None, {outcome.response_id, request.stored_history}):
            await store.set(KEEPERS, fingerprint(name), offer.connector, _TOOL_CALL_SECONDS)
    if outcome.tool_call_ids:
        # A client that leaves its history with the provider sends the results under one of the other two.
        for name in filter(None, {turn.conversation_key, outcome.response_id, request.stored_history}):
            await store.set(
                TOOL_CALLS, calls_key(name, outcome.tool_call_ids), tuple(last), _TOOL_CALL_SECONDS
            )


def _warm(turn: Turn, offer: Offer, outcome: Outcome, now: float) -> Warm | None:
    before = turn.conversation.warm
    if before and before.model != offer.name and before.model in turn.passed_over:
        # A stand-in answered. The conversation goes back if the warm model recovers in time.
        return before
    if tokens := outcome.usage.cache_read_tokens + outcome.usage.cache_write_tokens:
        lifetime = turn.runtime.config.middleware.conversation.cache_lifetime.total_seconds()
        return Warm(offer.name, tokens, now + ((turn.exchange and turn.exchange.cache_seconds) or lifetime))
    return None


@journal.writer("warm")
def _store(rows: list[Any]) -> None:
    latest = {
        key: WarmConversation(key=key, state=state, expires_at=datetime.fromtimestamp(until, UTC))
        for key, state, until in rows
    }
    WarmConversation.objects.bulk_create(
        [latest[key] for key in sorted(latest)],
        update_conflicts=True,
        unique_fields=["key"],
        update_fields=["state", "expires_at"],
    )


def stored_warm() -> list[WarmConversation]:
    warm = WarmConversation.objects.filter(expires_at__gt=datetime.now(UTC))
    return list(warm.order_by("-expires_at")[: CONVERSATIONS.capacity])[::-1]


async def restore(rows: list[WarmConversation], store: Store, idle_seconds: float) -> None:
    for row in rows:
        if not await store.get(CONVERSATIONS, row.key):
            await store.set(
                CONVERSATIONS, row.key, row.state, max(idle_seconds, row.expires_at.timestamp() - time())
            )
