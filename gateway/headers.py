"""The X-Prompt-Route headers, which tell a client how its request was routed."""

import string
from functools import lru_cache
from math import ceil
from urllib.parse import quote

from protocols.errors import ApiError
from routing.turns import Turn

Headers = list[tuple[bytes, bytes]]


@lru_cache(maxsize=1024)
def _value(text: str) -> bytes:
    return quote(text, safe=string.punctuation + " ").strip().encode()


def routing_headers(turn: Turn) -> Headers:
    headers = [(b"x-prompt-route-id", turn.id.encode())]
    if decision := turn.decision:
        headers += [
            (b"x-prompt-route", _value(decision.route or "none")),
            (b"x-prompt-route-tier", b"%d" % decision.tier),
            (b"x-prompt-route-reason", _value(decision.reason)),
            (b"x-prompt-route-similarity", b"%.3f" % (decision.similarity or 0)),
        ]
    texts = (
        (b"model", turn.offer and turn.offer.name),
        (b"local-only", decision and decision.local_only and "true"),
        (b"sticky", turn.sticky and "true"),
        (b"degraded", turn.degraded and "true"),
        (b"selection", turn.selection),
        (b"unreliable", turn.ranking and ", ".join(turn.ranking.skipped)),
        (b"dropped", turn.exchange and ", ".join(turn.exchange.dropped)),
        (b"budget", turn.budget_warning),
    )
    return headers + [(b"x-prompt-route-" + name, _value(text[:500])) for name, text in texts if text]


def error_headers(error: ApiError) -> Headers:
    if error.retry_after is None:
        return []
    return [(b"retry-after", b"%d" % max(1, ceil(error.retry_after)))]
