"""One request sent to one model, and its answer on the way back to the client."""

import orjson

from protocols.dialects import DIALECTS
from protocols.errors import ApiError, ErrorKind, read_provider_error
from protocols.messages import Message
from protocols.outcome import Outcome, StopReason, Usage
from protocols.prompt import foreign_kinds
from protocols.relays import UNREADABLE, PassingRelay, Relay, TranslatingRelay, unreadable
from protocols.requests import ClientRequest
from protocols.sse import COMMENT, EventSplitter
from protocols.target import Fitting, Target
from protocols.tools import parse_arguments
from protocols.wire import ANTHROPIC_VERSION, Protocol

__all__ = ["Exchange", "Outcome", "StopReason", "Target", "Usage"]

LARGEST_STREAM = 256 * 2**20
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def _cut_short() -> ApiError:
    return ApiError(ErrorKind.PROVIDER, "The provider's stream ended before the answer was complete.")


class Exchange:
    """Leaves the request as it found it, so that a failover can make another exchange of it.

    Raises ApiError if the answer would be wrong without something that cannot be carried to the target.
    """

    def __init__(self, request: ClientRequest, target: Target) -> None:
        self._request, self._target = request, target
        provider = DIALECTS[target.protocol]
        survey = request.survey
        fitting = Fitting(
            target,
            request.stream,
            survey.max_output_tokens,
            survey.max_output_field,
            request.estimated_tokens,
        )
        self.headers = {"content-type": "application/json"}
        if target.protocol is Protocol.MESSAGES:
            self.headers |= {"anthropic-version": ANTHROPIC_VERSION, **request.forwarded_headers}
        self._relay: Relay
        if request.protocol is target.protocol:
            document = provider.pass_through(request.document, survey, fitting)
            self._relay = PassingRelay(request, target, [])
        else:
            prompt = request.prompt()
            parts = (part for message in prompt.messages for part in message.parts)
            for name in (*prompt.dropped, *foreign_kinds(parts)):
                fitting.drop(name)
            if survey.cache_ttls:
                fitting.drop("cache_control")
            document = provider.write_prompt(prompt, fitting)
            self._relay = TranslatingRelay(request, target, prompt.tools)
        for name in sorted(target.unsupported_parameters):
            fitting.remove(document, name)
        self.body = orjson.dumps(document)
        # The limit that the provider is really given, which may not be the client's.
        self.output_limit: int | None = None
        for name in _LIMIT_FIELDS:
            if type(document.get(name)) is int:
                self.output_limit = document[name]
        self.dropped = fitting.dropped
        self.cache_seconds = fitting.cache_seconds
        # Whether the client has been given the event that ends its stream.
        self.done = False
        self._splitter = EventSplitter()
        self._received = 0
        self._error: ApiError | None = None

    def reply(self, body: bytes) -> bytes:
        """The client's reply, given the provider's unstreamed one."""
        try:
            if body.startswith((b"data:", b"event:")):
                return self._gather(body)
            return self._relay.whole(body)
        except UNREADABLE as error:
            raise unreadable() from error

    def _gather(self, stream: bytes) -> bytes:
        """Some servers stream whether or not they are asked to."""
        relay = self._translate()
        relay.feed(self._splitter.split(stream + b"\n\n"))
        if relay.reply.stop is None:
            raise _cut_short()
        relay.reader.finish()
        return relay.gathered()

    def _stream_whole(self, body: bytes) -> bytes:
        """Others never do."""
        relay = self._translate()
        try:
            relay.stream_whole(body)
        except UNREADABLE:
            raise read_provider_error(self._target.protocol, 200, body) from None
        self.done = True
        return relay.take()

    def _translate(self) -> TranslatingRelay:
        if not isinstance(self._relay, TranslatingRelay):
            self._relay = TranslatingRelay(self._request, self._target, [])
        return self._relay

    def feed(self, data: bytes) -> bytes:
        """The client's next whole events, given the provider's next bytes.

        Nothing is returned until the answer proper begins, so an early error still allows a failover.
        """
        if self._error:
            raise self._error
        if self.done:
            return b""
        self._received += len(data)
        if self._received > LARGEST_STREAM:
            raise ApiError(ErrorKind.PROVIDER, "The provider's stream is larger than 256 MiB.")
        try:
            self._relay.feed(self._splitter.split(data))
        except ApiError as error:
            self._error = error
        except UNREADABLE:
            self._error = unreadable()
        if self._error and not self._relay.has_sent:
            raise self._error
        # The events before an error are still owed to the client; the next call raises it.
        written = self._relay.take()
        if self._error and not written:
            raise self._error
        self.done = self._relay.reply.finished
        return written

    def finish(self) -> bytes:
        """The client's last events, once the provider has closed its stream. Raises if that came too soon."""
        rest = self._splitter.rest()
        if rest.startswith(b"{") and not self.done:
            if self._relay.has_sent:
                raise read_provider_error(self._target.protocol, 200, rest)
            return self._stream_whole(rest)
        written = self.feed(rest + b"\n\n")
        if self._error:
            raise self._error
        if self.done:
            return written
        if self._relay.reply.stop is None:
            raise _cut_short()
        self._relay.finish()
        self.done = True
        return written + self._relay.take()

    def fail(self, error: ApiError) -> bytes:
        """Ends the client's stream with an error."""
        if self.done:
            return b""
        self.done = True
        writer = self._relay.own_writer()
        writer.fail(error)
        return writer.take()

    def keep_alive(self, *, may_open: bool = True) -> bytes:
        """Without `may_open` it begins no response: a provider that may yet be passed through begins its own."""
        if not (may_open or self._relay.has_sent) and self._request.protocol is Protocol.RESPONSES:
            return COMMENT
        writer = self._relay.own_writer()
        writer.keep_alive()
        return writer.take()

    def take_over(self, failed: "Exchange") -> None:
        """Goes on with the client's stream, if a keep-alive had to begin it while the model before was tried."""
        if self._request.stream and (earlier := failed._relay.own_writer()).opened_early:
            self._relay.own_writer().take_over(earlier)

    def outcome(self) -> Outcome:
        """How it has gone so far; right after a disconnect or an error too."""
        reply = self._relay.reply
        calls = reply.calls()
        # Arguments that were cut off are not the model's mistake.
        malformed = reply.stop is StopReason.TOOL_CALLS and any(
            not call.name or parse_arguments(call.text) is None for call in calls
        )
        usage = self._relay.usage()
        said_something = reply.has_text or bool(calls) or (reply.has_other_output and usage.output_tokens > 0)
        return Outcome(
            usage=usage,
            stop_reason=reply.stop,
            tool_call_ids=tuple(call.id for call in calls),
            malformed_tool_calls=malformed,
            has_text=reply.has_text,
            empty=reply.finished and not said_something,
            response_id=reply.response_id if self._request.protocol is Protocol.RESPONSES else "",
        )

    def answer(self) -> Message:
        return self._relay.full_reply().message()
