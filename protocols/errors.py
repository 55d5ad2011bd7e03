"""One error type, written in each protocol's shape and read from any provider's."""

import re
from enum import StrEnum
from typing import Any, NamedTuple

import orjson

from protocols.wire import Json, Protocol

LONGEST_MESSAGE = 2000


class ErrorKind(StrEnum):
    INVALID = "invalid"
    AUTHENTICATION = "authentication"
    PERMISSION = "permission"
    NOT_FOUND = "not_found"
    TOO_LARGE = "too_large"
    CONTEXT_OVERFLOW = "context_overflow"
    RATE_LIMIT = "rate_limit"
    OVER_BUDGET = "over_budget"
    UNAVAILABLE = "unavailable"
    TIMEOUT = "timeout"
    PROVIDER = "provider"


class _Spelling(NamedTuple):
    status: int
    anthropic_type: str
    openai_type: str
    openai_code: str | None


_BAD_REQUEST = "invalid_request_error"
_SPELLINGS = {
    ErrorKind.INVALID: _Spelling(400, _BAD_REQUEST, _BAD_REQUEST, None),
    ErrorKind.AUTHENTICATION: _Spelling(401, "authentication_error", _BAD_REQUEST, "invalid_api_key"),
    ErrorKind.PERMISSION: _Spelling(403, "permission_error", "permission_error", "permission_denied"),
    ErrorKind.NOT_FOUND: _Spelling(404, "not_found_error", _BAD_REQUEST, "not_found"),
    ErrorKind.TOO_LARGE: _Spelling(413, "request_too_large", _BAD_REQUEST, "request_too_large"),
    ErrorKind.CONTEXT_OVERFLOW: _Spelling(400, _BAD_REQUEST, _BAD_REQUEST, "context_length_exceeded"),
    ErrorKind.RATE_LIMIT: _Spelling(429, "rate_limit_error", "rate_limit_error", "rate_limit_exceeded"),
    ErrorKind.OVER_BUDGET: _Spelling(429, "rate_limit_error", "insufficient_quota", "insufficient_quota"),
    ErrorKind.UNAVAILABLE: _Spelling(503, "overloaded_error", "server_error", "service_unavailable"),
    ErrorKind.TIMEOUT: _Spelling(504, "timeout_error", "server_error", "timeout"),
    ErrorKind.PROVIDER: _Spelling(502, "api_error", "server_error", "server_error"),
}

_KIND_OF_STATUS = {
    401: ErrorKind.AUTHENTICATION,
    402: ErrorKind.PERMISSION,
    403: ErrorKind.PERMISSION,
    404: ErrorKind.NOT_FOUND,
    408: ErrorKind.TIMEOUT,
    413: ErrorKind.TOO_LARGE,
    429: ErrorKind.RATE_LIMIT,
    503: ErrorKind.UNAVAILABLE,
    504: ErrorKind.TIMEOUT,
    529: ErrorKind.UNAVAILABLE,
}

# An error inside a stream has no status of its own, only a name.
_KIND_OF_NAME = {
    _BAD_REQUEST: ErrorKind.INVALID,
    "invalid_prompt": ErrorKind.INVALID,
    "overloaded_error": ErrorKind.UNAVAILABLE,
    "rate_limit_error": ErrorKind.RATE_LIMIT,
    "rate_limit_exceeded": ErrorKind.RATE_LIMIT,
    "insufficient_quota": ErrorKind.RATE_LIMIT,
    "timeout_error": ErrorKind.TIMEOUT,
    # vLLM, llama.cpp and OpenRouter give the status that the error would have had as its code.
    "400": ErrorKind.INVALID,
    "429": ErrorKind.RATE_LIMIT,
}

# Only OpenAI and llama.cpp give an overflow a code. The others say it in words, and nowhere else.
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|(prompt|input) is too long|maximum context length"
    r"|exceeds? (the )?(model's |available |maximum )?context (window|limit|size|length)"
    r"|maximum (model|prompt) length|longer than the model's context length|context length is only"
    r"|input token count .{0,40}exceeds the maximum|reduce the length of the messages"
    r"|context length of only|greater than the context length",
    re.IGNORECASE,
)
# Anthropic, Gemini and xAI answer 400 when it is the account or its key that is at fault.
_ACCOUNT = re.compile(
    r"Your credit balance is too low|You have reached your specified (workspace )?API usage limits"
    r"|This organization has been disabled|API key (not valid|expired)|Please pass a valid API key"
    r"|Incorrect API key provided"
)


