"""Calls the ranked models in turn, until one answers."""

import asyncio
import errno
from collections.abc import Awaitable, Callable
from email.utils import parsedate_to_datetime
from functools import cache
from time import time

import aiohttp

from core import outbound
from protocols.errors import ApiError, ErrorKind, read_provider_error
from protocols.exchange import Exchange
from protocols.requests import ClientRequest
from routing.budgets import Ledger, Spent
from routing.catalog import Line, Offer
from routing.health import COOLDOWN_SECONDS, Health
from routing.turns import Turn

MOST_MODELS = 3
LARGEST_REPLY = 64 * 2**20
_LARGEST_ERROR = 2**16
_LONGEST_COOLDOWN = 3600
# What a budget holds for an answer whose length nothing limits: the usual ceiling of the largest hosted models.
_UNLIMITED_OUTPUT = 131_072

Write = Callable[[bytes], Awaitable[None]]


class Outage(ApiError):
    """The model, not the request, is at fault: it cools down, and another may answer."""


class Dispatcher:
    def __init__(self, http: outbound.Client, health: Health, ledger: Ledger) -> None:
        self._http, self._health, self._ledger = http, health, ledger

    async def deliver(self, turn: Turn, write: Write) -> bytes:
        """Passes a stream to `write` as it comes, except for its end, which is returned like a whole reply.

        The caller records the turn before it sends that end, so no client has an answer without a record.
        """
        assert turn.request and turn.ranking
        errors: list[ApiError] = []
        too_small = 0
        for offer in turn.ranking.candidates:
            if sum(isinstance(error, Outage) for error in errors) == MOST_MODELS:
                break
            if offer.context_window and offer.context_window <= too_small:
                continue
            try:
                exchange = await self._prepare(turn, turn.request, offer)
            except ApiError as error:
                if isinstance(error, Spent) and error.scope == "Key":
                    raise
                errors.append(error.detached())
                continue
            try:
                return await self._call(turn, offer, exchange, write)
            except ApiError as error:
                if isinstance(error, Outage):
                    seconds = COOLDOWN_SECONDS if error.retry_after is None else error.retry_after
                    await self._health.cool(offer.name, min(seconds, _LONGEST_COOLDOWN), time())
                if turn.first_output_at:
                    raise
                turn.billable = False
                await self._ledger.settle(turn.hold, 0, 0)
                if error.kind is ErrorKind.CONTEXT_OVERFLOW:
                    too_small = max(too_small, offer.context_window or 0)
                elif not (isinstance(error, Outage) or turn.on_trial):
                    raise
                errors.append(error.detached())
                turn.passed_over.append(offer.name)
                turn.failovers.append({"model": offer.name, "error": error.message})
        raise _summed_up(errors)

    async def _prepare(self, turn: Turn, request: ClientRequest, offer: Offer) -> Exchange:
        target = turn.runtime.lines[offer.name].target
        exchange = (
            await asyncio.to_thread(Exchange, request, target)
            if request.is_large
            else Exchange(request, target)
        )
        if turn.runtime.config.budgets:
            unlimited = offer.context_window or max(_UNLIMITED_OUTPUT, request.max_output_tokens or 0)
            output = (exchange.output_limit or unlimited) * request.choices
            prices, most_input = offer.prices, request.most_input_tokens
            hour_price = prices.hour_cache_write if exchange.cache_seconds == 3600 else 0
            dearest = max(prices.input, prices.cache_write, hour_price)
            cost = prices.cost(output=output) + most_input * dearest / 1e6
            turn.hold = await self._ledger.hold(turn.client.name, offer, cost, most_input + output)
            turn.budget_warning = self._ledger.warning(turn.hold)
        return exchange

    async def _call(self, turn: Turn, offer: Offer, exchange: Exchange, write: Write) -> bytes:
        line = turn.runtime.lines[offer.name]
        if turn.exchange:
            exchange.take_over(turn.exchange)
        turn.offer, turn.exchange, turn.billable, turn.called_at = offer, exchange, True, time()
        if line.fault:
            raise Outage(ErrorKind.UNAVAILABLE, f"The connector {offer.connector} {line.fault}.")
        response = None
        try:
            response = await self._http.request(
                "POST",
                line.url,
                data=exchange.body,
                headers=line.headers | exchange.headers,
                timeout=_timeout(line.silence_seconds, line.answer_seconds),
            )
            if response.status != 200:
                raise await _refusal(response, offer, line)
            try:
                if turn.request and turn.request.stream:
                    return await _relay(turn, response, exchange, write)
                return exchange.reply(await outbound.read(response, LARGEST_REPLY))
            except ApiError as error:
                raise _blamed(error, offer, line) from None
        except TimeoutError:
            raise Outage(ErrorKind.TIMEOUT, f"{offer.name} did not answer in time.") from None
        except aiohttp.ClientConnectorError as error:
            cause = "connection refused" if error.errno == errno.ECONNREFUSED else error.strerror
            raise Outage(ErrorKind.UNAVAILABLE, f"{offer.name} could not be reached: {cause}.") from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            raise Outage(
                ErrorKind.PROVIDER, f"The connection to {offer.name} broke ({type(error).__name__})."
            ) from None
        finally:
            if response is not None and not response.closed:
                # A finished stream's connection can be used again if its last bytes are given time to arrive.
                asyncio.get_running_loop().call_later(1 if exchange.done else 0, response.close)


