"""A reply, written for a Chat client."""

import time

import orjson

from protocols.errors import ApiError
from protocols.outcome import StopReason, Usage, write_openai_usage
from protocols.reply import Draft, Reply, Writer, new_id
from protocols.seals import seal
from protocols.sse import COMMENT, data_event
from protocols.tools import unwrap_free_text
from protocols.wire import Json, Protocol

_FINISH_REASONS: dict[StopReason | None, str] = {
    StopReason.END: "stop",
    StopReason.LENGTH: "length",
    StopReason.TOOL_CALLS: "tool_calls",
    StopReason.REFUSAL: "content_filter",
}


class ChatWriter(Writer):
    def __init__(self, reply: Reply, request: Json) -> None:
        super().__init__(reply, request)
        self._head = {"id": new_id("chatcmpl-"), "created": int(time.time()), "model": reply.model}
        self._chunk_head = self._head | {"object": "chat.completion.chunk"}
        self._opening = b'data: %b,"choices":[{"index":0,"delta":' % orjson.dumps(self._chunk_head)[:-1]
        self._started = False
        self._calls = self._thoughts = 0

    def whole(self, usage: Usage) -> Json:
        drafts = self.reply.filled_drafts()
        calls = [self._call(draft, draft.text) for draft in drafts if draft.kind == "call"]
        text = "".join(draft.text for draft in drafts if draft.kind == "text")
        message: Json = {"role": "assistant", "content": text or (None if calls else ""), "refusal": None}
        if thoughts := [draft for draft in drafts if draft.kind == "reasoning"]:
            message["reasoning_content"] = "".join(draft.text for draft in thoughts)
            message["reasoning_details"] = [
                self._detail(draft, index) for index, draft in enumerate(thoughts)
            ]
        if calls:
            message["tool_calls"] = calls
        reason = _FINISH_REASONS[self.reply.stop]
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reason}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": _usage(usage)}

    def open(self, draft: Draft) -> None:
        self._start()
        if draft.kind == "call" and not self.reply.tool(draft).free_text:
            self._send({"tool_calls": [{"index": self._calls, **self._call(draft, "")}]})

    def piece(self, draft: Draft, piece: str) -> None:
        if draft.kind == "text":
            self._send({"content": piece})
        elif draft.kind == "reasoning":
            self._send({"reasoning_content": piece})
        elif not self.reply.tool(draft).free_text:
            self._send({"tool_calls": [{"index": self._calls, "function": {"arguments": piece}}]})

    def close(self, draft: Draft) -> None:
        if draft.kind == "reasoning":
            self._send({"reasoning_details": [self._detail(draft, self._thoughts)]})
            self._thoughts += 1
        elif draft.kind == "call":
            if self.reply.tool(draft).free_text:
                self._send({"tool_calls": [{"index": self._calls, **self._call(draft, draft.text)}]})
            self._calls += 1

    def finish(self, usage: Usage) -> None:
        self._start()
        choice = {"index": 0, "delta": {}, "finish_reason": _FINISH_REASONS[self.reply.stop]}
        self.out.append(data_event(self._chunk_head | {"choices": [choice]}))
        if (self.request.get("stream_options") or {}).get("include_usage"):
            self.out.append(data_event(self._chunk_head | {"choices": [], "usage": _usage(usage)}))
        self.out.append(b"data: [DONE]\n\n")

    def fail(self, error: ApiError) -> None:
        self.out.append(data_event(error.document(Protocol.CHAT)))

    def keep_alive(self) -> None:
        self.out.append(COMMENT)

    def _start(self) -> None:
        if not self._started:
            self._started = True
            self._send({"role": "assistant", "content": ""})

    def _send(self, delta: Json) -> None:
        self.out.append(b'%b%b,"finish_reason":null}]}\n\n' % (self._opening, orjson.dumps(delta)))

    def _call(self, draft: Draft, arguments: str) -> Json:
        tool = self.reply.tool(draft)
        if tool.free_text:
            custom = {"name": tool.name, "input": unwrap_free_text(arguments)}
            return {"id": draft.id, "type": "custom", "custom": custom}
        return {"id": draft.id, "type": "function", "function": {"name": tool.name, "arguments": arguments}}

    def _detail(self, draft: Draft, index: int) -> Json:
        """In the form that OpenRouter made common, which some clients know to send back."""
        signature = seal(self.reply.reasoning(draft))
        return {"index": index, "type": "reasoning.text", "text": draft.text, "signature": signature}


def _usage(usage: Usage) -> Json:
    return write_openai_usage(usage, "prompt_tokens", "completion_tokens")
