"""What a client is given, whatever protocol the provider speaks and however loosely."""

import json

import anthropic
import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from protocols.errors import ApiError, ErrorKind
from protocols.exchange import Usage
from protocols.wire import Protocol
from tests.protocols.harness import (
    CHAT,
    MESSAGES,
    RESPONSES,
    Bridge,
    chat_chunk,
    events_in,
    exchange_of,
    provider_events,
    request_of,
    stream_of,
)
from tests.support.providers import Answer, Call, Tokens, formats
from tests.support.sdk_conversations import PAIRS, ResponsesFailure

every_pair = pytest.mark.parametrize(("client", "provider"), PAIRS)
every_client = pytest.mark.parametrize("client", Protocol)
streamed_and_not = pytest.mark.parametrize("stream", [True, False])


def chat_call(index, call_id=None, **function):
    return chat_chunk(tool_calls=[{"index": index, "id": call_id, "type": "function", "function": function}])


def chat_reads(*chunks):
    return [stream_of([chat_chunk(role="assistant"), *chunks, provider_events(CHAT, Answer())[-2], "[DONE]"])]


@every_client
def test_a_call_that_arrives_in_one_chunk_keeps_its_arguments(client):
    reads = chat_reads(
        chat_call(0, "a", name="read_file", arguments='{"path":"x"}'), chat_chunk("tool_calls")
    )
    assert Bridge(client, CHAT, reads).say("Go").calls == [("a", "read_file", {"path": "x"})]


@every_client
@pytest.mark.parametrize("index", [0, 1, None])
def test_calls_that_share_an_index_or_have_none_stay_apart(client, index):
    calls = [chat_call(index, name, name="read_file", arguments=json.dumps({"path": name})) for name in "ab"]
    turn = Bridge(client, CHAT, chat_reads(*calls, chat_chunk("stop"))).say("Go")
    assert turn.calls == [(name, "read_file", {"path": name}) for name in "ab"]


def test_a_chat_client_sees_calls_numbered_from_zero_after_text():
    bridge = Bridge(CHAT, MESSAGES, Answer("Looking.", [Call("read_file"), Call("list_files")]))
    bridge.say("Go")
    deltas = [choice["delta"] for event in events_in(bridge.written)[:-1] for choice in event["choices"]]
    assert [call["index"] for delta in deltas for call in delta.get("tool_calls", ()) if "id" in call] == [
        0,
        1,
    ]


@every_pair
@streamed_and_not
def test_a_call_without_arguments_has_an_empty_object(client, provider, stream):
    bridge = Bridge(client, provider, Answer(calls=[Call("list_files", "", "a")]), stream=stream)
    assert bridge.say("Go").calls == [("a", "list_files", {})]
    assert not bridge.exchange.outcome().malformed_tool_calls


@every_pair
@streamed_and_not
@pytest.mark.parametrize(
    ("given", "seen"), [("end", "tool_calls"), ("length", "length"), ("refusal", "refusal")]
)
def test_a_plain_stop_after_a_call_is_a_tool_stop_and_others_stay(client, provider, stream, given, seen):
    bridge = Bridge(client, provider, Answer(calls=[Call("list_files")], stop=given), stream=stream)
    assert bridge.say("Go").stop == bridge.exchange.outcome().stop_reason == seen


@every_pair
@streamed_and_not
def test_cached_tokens_are_counted_once_in_every_form(client, provider, stream):
    bridge = Bridge(
        client, provider, Answer(usage=Tokens(20, 9, cache_read=75, cache_write=5)), stream=stream
    )
    turn = bridge.say("Go")
    assert (turn.prompt_tokens, turn.cached_tokens, turn.output_tokens) == (100, 75, 9)
    assert bridge.exchange.outcome().usage == Usage(20, 75, 5, 9)


@every_pair
def test_missing_usage_is_estimated_and_is_not_an_empty_reply(client, provider):
    exchange = exchange_of(request_of(client, stream=True), provider)
    exchange.feed(stream_of(provider_events(provider, Answer("word " * 1000, usage=None, send_done=False))))
    exchange.finish()
    outcome = exchange.outcome()
    assert exchange.done and outcome.usage.estimated and not outcome.empty
    assert outcome.usage.output_tokens == 1250 and outcome.usage.input_tokens > 0
    assert exchange.answer().text == "word " * 1000