@cache
def _timeout(silence: float, total: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=total, sock_connect=min(10, silence), sock_read=silence)


async def _relay(turn: Turn, response: aiohttp.ClientResponse, exchange: Exchange, write: Write) -> bytes:
    while data := await response.content.readany():
        if events := exchange.feed(data):
            turn.first_output_at = turn.first_output_at or time()
            if exchange.done:
                return events
            await write(events)
    return exchange.finish()


async def _refusal(response: aiohttp.ClientResponse, offer: Offer, line: Line) -> ApiError:
    body = await outbound.read(response, _LARGEST_ERROR)
    error, status = read_provider_error(line.target.protocol, response.status, body), response.status
    error.mask_and_cut(line.api_key)
    if error.kind is ErrorKind.CONTEXT_OVERFLOW:
        return error
    if status == 429:
        wait = retry_after(response.headers.get("Retry-After", ""), time())
        return Outage(
            ErrorKind.RATE_LIMIT, f"{offer.name} is rate-limited: {error.message}", retry_after=wait
        )
    if status >= 400 and error.kind in (ErrorKind.INVALID, ErrorKind.TOO_LARGE):
        return error
    # Relayed as it is, a provider's 401 would tell the client that its own key is wrong.
    kind = {408: ErrorKind.TIMEOUT, 503: ErrorKind.UNAVAILABLE, 529: ErrorKind.UNAVAILABLE}.get(status)
    return Outage(kind or ErrorKind.PROVIDER, f"{offer.name} answered {status}: {error.message}")


def _blamed(error: ApiError, offer: Offer, line: Line) -> ApiError:
    """An error inside a 200 reply."""
    error.mask_and_cut(line.api_key)
    if error.kind in (ErrorKind.CONTEXT_OVERFLOW, ErrorKind.INVALID):
        return error
    kind = error.kind if error.kind in (ErrorKind.RATE_LIMIT, ErrorKind.UNAVAILABLE) else ErrorKind.PROVIDER
    return Outage(kind, f"{offer.name}: {error.message}")


def retry_after(header: str, now: float) -> float:
    """The header gives seconds or a date."""
    try:
        digits = header.strip().replace(".", "", 1).isdecimal()
        return max(0.0, float(header[:12]) if digits else parsedate_to_datetime(header).timestamp() - now)
    except ValueError:
        return COOLDOWN_SECONDS


def _summed_up(errors: list[ApiError]) -> ApiError:
    """The one error for a request that no candidate answered."""
    outages = [error for error in errors if isinstance(error, Outage)]
    if not outages:
        return next((error for error in errors if error.kind is ErrorKind.CONTEXT_OVERFLOW), errors[0])
    message = " ".join(dict.fromkeys(error.message for error in outages))
    if all(error.kind is ErrorKind.RATE_LIMIT for error in outages):
        waits = [COOLDOWN_SECONDS if error.retry_after is None else error.retry_after for error in outages]
        return ApiError(ErrorKind.RATE_LIMIT, message, retry_after=min(waits))
    return ApiError(next(error.kind for error in outages if error.kind is not ErrorKind.RATE_LIMIT), message)
