"""The three protocols, and where and how each is called."""

from enum import StrEnum
from typing import Any

Json = dict[str, Any]

ANTHROPIC_VERSION = "2023-06-01"


class Protocol(StrEnum):
    CHAT = "chat"
    MESSAGES = "messages"
    RESPONSES = "responses"


_PATHS = {Protocol.CHAT: "chat/completions", Protocol.MESSAGES: "messages", Protocol.RESPONSES: "responses"}


def auth_headers(protocol: Protocol, api_key: str) -> dict[str, str]:
    if protocol is Protocol.MESSAGES:
        return {"anthropic-version": ANTHROPIC_VERSION} | ({"x-api-key": api_key} if api_key else {})
    return {"authorization": f"Bearer {api_key}"} if api_key else {}


def endpoint(protocol: Protocol, base_url: str) -> str:
    return _address(protocol, base_url, _PATHS[protocol])


def models_endpoint(protocol: Protocol, base_url: str) -> str:
    # Anthropic's list comes in pages of 20 unless asked for more.
    return _address(protocol, base_url, "models?limit=1000" if protocol is Protocol.MESSAGES else "models")


def _address(protocol: Protocol, base_url: str, path: str) -> str:
    root = base_url.rstrip("/")
    if protocol is Protocol.MESSAGES:
        root = root.removesuffix("/v1") + "/v1"
    return f"{root}/{path}"