class ApiError(Exception):
    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        *,
        status: int | None = None,
        retry_after: float | None = None,
        param: str | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.status = status or _SPELLINGS[kind].status
        self.retry_after = retry_after
        self.param = param
        # A provider's own error, relayed to a client that speaks its protocol.
        self.original: tuple[Protocol, Json] | None = None

    def detached(self) -> "ApiError":
        """For keeping. Its traceback would hold the whole request in a cycle, until the next collection."""
        self.__traceback__ = self.__context__ = self.__cause__ = None
        return self

    def mask_and_cut(self, secret: str) -> None:
        """A provider may quote the key that it was called with. Cutting first could leave the key's start."""
        if secret and (secret in self.message or (self.original and secret in str(self.original[1]))):
            self.message, self.original = self.message.replace(secret, "***"), None
        self.message = self.message[:LONGEST_MESSAGE]
        self.args = (self.message,)

    def body(self, protocol: Protocol) -> bytes:
        return orjson.dumps(self.document(protocol))

    def document(self, protocol: Protocol) -> Json:
        if self.original and self.original[0] is protocol:
            return self.original[1]
        spelling = _SPELLINGS[self.kind]
        message = self.message
        if self.kind is ErrorKind.CONTEXT_OVERFLOW:
            # Agents decide to compact their history by these words.
            words = (
                "prompt is too long" if protocol is Protocol.MESSAGES else "maximum context length exceeded"
            )
            message = message if message.startswith(words) else f"{words}: {message}"
        if protocol is Protocol.MESSAGES:
            return {"type": "error", "error": {"type": spelling.anthropic_type, "message": message}}
        names = {"type": spelling.openai_type, "param": self.param, "code": spelling.openai_code}
        return {"error": {"message": message, **names}}


def invalid(place: str, problem: str) -> ApiError:
    return ApiError(ErrorKind.INVALID, f"{place} {problem}.", param=place)


def read_provider_error(protocol: Protocol, status: int, body: bytes) -> ApiError:
    """Its message is whole: call `mask_and_cut` before it is shown."""
    try:
        document = orjson.loads(body)
        orjson.dumps(document)  # orjson reads deeper nesting than it writes.
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        document = body.decode(errors="replace").strip()
    details = _details(document)
    message = str(details.get("message") or f"The provider answered with status {status}.")
    code, name = str(details.get("code")), str(details.get("type"))
    if status != 429 and _OVERFLOW.search(f"{code} {name} {message[:LONGEST_MESSAGE]}"):
        # Always reworded, because a client knows only its own vendor's way of saying this.
        return ApiError(ErrorKind.CONTEXT_OVERFLOW, message)
    if status == 400 and _ACCOUNT.match(message):
        return ApiError(ErrorKind.PERMISSION, message)
    if status < 400:
        error = ApiError(_KIND_OF_NAME.get(code) or _KIND_OF_NAME.get(name, ErrorKind.PROVIDER), message)
    else:
        kind = _KIND_OF_STATUS.get(status, ErrorKind.INVALID if status < 500 else ErrorKind.PROVIDER)
        error = ApiError(kind, message, status=status)
    if _is_well_formed(protocol, document):
        error.original = (protocol, document)
    return error


def reported_error(protocol: Protocol, document: Json) -> ApiError:
    """The error that a provider put in a stream, or in a reply with status 200."""
    return read_provider_error(protocol, 200, orjson.dumps(document))


def _details(document: Any) -> Json:
    if isinstance(document, list) and document:
        document = document[0]
    if isinstance(document, dict):
        document = document.get("error") or document.get("detail") or document
    return document if isinstance(document, dict) else {"message": document}


def _is_well_formed(protocol: Protocol, document: Any) -> bool:
    return (
        isinstance(document, dict)
        and isinstance(document.get("error"), dict)
        and isinstance(document["error"].get("message"), str)
        and (document.get("type") == "error") == (protocol is Protocol.MESSAGES)
    )
