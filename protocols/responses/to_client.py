"""A reply, written for a Responses client."""

import time
from contextlib import suppress
from typing import Self

import orjson

from protocols.errors import ApiError
from protocols.outcome import StopReason, Usage, write_openai_usage
from protocols.reply import Draft, Reply, Writer, new_id
from protocols.seals import seal
from protocols.shapes import present
from protocols.sse import COMMENT, data_of, named_event
from protocols.tools import unwrap_free_text
from protocols.wire import Json, Protocol

_INCOMPLETE: dict[StopReason | None, str] = {
    StopReason.LENGTH: "max_output_tokens",
    StopReason.REFUSAL: "content_filter",
}
_ID_PREFIXES = {"text": "msg_", "reasoning": "rs_", "call": "fc_"}
_ECHOED = ("instructions", "max_output_tokens", "metadata", "reasoning", "temperature", "text", "top_p")


class ResponsesWriter(Writer):
    def __init__(self, reply: Reply, request: Json) -> None:
        super().__init__(reply, request)
        self._id = reply.response_id = reply.response_id or new_id("resp_")
        self._created = int(time.time())
        self._sequence = 0
        self._following = False
        self._output: list[Json] = []
        self._item_id = ""
        # Where the open item's events belong, and the type of its deltas: none for free text, sent whole.
        self._place: Json = {}
        self._delta_type = ""

    def whole(self, usage: Usage) -> Json:
        self._output = [self._item(draft, self._new_item_id(draft)) for draft in self.reply.filled_drafts()]
        return self._final(usage)

    def open(self, draft: Draft) -> None:
        self._start()
        self._item_id = self._new_item_id(draft)
        self._place = {"item_id": self._item_id, "output_index": len(self._output)}
        item = self._item(draft, self._item_id, filled=False)
        self._send("response.output_item.added", output_index=len(self._output), item=item)
        if draft.kind == "text":
            self._place["content_index"] = 0
            self._send("response.content_part.added", **self._place, part=_text_part(""))
            self._delta_type = "response.output_text.delta"
        elif draft.kind == "call":
            free_text = self.reply.tool(draft).free_text
            self._delta_type = "" if free_text else "response.function_call_arguments.delta"
        elif draft.pieces:
            self._place["summary_index"] = 0
            self._send("response.reasoning_summary_part.added", **self._place, part=_summary_part(""))
            self._delta_type = "response.reasoning_summary_text.delta"

    def piece(self, draft: Draft, piece: str) -> None:
        if self._delta_type:
            event = {
                "type": self._delta_type,
                "sequence_number": self._sequence,
                **self._place,
                "delta": piece,
            }
            if draft.kind == "text":
                event["logprobs"] = ()
            self.out.append(named_event(event))
            self._sequence += 1

    def close(self, draft: Draft) -> None:
        item, text, place = self._item(draft, self._item_id), draft.text, self._place
        if item["type"] == "message":
            self._send("response.output_text.done", **place, text=text, logprobs=[])
            self._send("response.content_part.done", **place, part=_text_part(text))
        elif item["type"] == "function_call":
            self._send("response.function_call_arguments.done", **place, name=item["name"], arguments=text)
        elif item["type"] == "custom_tool_call":
            self._send("response.custom_tool_call_input.delta", **place, delta=item["input"])
            self._send("response.custom_tool_call_input.done", **place, input=item["input"])
        elif text:
            self._send("response.reasoning_summary_text.done", **place, text=text)
            self._send("response.reasoning_summary_part.done", **place, part=_summary_part(text))
        self._send("response.output_item.done", output_index=len(self._output), item=item)
        self._output.append(item)

    def finish(self, usage: Usage) -> None:
        self._start()
        response = self._final(usage)
        self._send(f"response.{response['status']}", response=response)

    def fail(self, error: ApiError) -> None:
        self._start()
        details = error.document(Protocol.RESPONSES)["error"]
        failure = {"code": details.get("code") or "invalid_prompt", "message": details["message"]}
        if error.status >= 500:
            failure["code"] = "server_error"
        self._send("response.failed", response=self._response("failed") | {"error": failure})

    def keep_alive(self) -> None:
        # Codex times a stream out by its events, and a comment is not one. But the provider's own
        # response.created has to come first, and its numbering cannot make room for another event.
        if self._following and not self._sequence:
            self.out.append(COMMENT)
        elif self._following:
            self.out.append(named_event({"type": "keepalive", "sequence_number": self._sequence - 1}))
        elif self._sequence:
            self._send("response.in_progress", response=self._response("in_progress"))
        else:
            self._start()
            self.opened_early = True

    def follow(self, first: bytes, last: bytes) -> None:
        self._following = True
        self._sequence = 1 if first else 0
        with suppress(ValueError, LookupError, TypeError):
            self._id = str(orjson.loads(data_of(first))["response"]["id"])
            self._sequence = int(orjson.loads(data_of(last))["sequence_number"]) + 1

    def take_over(self, earlier: Self) -> None:
        self._id = self.reply.response_id = earlier._id
        self._created, self._sequence, self.opened_early = earlier._created, earlier._sequence, True

    def _start(self) -> None:
        if not self._sequence:
            response = self._response("in_progress")
            self._send("response.created", response=response)
            self._send("response.in_progress", response=response)

    def _send(self, kind: str, **fields: object) -> None:
        self.out.append(named_event({"type": kind, "sequence_number": self._sequence, **fields}))
        self._sequence += 1

    def _response(self, status: str) -> Json:
        return {
            "id": self._id,
            "object": "response",
            "created_at": self._created,
            "status": status,
            "model": self.reply.model,
            "output": self._output,
            "error": None,
            "incomplete_details": None,
            "usage": None,
            "store": False,
            "tools": self.request.get("tools") or [],
            "tool_choice": self.request.get("tool_choice") or "auto",
            "parallel_tool_calls": self.request.get("parallel_tool_calls") is not False,
            **{name: self.request.get(name) for name in _ECHOED},
        }

    def _final(self, usage: Usage) -> Json:
        reason = _INCOMPLETE.get(self.reply.stop)
        return self._response("incomplete" if reason else "completed") | {
            "incomplete_details": reason and {"reason": reason},
            "usage": write_openai_usage(usage, "input_tokens", "output_tokens"),
        }

    def _new_item_id(self, draft: Draft) -> str:
        free_text = draft.kind == "call" and self.reply.tool(draft).free_text
        return new_id("ctc_" if free_text else _ID_PREFIXES[draft.kind])

    def _item(self, draft: Draft, item_id: str, *, filled: bool = True) -> Json:
        text = draft.text if filled else ""
        if draft.kind == "reasoning":
            sealed = seal(self.reply.reasoning(draft)) if filled else None
            summary = [_summary_part(text)] if text else []
            return present(id=item_id, type="reasoning", summary=summary, encrypted_content=sealed)
        item: Json = {"id": item_id, "status": "completed" if filled else "in_progress"}
        if draft.kind == "text":
            return item | {
                "type": "message",
                "role": "assistant",
                "content": [_text_part(text)] if filled else [],
            }
        tool = self.reply.tool(draft)
        item |= present(call_id=draft.id, name=tool.name, namespace=tool.namespace)
        if tool.free_text:
            return item | {"type": "custom_tool_call", "input": unwrap_free_text(text)}
        return item | {"type": "function_call", "arguments": text}


def _text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _summary_part(text: str) -> Json:
    return {"type": "summary_text", "text": text}
