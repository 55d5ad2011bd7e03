"""A Responses provider's answer, read into a reply."""

from collections.abc import Iterable

from protocols.errors import reported_error
from protocols.foreign import read_foreign
from protocols.outcome import StopReason, read_openai_usage
from protocols.reply import Draft, Kind, Reader, Reply
from protocols.responses.survey import CALL_KEYS
from protocols.sse import named_event
from protocols.tools import wrap_free_text
from protocols.wire import Json, Protocol

_DELTAS = frozenset(
    f"response.{name}.delta"
    for name in (
        "output_text",
        "refusal",
        "function_call_arguments",
        "reasoning_summary_text",
        "reasoning_text",
    )
)
_KINDS: dict[str, Kind] = {"message": "text", "reasoning": "reasoning", **dict.fromkeys(CALL_KEYS, "call")}


class ResponsesReader(Reader):
    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._items: dict[int, Draft | None] = {}

    @staticmethod
    def is_only_text(event: bytes) -> bool:
        return event.startswith(b"event: response.output_text.delta\n")

    def read_whole(self, document: Json) -> None:
        self._check(document)
        for index, item in enumerate(document["output"]):
            self._end(index, item)
        self._read_ending(document)

    def read_event(self, event: Json) -> None:
        kind = event.get("type")
        if kind in _DELTAS:
            index = self._index(event)
            if index not in self._items and kind == "response.output_text.delta":
                self._items[index] = self.reply.begin("text")
            if draft := self._items[index]:
                self.reply.extend(draft, event["delta"])
        elif kind == "response.output_item.added":
            self._items[event.get("output_index", len(self._items))] = self._begin(event["item"])
        elif kind == "response.output_item.done":
            self._end(self._index(event, _KINDS.get(event["item"]["type"])), event["item"])
        elif kind == "response.reasoning_summary_part.added":
            if (draft := self._items[self._index(event)]) and draft.pieces:
                self.reply.extend(draft, "\n\n")
        elif kind == "response.created":
            self._read_id(event.get("response") or {})
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            response = event["response"]
            self._check(response | {"status": kind.removeprefix("response.")})
            self._end_all(response.get("output") or ())
            self._read_ending(response)
        elif kind == "error" or event.get("error"):
            raise reported_error(Protocol.RESPONSES, {"error": event.get("error") or event})

    def _end_all(self, output: Iterable[Json]) -> None:
        """The closing list may have items that were not streamed, so places in it are not their indexes."""
        streamed = {kind: iter(self._indexes(kind)) for kind in (*_KINDS.values(), None)}
        for item in output:
            self._end(next(streamed[_KINDS.get(item["type"])], max(self._items, default=-1) + 1), item)

    def _indexes(self, kind: Kind | None) -> list[int]:
        return sorted(index for index, draft in self._items.items() if (draft and draft.kind) == kind)

    def _index(self, event: Json, ending: Kind | None = None) -> int:
        """Simple servers give no indexes. They fill one item after another, but llama.cpp ends them all last."""
        if "output_index" in event:
            return event["output_index"]
        if ending:
            unended = (i for i in self._indexes(ending) if (each := self._items[i]) and not each.ended)
            return next(unended, len(self._items))
        last = len(self._items) - 1
        return last if (draft := self._items.get(last)) and not draft.ended else last + 1

    def _read_id(self, response: Json) -> None:
        self.reply.response_id = str(response.get("id") or self.reply.response_id)

    def _check(self, response: Json) -> None:
        self._read_id(response)
        if usage := response.get("usage"):
            self.reply.usage = read_openai_usage(usage, "input_tokens", "output_tokens")
        if response.get("error") or response.get("status") == "failed":
            details = response.get("error") or {"message": "The provider failed to answer."}
            raise reported_error(Protocol.RESPONSES, {"error": details})

    def _read_ending(self, response: Json) -> None:
        if response.get("status") == "incomplete":
            filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
            self.reply.stop = StopReason.REFUSAL if filtered else StopReason.LENGTH
        self.finish()

    def _begin(self, item: Json) -> Draft | None:
        kind = _KINDS.get(item["type"])
        if kind == "call":
            return self.reply.begin("call", item.get("call_id"), item["name"])
        if kind:
            return self.reply.begin(kind)
        self.reply.has_other_output = True
        return None

    def _end(self, index: int, item: Json) -> None:
        if index not in self._items:
            self._items[index] = self._begin(item)
        draft = self._items[index]
        if draft is None:
            self.reply.foreign[index] = read_foreign(str(item.get("type")), item)
        if draft is None or draft.ended:
            return
        if draft.kind == "text" and any(part.get("refusal") for part in item.get("content") or ()):
            self.reply.refused = True
        if item.get("encrypted_content"):
            draft.state = {"id": item.get("id"), "encrypted_content": item["encrypted_content"]}
        # A provider may send an item whole, with no deltas before it.
        if not draft.pieces:
            self.reply.extend(draft, _content(item))
        self.reply.end(draft)

    def mend_whole(self, document: Json) -> bool:
        return _fill_arguments(document.get("output") or ())

    def mend_event(self, event: Json, wants_usage: bool) -> bytes | None:
        match event.get("type"):
            case "response.function_call_arguments.done" if not event.get("arguments"):
                return named_event(event | {"arguments": "{}"})
            case "response.output_item.done" if _fill_arguments([event["item"]]):
                return named_event(event)
            case "response.completed" if self.mend_whole(event["response"]):
                return named_event(event)
        return None


def _fill_arguments(items: Iterable[Json]) -> bool:
    empty = [item for item in items if item["type"] == "function_call" and not item.get("arguments")]
    for item in empty:
        item["arguments"] = "{}"
    return bool(empty)


def _content(item: Json) -> str | None:
    match item["type"]:
        case "function_call":
            return item.get("arguments")
        case "custom_tool_call":
            return wrap_free_text(item.get("input") or "")
        case "reasoning":
            return "\n\n".join(part["text"] for part in item.get("summary") or item.get("content") or ())
    return "".join(part.get("text") or part.get("refusal") or "" for part in item.get("content") or ())