@every_pair
def test_an_answer_with_nothing_in_it_is_empty(client, provider):
    bridge = Bridge(client, provider, Answer("", usage=Tokens(output=0)))
    assert bridge.say("Go").text == ""
    assert bridge.exchange.outcome().empty


@every_pair
def test_malformed_arguments_are_noticed(client, provider):
    exchange = exchange_of(request_of(client, stream=True), provider)
    exchange.feed(stream_of(provider_events(provider, Answer(calls=[Call("ls", "{path: 1", "a")]))))
    assert exchange.outcome().malformed_tool_calls and exchange.outcome().tool_call_ids == ("a",)


@pytest.mark.parametrize("provider", Protocol)
def test_a_chat_client_gets_no_usage_chunk_unless_it_asks(provider):
    exchange = exchange_of(request_of(CHAT, stream=True), provider)
    *chunks, done = events_in(exchange.feed(stream_of(formats.events(provider, Answer(), exchange.sent))))
    assert done == "[DONE]" and all(chunk["choices"] for chunk in chunks)
    assert exchange.outcome().usage == Usage(10, 0, 0, 5)


@every_pair
def test_keep_alives_anywhere_leave_the_answer_as_it_was(client, provider):
    events = provider_events(provider, Answer("Slow and steady.", [Call("list_files", id="a")]))
    turn = Bridge(client, provider, [read for event in events for read in (None, formats.encode(event))]).say(
        "Go"
    )
    assert (turn.text, turn.calls) == ("Slow and steady.", [("a", "list_files", {})])


@every_pair
@pytest.mark.parametrize("ending", ["silence", "half an event", "error event"])
def test_a_stream_cut_short_is_an_error_and_what_was_spent_is_known(client, provider, ending):
    events = provider_events(provider, Answer("one two three four five six seven eight nine"))[:7]
    endings = {
        "error event": stream_of([formats.error_event(provider, "It broke.")]),
        "half an event": b"data: {",
    }
    bridge = Bridge(client, provider, [*map(formats.encode, events), endings.get(ending, b"")])
    with pytest.raises((openai.APIError, anthropic.APIStatusError, ResponsesFailure)):
        bridge.say("Go")
    outcome = bridge.exchange.outcome()
    assert outcome.stop_reason is None and outcome.usage.estimated and outcome.usage.output_tokens >= 3
    assert b"[DONE]" not in bridge.written and b"message_stop" not in bridge.written


@every_pair
def test_an_error_before_the_first_words_leaves_room_for_a_failover(client, provider):
    exchange = exchange_of(request_of(client, stream=True), provider)
    assert exchange.feed(stream_of(provider_events(provider, Answer())[:1])) == b""
    with pytest.raises(ApiError, match="Overloaded"):
        exchange.feed(stream_of([formats.error_event(provider, "Overloaded")]))


@every_pair
def test_each_chunk_is_passed_on_as_it_comes(client, provider):
    exchange = exchange_of(request_of(client, stream=True), provider)
    for event in provider_events(provider, Answer("a b c", [Call("x", {"n": 1}), Call("y", {"n": 2})])):
        written = exchange.feed(formats.encode(event))
        assert written or not formats.is_chunk(event) or '"arguments": ""' in json.dumps(event)


@every_pair
@pytest.mark.parametrize("body", [b"", b"<html>", b"[]", b"{}", b'{"error": {"message": "No."}}'])
@streamed_and_not
def test_garbage_with_status_200_is_the_providers_error(client, provider, body, stream):
    exchange = exchange_of(request_of(client, stream=stream), provider)
    with pytest.raises(ApiError) as raised:
        exchange.feed(body) + exchange.finish() if stream else exchange.reply(body)
    assert raised.value.kind is ErrorKind.PROVIDER


def test_an_event_that_never_ends_is_refused():
    exchange = exchange_of(request_of(CHAT, stream=True), CHAT)
    with pytest.raises(ApiError, match="larger than 32 MiB"):
        for _ in range(34):
            exchange.feed(b"x" * 2**20)


