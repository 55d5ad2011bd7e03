"""An Anthropic provider's answer, read into a reply."""

import orjson

from protocols.errors import reported_error
from protocols.foreign import read_foreign
from protocols.outcome import StopReason, Usage, tokens
from protocols.reply import Draft, Reader, Reply
from protocols.sse import named_event
from protocols.wire import Json, Protocol

_STOPS = {
    "max_tokens": StopReason.LENGTH,
    "model_context_window_exceeded": StopReason.LENGTH,
    "server_timeout": StopReason.LENGTH,
    "refusal": StopReason.REFUSAL,
    # Such an answer is to be discarded and its calls not run, as with a filtered one.
    "schema_enforcement_failed": StopReason.REFUSAL,
}
_PIECES = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
# Anthropic charges for these steps of an answer but leaves them out of its totals.
_BILLED_APART = ("compaction", "advisor_message")
_NOTHING = Usage()


class MessagesReader(Reader):
    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._blocks: dict[int, Draft | None] = {}
        self._totals = _NOTHING

    @staticmethod
    def is_only_text(event: bytes) -> bool:
        return b'"text_delta"' in event and event.startswith(b"event: content_block_delta")

    def read_whole(self, document: Json) -> None:
        if document.get("error"):
            raise reported_error(Protocol.MESSAGES, document)
        for block in document["content"]:
            self._begin(block)
        self._read_ending(document, document.get("usage"))
        self.finish()

    def read_event(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                index, delta = event.get("index", 0), event["delta"]
                if index not in self._blocks and delta["type"] == "text_delta":
                    self._blocks[index] = self.reply.begin("text")
                if draft := self._blocks[index]:
                    if key := _PIECES.get(delta["type"]):
                        self.reply.extend(draft, delta[key])
                    elif delta["type"] == "signature_delta":
                        draft.state["signature"] = draft.state.get("signature", "") + delta["signature"]
                else:
                    self.reply.extend_foreign(delta.get("partial_json"))
            case "content_block_start":
                self._blocks[event.get("index", 0)] = self._begin(event["content_block"])
            case "content_block_stop":
                if draft := self._blocks.get(event.get("index", 0)):
                    self.reply.end(draft)
            case "message_start":
                self._read_usage(event["message"].get("usage"))
            case "message_delta":
                self._read_ending(event["delta"], event.get("usage"))
            case "message_stop":
                self.finish()
            case _ if event.get("error"):
                raise reported_error(Protocol.MESSAGES, event)

    def _begin(self, block: Json) -> Draft | None:
        reply = self.reply
        match block["type"]:
            case "text":
                draft = reply.begin("text")
                reply.extend(draft, block.get("text"))
            case "tool_use":
                draft = reply.begin("call", block.get("id"), block["name"])
                if block.get("input"):
                    reply.extend(draft, orjson.dumps(block["input"]).decode())
            case "thinking" | "redacted_thinking":
                draft = reply.begin("reasoning")
                draft.state = {key: block[key] for key in ("signature", "data") if block.get(key)}
                reply.extend(draft, block.get("thinking"))
            case _:
                reply.has_other_output = True
                reply.foreign[len(reply.foreign)] = read_foreign(str(block["type"]), block)
                return None
        return draft

    def _read_ending(self, ending: Json, usage: Json | None) -> None:
        if reason := ending.get("stop_reason"):
            self.reply.stop = _STOPS.get(reason, StopReason.END)
        self._read_usage(usage)

    def _read_usage(self, counts: Json | None) -> None:
        if not counts:
            return
        self.reply.usage = self._totals = _usage(counts, self._totals)
        for iteration in counts.get("iterations") or ():
            if iteration.get("type") in _BILLED_APART:
                self.reply.usage += _usage(iteration, _NOTHING)

    def mend_whole(self, document: Json) -> bool:
        if document.get("stop_reason") == "end_turn" and self.reply.calls():
            document["stop_reason"] = "tool_use"
            return True
        return False

    def mend_event(self, event: Json, wants_usage: bool) -> bytes | None:
        if event.get("type") == "message_delta" and self.mend_whole(event["delta"]):
            return named_event(event)
        return None


def _usage(counts: Json, before: Usage) -> Usage:
    """Counts are running totals, and a later event may leave out those that have not changed."""
    read = tokens(counts, "cache_read_input_tokens")
    written = tokens(counts, "cache_creation_input_tokens")
    for_an_hour = tokens(counts.get("cache_creation"), "ephemeral_1h_input_tokens")
    restated = counts.get("input_tokens") is not None and (read or written)
    return Usage(
        input_tokens=tokens(counts, "input_tokens") or (0 if restated else before.input_tokens),
        cache_read_tokens=read or before.cache_read_tokens,
        cache_write_tokens=written or before.cache_write_tokens,
        output_tokens=tokens(counts, "output_tokens") or before.output_tokens,
        reasoning_tokens=tokens(counts.get("output_tokens_details"), "thinking_tokens"),
        hour_write_tokens=min(for_an_hour, written) or before.hour_write_tokens,
    )
