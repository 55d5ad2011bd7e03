"""A reply, written for a Messages client."""

import orjson

from protocols.errors import ApiError
from protocols.outcome import StopReason, Usage
from protocols.reply import Draft, Reply, Writer, new_id
from protocols.seals import seal
from protocols.sse import named_event
from protocols.tools import arguments_object
from protocols.wire import Json, Protocol

_STOP_REASONS: dict[StopReason | None, str] = {
    StopReason.END: "end_turn",
    StopReason.LENGTH: "max_tokens",
    StopReason.TOOL_CALLS: "tool_use",
    StopReason.REFUSAL: "refusal",
}
_DELTA = b'event: content_block_delta\ndata: {"type":"content_block_delta","index":%d,"delta":{%b:%b}}\n\n'
_DELTA_FIELDS = {
    "text": b'"type":"text_delta","text"',
    "reasoning": b'"type":"thinking_delta","thinking"',
    "call": b'"type":"input_json_delta","partial_json"',
}


class MessagesWriter(Writer):
    def __init__(self, reply: Reply, request: Json) -> None:
        super().__init__(reply, request)
        self._started = False
        self._index = 0

    def whole(self, usage: Usage) -> Json:
        content = [self._block(draft, filled=True) for draft in self.reply.filled_drafts()]
        return self._message(content, _STOP_REASONS[self.reply.stop], usage)

    def open(self, draft: Draft) -> None:
        self._start()
        block = self._block(draft, filled=False)
        self._send("content_block_start", index=self._index, content_block=block)

    def piece(self, draft: Draft, piece: str) -> None:
        self.out.append(_DELTA % (self._index, _DELTA_FIELDS[draft.kind], orjson.dumps(piece)))

    def close(self, draft: Draft) -> None:
        if draft.kind == "reasoning" and draft.pieces:
            delta = {"type": "signature_delta", "signature": seal(self.reply.reasoning(draft))}
            self._send("content_block_delta", index=self._index, delta=delta)
        self._send("content_block_stop", index=self._index)
        self._index += 1

    def finish(self, usage: Usage) -> None:
        self._start()
        delta = {"stop_reason": _STOP_REASONS[self.reply.stop], "stop_sequence": None}
        self._send("message_delta", delta=delta, usage=_usage(usage))
        self._send("message_stop")

    def fail(self, error: ApiError) -> None:
        self.out.append(named_event(error.document(Protocol.MESSAGES)))

    def keep_alive(self) -> None:
        self._send("ping")

    def _start(self) -> None:
        if not self._started:
            self._started = True
            # The other protocols count tokens only at the end; clients take the counts in message_delta.
            self._send("message_start", message=self._message([], None, Usage()))

    def _send(self, kind: str, **fields: object) -> None:
        self.out.append(named_event({"type": kind, **fields}))

    def _message(self, content: list[Json], stop_reason: str | None, usage: Usage) -> Json:
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": self.reply.model,
            "content": content,
            "stop_reason": stop_reason,
            "stop_sequence": None,
            "usage": _usage(usage),
        }

    def _block(self, draft: Draft, *, filled: bool) -> Json:
        text = draft.text if filled else ""
        if draft.kind == "text":
            return {"type": "text", "text": text}
        if draft.kind == "call":
            name = self.reply.tool(draft).name
            return {"type": "tool_use", "id": draft.id, "name": name, "input": arguments_object(text)}
        if not draft.pieces:
            return {"type": "redacted_thinking", "data": seal(self.reply.reasoning(draft))}
        signature = seal(self.reply.reasoning(draft)) if filled else ""
        return {"type": "thinking", "thinking": text, "signature": signature}


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
    }
