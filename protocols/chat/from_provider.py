"""A Chat provider's answer, read into a reply."""

import re
from itertools import groupby
from typing import Any

import orjson

from protocols.errors import ApiError, ErrorKind, reported_error
from protocols.foreign import read_foreign
from protocols.outcome import StopReason, read_openai_usage
from protocols.reply import Draft, Kind, Reader, Reply
from protocols.sse import data_event
from protocols.tools import parse_arguments, wrap_free_text
from protocols.wire import Json, Protocol

REASONING_FIELDS = ("reasoning_content", "reasoning")
_STOPS = {
    "length": StopReason.LENGTH,
    "model_length": StopReason.LENGTH,
    "content_filter": StopReason.REFUSAL,
    # vLLM, DeepSeek and Gemini gave up on the answer. The other protocols can only say that it was cut off.
    "abort": StopReason.LENGTH,
    "insufficient_system_resource": StopReason.LENGTH,
    "function_call_filter": StopReason.LENGTH,
}
# Quotes inside a JSON string are escaped, so these match keys only.
_OF_NOTE = re.compile(rb'"(?:finish_reason":\s*"|usage":\s*\{|tool_calls":\s*\[|error")')


class ChatReader(Reader):
    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._prose: Draft | None = None
        self._calls: dict[Any, Draft] = {}
        self._last_call: Draft | None = None
        self._numbers: dict[Draft, int] = {}
        self._mended = False
        self._details: list[Json] = []

    @staticmethod
    def is_only_text(event: bytes) -> bool:
        return event.endswith(b"}") and not _OF_NOTE.search(event)

    def read_whole(self, document: Json) -> None:
        self._read_envelope(document)
        choice = document["choices"][0]
        # Gemini leaves the message out when it has filtered all of it.
        message = choice.get("message", {}) if choice.get("finish_reason") else choice["message"]
        if calls := message.get("tool_calls"):
            message = message | {"tool_calls": [call | {"index": index} for index, call in enumerate(calls)]}
        self._read_delta(message)
        self._read_stop(choice)
        self.finish()

    def read_event(self, event: Json) -> None:
        self._read_envelope(event)
        for choice in event.get("choices") or ():
            if not choice.get("index"):
                if delta := choice.get("delta"):
                    self._read_delta(delta)
                self._read_stop(choice)

    def finish(self) -> None:
        # Providers want these back only in the middle of a tool loop.
        if self._details and self._calls:
            self._keep({"reasoning_details": _joined(self._details)})
        super().finish()

    def _read_envelope(self, document: Json) -> None:
        if document.get("error") or document.get("object") == "error":
            raise reported_error(Protocol.CHAT, document)
        if usage := document.get("usage"):
            self.reply.usage = read_openai_usage(usage, "prompt_tokens", "completion_tokens")

    def _read_stop(self, choice: Json) -> None:
        if reason := choice.get("finish_reason"):
            if reason == "error":
                raise ApiError(ErrorKind.PROVIDER, "The provider ended its answer with an error.")
            # Gemini adds its own reason after a colon.
            self.reply.stop = _STOPS.get(reason.partition(":")[0], StopReason.END)

    def _read_delta(self, delta: Json) -> None:
        for name in REASONING_FIELDS:
            if thought := delta.get(name):
                self._add_prose("reasoning", thought).state["field"] = name
                break
        if content := delta.get("content"):
            if type(content) is list:
                self._read_parts(content, "text")
            else:
                self._add_prose("text", content)
        elif refusal := delta.get("refusal"):
            self.reply.refused = True
            self._add_prose("text", refusal)
        self._details += delta.get("reasoning_details") or ()
        for call in delta.get("tool_calls") or ():
            self._read_call(call)
        if delta.get("audio") or delta.get("function_call") or delta.get("images"):
            self.reply.has_other_output = True
            if type(call := delta.get("function_call")) is dict:
                self.reply.foreign.setdefault(0, read_foreign("function_call", {"name": call.get("name")}))
                self.reply.extend_foreign(call.get("arguments"))

    def _read_parts(self, parts: list[Json], kind: Kind) -> None:
        """Mistral's models that reason answer in parts, with the thoughts nested in one."""
        for part in parts:
            if type(thoughts := part.get("thinking")) is list:
                self._read_parts(thoughts, "reasoning")
            elif text := part.get("text"):
                self._add_prose(kind, text)

    def _add_prose(self, kind: Kind, piece: str) -> Draft:
        draft = self._prose
        if draft is None or draft.kind != kind:
            self._end_prose()
            draft = self._prose = self.reply.begin(kind)
        self.reply.extend(draft, piece)
        return draft

    def _end_prose(self) -> None:
        if self._prose:
            self.reply.end(self._prose)
            self._prose = None

    def _read_call(self, call: Json) -> None:
        function = call.get("function") or call.get("custom") or {}
        call_id, name, index = call.get("id"), function.get("name"), call.get("index")
        draft, is_new = self._calls.get(index), False
        # Some providers give every call the same index, or none.
        if draft is None or (name and (call_id != draft.id if call_id else _follows_whole(draft, function))):
            draft = self._calls[index] = self._begin_call(call_id, name)
            is_new = True
        elif name and not draft.pieces and name != draft.name:
            draft.name += name
        if is_new and not call_id:
            call["id"], self._mended = draft.id, True
        if index != self._numbers[draft]:
            call["index"], self._mended = self._numbers[draft], True
        if extra := call.get("extra_content"):
            self._keep({"call": draft.id, "extra_content": extra})
        arguments = function.get("arguments")
        if "input" in function:
            arguments = wrap_free_text(function["input"])
        elif type(arguments) is dict:
            arguments = function["arguments"] = orjson.dumps(arguments).decode()
            self._mended = True
        self.reply.extend(draft, arguments)

    def _begin_call(self, call_id: str | None, name: str | None) -> Draft:
        self._end_prose()
        # Nothing in this protocol says that a call is over, except that its arguments are whole.
        last = self._last_call
        if last and last.text.strip() and parse_arguments(last.text) is not None:
            self.reply.end(last)
        self._last_call = self.reply.begin("call", call_id, name)
        self._numbers[self._last_call] = len(self._numbers)
        return self._last_call

    def _keep(self, state: Json) -> None:
        draft = self.reply.begin("reasoning")
        draft.state = state
        self.reply.end(draft)

    def mend_whole(self, document: Json) -> bool:
        mended = self._mended
        for choice in document["choices"]:
            if "message" not in choice:
                choice["message"], mended = {"role": "assistant", "content": ""}, True
        for call, draft in zip(
            document["choices"][0]["message"].get("tool_calls") or (), self._numbers, strict=True
        ):
            if not call.get("id"):
                call["id"], mended = draft.id, True
        for choice in document["choices"]:
            for call in choice["message"].get("tool_calls") or ():
                if choice.get("finish_reason") in ("stop", None):
                    choice["finish_reason"], mended = "tool_calls", True
                if "function" in call and not call["function"].get("arguments"):
                    call["function"]["arguments"], mended = "{}", True
        return mended

    def mend_event(self, event: Json, wants_usage: bool) -> bytes | None:
        choices = event.get("choices")
        if not choices:
            return b"" if event.get("usage") and not wants_usage else None
        choice = choices[0]
        mended, self._mended = self._mended, False
        if (
            not self._calls
            or choice.get("index")
            or choice.get("finish_reason") not in ("stop", "tool_calls")
        ):
            return data_event(event) if mended else None
        empty = [number for draft, number in self._numbers.items() if not draft.pieces]
        if not empty and not mended and choice["finish_reason"] == "tool_calls":
            return None
        choice["finish_reason"] = "tool_calls"
        if not empty:
            return data_event(event)
        filled = {"tool_calls": [{"index": index, "function": {"arguments": "{}"}} for index in empty]}
        before = event | {"choices": [choice | {"finish_reason": None}], "usage": None}
        return data_event(before) + data_event(event | {"choices": [choice | {"delta": filled}]})


def _follows_whole(draft: Draft, function: Json) -> bool:
    """Gemini has given its calls neither ids nor indexes. All that parts them is that each one is whole."""
    arguments = function.get("arguments")
    opens = type(arguments) is dict or str(arguments).startswith("{")
    closed = bool(draft.pieces) and draft.pieces[-1].endswith("}")
    return opens and closed and parse_arguments(draft.text) is not None


def _joined(details: list[Json]) -> list[Json]:
    """Streamed reasoning text comes in fragments, and is wanted back whole."""
    joined: list[Json] = []
    for (kind, _), run in groupby(details, lambda detail: (detail.get("type"), detail.get("index"))):
        fragments = list(run)
        if kind == "reasoning.text":
            fields = {name: value for each in fragments for name, value in each.items() if value is not None}
            fragments = [fields | {"text": "".join(each.get("text") or "" for each in fragments)}]
        joined += fragments
    return joined
