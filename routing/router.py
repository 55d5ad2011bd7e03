"""The router of one event loop: it plans, dispatches and records turns, and keeps its copies fresh."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from time import time
from typing import Self

from core import changes, journal, outbound
from core.background import DatabaseThread, repeat
from core.store import open_store
from protocols.errors import ApiError, ErrorKind
from protocols.requests import ClientRequest
from routing import activity, planning, rate_limits, remembering, trial_quotas
from routing.budgets import Ledger
from routing.dispatch import Dispatcher, Write
from routing.health import Health
from routing.live import Live
from routing.local_only import history_mark
from routing.privacy import Marks
from routing.spreading import Spreader
from routing.turns import Client, Turn

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 0.25


class Router:
    """Use it with `async with`. `on_stored` is told the ids of the newest entries once they are in the database."""

    def __init__(
        self, *, classifies: bool, on_stored: Callable[[list[str]], Awaitable[None]] | None = None
    ) -> None:
        self.store = open_store()
        self.health, self.marks, self._ledger = Health(self.store), Marks(), Ledger(self.store)
        self.live = Live(self._ledger, self.marks, classifies=classifies)
        self._classifies, self._on_stored = classifies, on_stored
        self._recorded: deque[str] = deque(maxlen=50)
        # Two, so that a revoked key is noticed even while writing waits for a busy database.
        self._reader, self._writer = DatabaseThread("refresh"), DatabaseThread("record")
        self._spreader = Spreader(self.marks, self.store, self._reader)
        self._refreshed = asyncio.Event()

    async def __aenter__(self) -> Self:
        await self._refresh()
        await self._listen()
        if self._classifies:
            warm = await self._reader.run(remembering.stored_warm)
            await remembering.restore(warm, self.store, self.live.runtime.idle_seconds)
        changes.listeners.append(self.live.refresh)
        self._http = outbound.Client()
        self._dispatcher = Dispatcher(self._http, self.health, self._ledger)
        steps = (self._refresh, self._listen, self._flush)
        self._loops = [asyncio.create_task(repeat(step, REFRESH_SECONDS)) for step in steps]
        return self

    async def __aexit__(self, *_: object) -> None:
        changes.listeners.remove(self.live.refresh)
        for loop in self._loops:
            loop.cancel()
        await self._http.close()
        try:
            await self._flush()
            await self._ledger.release(time())
        finally:
            await self.store.close()
            await self._reader.close()
            await self._writer.close()

    async def _refresh(self) -> None:
        refreshed, self._refreshed = self._refreshed, asyncio.Event()
        try:
            await self._reader.run(self.live.refresh)
            await self._spreader.read()
        finally:
            refreshed.set()

    async def _listen(self) -> None:
        """Apart from `_refresh`, so that it goes on while the database is down."""
        await self._spreader.hear()
        await self.health.refresh([offer.name for offer in self.live.runtime.offers], time())

    async def _flush(self) -> None:
        ids = list(self._recorded)
        self._recorded.clear()
        async with self._ledger.catching_up():
            await self._writer.run(journal.drain)
            await self._writer.run(self.live.refresh_spend)
        if ids and self._on_stored and not self.store.is_down:
            await asyncio.wait_for(self._on_stored(ids), 1)

    async def client_for(self, digests: list[str]) -> Client | None:
        if self.live.clients.keys().isdisjoint(digests):
            # Another process may have made the key a moment ago.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._refreshed.wait(), 1)
        return next(filter(None, map(self.live.clients.get, digests)), None)

    async def plan(self, turn: Turn, request: ClientRequest, headers: Mapping[str, str]) -> None:
        client = turn.client
        turn.request = request
        if client.requests_per_minute or client.tokens_per_minute:
            limits = client.requests_per_minute, client.tokens_per_minute
            await rate_limits.admit(self.store, client.name, *limits, turn.began)
        await self.catch_up(turn)
        await planning.decide(turn, request, headers, self.store, self.marks)
        if turn.privacy:
            await self._spreader.share({*turn.privacy.origins, turn.id})
        assert turn.decision
        planning.rank(turn, request, turn.decision, self.live.steering, self.health)
        if turn.trial and await trial_quotas.is_used_up(self.store, turn.trial):
            turn.trial = None
            planning.rank(turn, request, turn.decision, replace(self.live.steering, trials=()), self.health)

    def catch_up(self, turn: Turn) -> Awaitable[None]:
        return self._spreader.catch_up(has_local_only_route=turn.runtime.config.has_local_only_route)

    async def serve(self, turn: Turn, planned: Awaitable[None], write: Write) -> bytes:
        """Awaits `planned`, dispatches, and records the turn whatever happens. Failure is left in `turn.error`."""
        try:
            await planned
            return await self._dispatcher.deliver(turn, write)
        except ApiError as error:
            turn.error = error.detached()
        except asyncio.CancelledError:
            turn.cancelled = True
            raise
        except Exception:
            logger.exception("Request %s failed", turn.id)
            turn.error = ApiError(
                ErrorKind.PROVIDER, f"Turnout failed on request {turn.id}; see its log.", status=500
            )
        finally:
            await self._conclude(turn)
        return b""

    async def _conclude(self, turn: Turn) -> None:
        now, offer, tokens = time(), turn.offer, 0
        if offer and turn.exchange and turn.billable:
            turn.outcome = turn.exchange.outcome()
            usage = turn.outcome.usage
            read, written = usage.cache_read_tokens, usage.cache_write_tokens
            tokens = usage.input_tokens + read + written + usage.output_tokens
            turn.cost = offer.prices.paid_for(usage).cost(
                usage.input_tokens, usage.output_tokens, read=read, written=written
            )
        turn.recorded = True
        activity.record(turn, now)
        self._recorded.append(turn.id)

        await self._ledger.settle(turn.hold, turn.cost, tokens)
        if turn.outcome and turn.outcome.response_id and turn.privacy:
            origin = max(turn.privacy.origins, default=turn.id)
            self.marks.mark(history_mark(turn.outcome.response_id), origin)
            # The answer is paid for, and only the local provider knows this id.
            with suppress(ApiError):
                await self._spreader.share([origin])
        if turn.client.tokens_per_minute:
            await rate_limits.count_tokens(self.store, turn.client.name, tokens, now)
        if turn.trial and turn.is_trial_turn and (turn.answered or turn.on_trial) and not turn.cancelled:
            await trial_quotas.count(self.store, turn.trial)
        if offer and turn.outcome and turn.decision and turn.conversation_key and turn.answered:
            waited = (turn.first_output_at or now) - turn.called_at
            self.health.answered(
                offer.name, turn.decision.route, waited, read / max(1, tokens - usage.output_tokens)
            )
            await remembering.remember(turn, offer, turn.outcome, self.store, now)
        # The turns that end in one pass of the event loop share one write.
        await asyncio.sleep(0)
        journal.flush()