@pytest.mark.parametrize("protocol", Protocol)
def test_a_stream_in_the_clients_own_protocol_arrives_byte_for_byte(protocol):
    request = request_of(
        protocol, stream=True, **{"stream_options": {"include_usage": True}} if protocol is CHAT else {}
    )
    stream = stream_of(provider_events(protocol, Answer('Of "usage":{ and [DONE]', [Call("ls")], "Hm.")))
    assert exchange_of(request, protocol).feed(stream) == stream


@pytest.mark.parametrize(("client", "provider"), [pair for pair in PAIRS if pair[0] is not pair[1]])
def test_translated_answers_have_every_field_that_the_official_types_require(client, provider):
    answer = Answer("Two words", [Call("list_files", {"path": "."})], "Hm.")
    whole, event = {
        CHAT: (ChatCompletion, ChatCompletionChunk),
        MESSAGES: (anthropic.types.Message, anthropic.types.RawMessageStreamEvent),
        RESPONSES: (openai.types.responses.Response, ResponseStreamEvent),
    }[client]
    exchange = exchange_of(request_of(client), provider)
    assert whole.model_validate_json(
        exchange.reply(json.dumps(formats.whole(provider, answer, exchange.sent)).encode())
    )
    stream = exchange_of(request_of(client, stream=True), provider).feed(
        stream_of(provider_events(provider, answer))
    )
    adapter = TypeAdapter(event)
    assert all(adapter.validate_python(each) for each in events_in(stream) if each != "[DONE]")


@pytest.mark.parametrize("provider", [CHAT, MESSAGES])
def test_a_responses_client_gets_each_item_added_and_done_and_a_total(provider):
    bridge = Bridge(RESPONSES, provider, Answer("Two words", [Call("list_files")], "Hm."))
    bridge.say("Go")
    events = events_in(bridge.written)
    final = events[-1]["response"]
    items = [(each["type"].rpartition(".")[2], each["item"]["id"]) for each in events if "item" in each]
    assert items == [(step, item["id"]) for item in final["output"] for step in ("added", "done")]
    assert [item["type"] for item in final["output"]] == ["reasoning", "message", "function_call"]
    assert [each["sequence_number"] for each in events] == list(range(len(events)))
    assert final["id"] == events[0]["response"]["id"] and final["usage"]["total_tokens"] == 15


@pytest.mark.parametrize("provider", [CHAT, MESSAGES])
@streamed_and_not
def test_free_text_and_namespaced_tools_are_offered_as_functions_and_return_as_they_were(provider, stream):
    tools = [
        {
            "type": "custom",
            "name": "patch",
            "format": {"type": "grammar", "syntax": "regex", "definition": ".+"},
        },
        {"type": "namespace", "name": "notes.app", "tools": [{"type": "function", "name": "find"}]},
    ]
    exchange = exchange_of(request_of(RESPONSES, tools=tools, stream=stream), provider)
    patch, find = (tool.get("function", tool)["name"] for tool in exchange.sent["tools"])
    answer = Answer(calls=[Call(patch, {"input": '+ "x"\n'}, "a"), Call(find, {"q": 1}, "b")])
    if stream:
        output = events_in(exchange.feed(stream_of(provider_events(provider, answer))))[-1]["response"][
            "output"
        ]
    else:
        output = json.loads(
            exchange.reply(json.dumps(formats.whole(provider, answer, exchange.sent)).encode())
        )["output"]
    assert (output[0]["type"], output[0]["name"], output[0]["input"]) == (
        "custom_tool_call",
        "patch",
        '+ "x"\n',
    )
    assert (output[1]["type"], output[1]["namespace"], output[1]["name"]) == (
        "function_call",
        "notes.app",
        "find",
    )

    results = [
        {"type": "custom_tool_call_output", "call_id": "a", "output": "ok"},
        {"type": "function_call_output", "call_id": "b", "output": "ok"},
    ]
    later = exchange_of(request_of(RESPONSES, [*output, *results], tools=tools), provider)
    assert later.body.count(f'"name":"{find}"'.encode()) == later.body.count(b'"name":"patch"') == 2
