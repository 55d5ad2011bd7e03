"""Answers in the forms that particular vendors and servers give them."""

import json

import pytest

from protocols.outcome import StopReason, Usage
from protocols.relays import read_answer
from protocols.wire import Protocol
from tests.protocols.harness import (
    CHAT,
    MESSAGES,
    RESPONSES,
    Bridge,
    chat_chunk,
    exchange_of,
    request_of,
    stream_of,
)

THOUGHT = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]}
CALLS = [{"type": "function_call", "call_id": each, "name": "read_file", "arguments": "{}"} for each in "ab"]


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


@pytest.mark.parametrize("client", [CHAT, MESSAGES])
def test_items_without_indexes_that_all_end_last_arrive_once(client):
    items = [THOUGHT, SAID, *CALLS]
    deltas = [
        ("reasoning_text", "Hm."),
        ("output_text", "Looking."),
        *[("function_call_arguments", "{}")] * 2,
    ]
    events = []
    for item, (name, delta) in zip(items, deltas, strict=True):
        events += [event("output_item.added", item=item), event(f"{name}.delta", delta=delta)]
    events += [event("output_item.done", item=item) for item in items]
    events.append(event("completed", response={"output": items}))
    turn = Bridge(client, RESPONSES, [stream_of(events)]).say("Go on.")
    assert (turn.text, [call[0] for call in turn.calls]) == ("Looking.", ["a", "b"])


def test_a_closing_list_with_more_than_was_streamed_adds_only_what_is_new():
    events = [
        event("output_item.done", item=SAID, output_index=0),
        event("completed", response={"output": [THOUGHT, SAID, CALLS[0]]}),
    ]
    turn = Bridge(CHAT, RESPONSES, [stream_of(events)]).say("Go on.")
    assert (turn.text, [call[0] for call in turn.calls]) == ("Looking.", ["a"])


def chat_answer(reason="stop", **message):
    return {"choices": [{"finish_reason": reason, "message": message}]}


def relayed(client, provider, answer):
    exchange = exchange_of(request_of(client), provider)
    return exchange.reply(json.dumps(answer).encode()), exchange.outcome()


USE = {"type": "tool_use", "id": "a", "name": "read_file", "input": {"path": 3}}


@pytest.mark.parametrize(
    ("provider", "answer", "stop"),
    [
        (CHAT, chat_answer("abort", content="The first"), "length"),
        (CHAT, chat_answer("insufficient_system_resource", content="The first"), "length"),
        (CHAT, chat_answer("function_call_filter: MALFORMED_FUNCTION_CALL"), "length"),
        (CHAT, chat_answer("content_filter: RECITATION", content="The first"), "refusal"),
        (CHAT, chat_answer(refusal="No."), "refusal"),
        (MESSAGES, {"content": [USE], "stop_reason": "schema_enforcement_failed"}, "refusal"),
        (MESSAGES, {"content": [], "stop_reason": "server_timeout"}, "length"),
        (RESPONSES, {"output": [SAID | {"content": [{"type": "refusal", "refusal": "No."}]}]}, "refusal"),
    ],
)
def test_an_answer_that_was_given_up_or_refused_is_not_translated_as_complete(provider, answer, stop):
    for client in set(Protocol) - {provider}:
        assert Bridge(client, provider, answer, stream=False).say("Go on.").stop == stop


@pytest.mark.parametrize("client", Protocol)
def test_a_filtered_answer_without_a_message_is_a_refusal_and_is_paid_for(client):
    answer = {"choices": [{"finish_reason": "content_filter: OTHER"}], "usage": {"prompt_tokens": 70}}
    body, outcome = relayed(client, CHAT, answer)
    assert (outcome.stop_reason, outcome.usage.input_tokens) == (StopReason.REFUSAL, 70)
    assert client is not CHAT or json.loads(body)["choices"][0]["message"]["content"] == ""


def test_thoughts_nested_in_the_content_are_reasoning():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    body, _ = relayed(MESSAGES, CHAT, chat_answer(content=[thinking, {"type": "text", "text": "Yes."}]))
    parts = read_answer(MESSAGES, body, streamed=False).parts
    assert [(part.type, part.text) for part in parts] == [("reasoning", "Hm."), ("text", "Yes.")]


def test_arguments_given_as_an_object_reach_a_chat_client_as_text():
    calls = [{"index": 0, "id": "a", "function": {"name": "read_file", "arguments": {"path": "x"}}}]
    body, _ = relayed(CHAT, CHAT, chat_answer("tool_calls", tool_calls=calls))
    streaming = exchange_of(request_of(CHAT, stream=True), CHAT)
    for sent in (body, streaming.feed(stream_of([chat_chunk(tool_calls=calls)]))):
        assert rb'"arguments":"{\"path\":\"x\"}"' in sent


def test_a_compaction_is_paid_for_though_anthropics_totals_leave_it_out():
    totals = {"input_tokens": 900, "output_tokens": 40}
    compaction = {"type": "compaction", "input_tokens": 50, "cache_read_input_tokens": 150_000}
    usage = totals | {"iterations": [compaction | {"output_tokens": 3000}, totals | {"type": "message"}]}
    events = [
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
    ]
    exchange = exchange_of(request_of(MESSAGES, stream=True), MESSAGES)
    exchange.feed(stream_of(events))
    assert exchange.outcome().usage == Usage(950, 150_000, 0, 3040)


@pytest.mark.parametrize("name", ["prompt_cache_hit_tokens", "cached_tokens"])
def test_cached_tokens_are_found_beside_the_totals(name):
    usage = {"prompt_tokens": 100, "completion_tokens": 5, name: 80}
    assert relayed(CHAT, CHAT, chat_answer(content="Yes.") | {"usage": usage})[1].usage == Usage(20, 80, 0, 5)
