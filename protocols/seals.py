"""Carrying a provider's reasoning state through a client of another protocol.

The state rides in the opaque field that the client's protocol has for such things, so the gateway keeps
nothing between turns. A seal is an envelope, not a secret: it holds only what the provider sent.
"""

import base64

import orjson

from protocols.errors import ApiError
from protocols.messages import Reasoning
from protocols.shapes import need, read_object

_PREFIX = "turnout."


def seal(reasoning: Reasoning) -> str:
    content = {"origin": reasoning.origin, "model": reasoning.model, "state": reasoning.state}
    return _PREFIX + base64.b64encode(orjson.dumps(content)).decode()


def is_sealed(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_PREFIX)


def unseal(text: str, sealed: str) -> Reasoning:
    """A damaged seal gives reasoning of no origin, which no provider is sent."""
    try:
        content = read_object(base64.b64decode(sealed.removeprefix(_PREFIX)))
        origin, model = need(content, "origin", str), need(content, "model", str)
        return Reasoning(text, origin, model, need(content, "state", dict))
    except (ValueError, ApiError):
        return Reasoning(text)
