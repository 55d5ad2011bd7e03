"""A key's requests and tokens per minute, over a sliding minute."""

from core.store import Store, Table
from protocols.errors import ApiError, ErrorKind

_COUNTS = Table("rate", 100_000)


def wait_for_room(limit: int, previous: int, current: int, second: float) -> float:
    """Seconds until one more fits. The previous minute counts for the part of it that is under a minute ago."""
    room = limit - 1 - current
    if room >= previous * (1 - second / 60):
        return 0
    if room >= 0:
        return 60 * (1 - room / previous) - second
    return 60 - second + 60 * (1 - (limit - 1) / current)


async def admit(store: Store, client: str, requests: int | None, tokens: int | None, now: float) -> None:
    minute, second = divmod(now, 60)
    for unit, limit, step in (("tokens", tokens, 0), ("requests", requests, 1)):
        if not limit:
            continue
        key = f"{unit}:{minute:.0f}:{client}"
        current = await store.add(_COUNTS, key, step, 120) - step
        previous = await store.get(_COUNTS, f"{unit}:{minute - 1:.0f}:{client}") or 0
        if wait := wait_for_room(limit, previous, current, second):
            # A refused request does not count, or a client that keeps trying would never get in.
            await store.add(_COUNTS, key, -step, 120)
            message = f"The key {client} is limited to {limit:,} {unit} a minute."
            raise ApiError(ErrorKind.RATE_LIMIT, message, retry_after=wait)


async def count_tokens(store: Store, client: str, tokens: int, now: float) -> None:
    await store.add(_COUNTS, f"tokens:{now // 60:.0f}:{client}", tokens, 120)
