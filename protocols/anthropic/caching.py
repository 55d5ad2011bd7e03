"""Prompt-cache markers on a request to Anthropic."""

from protocols.target import Fitting
from protocols.wire import Json

_SECONDS = {"5m": 300, "1h": 3600}
_MOST_MARKERS = 4


def marker(ttl: str) -> Json:
    return {"type": "ephemeral", "ttl": "1h"} if ttl == "1h" else {"type": "ephemeral"}


def as_blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def mark(document: Json, client_ttls: list[str], fitting: Fitting) -> None:
    """Adds the connector's markers, unless the client manages the cache with its own."""
    ttl = fitting.target.cache_ttl
    if client_ttls:
        fitting.cache_seconds = max(_SECONDS[each] for each in client_ttls)
    elif ttl:
        fitting.cache_seconds = _SECONDS[ttl]
        for name in ("system", "tools"):
            if document.get(name):
                document[name] = _marked(as_blocks(document[name]), ttl)
                break
        document["messages"] = _marked_messages(document["messages"], ttl)


def _marked_messages(messages: list[Json], ttl: str) -> list[Json]:
    # Every user turn gets the block form, so that a turn reads the same once the marker has moved on.
    marked = [
        each | {"content": as_blocks(each["content"])} if each["role"] == "user" else each
        for each in messages
    ]
    # Anthropic looks only 20 blocks back for an entry, so the turn that wrote the last one is marked too.
    for message in [each for each in marked if each["role"] == "user"][-2:]:
        message["content"] = _marked(message["content"], ttl)
    return marked


def _marked(blocks: list[Json], ttl: str) -> list[Json]:
    if not blocks or blocks[-1].get("text") == "" or blocks[-1].get("defer_loading"):
        return blocks
    return [*blocks[:-1], blocks[-1] | {"cache_control": marker(ttl)}]


def keep_valid_markers(blocks: list[Json]) -> list[str]:
    """Four markers at most, longer lifetimes first, as Anthropic demands. Gives the lifetimes kept."""
    marked = [block for block in blocks if "cache_control" in block]
    for block in marked[:-_MOST_MARKERS]:
        del block["cache_control"]
    ttls = []
    for block in reversed(marked[-_MOST_MARKERS:]):
        if "1h" in ttls:
            block["cache_control"] = marker("1h")
        ttls.append(block["cache_control"].get("ttl", "5m"))
    return ttls
