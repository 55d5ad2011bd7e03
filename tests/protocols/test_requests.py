"""Reading a client's request, and stored conversations."""

import json

import pytest

from protocols.errors import ApiError
from protocols.messages import Message, Text, ToolCall, ToolResult, from_json, to_json
from protocols.requests import read_request
from protocols.transcripts import read_transcript
from protocols.wire import Protocol
from tests.protocols.harness import (
    CHAT,
    MESSAGES,
    RESPONSES,
    assistant,
    exchange_of,
    request_of,
    text,
    tool_turn,
    user,
)

every_protocol = pytest.mark.parametrize("protocol", Protocol)


def system(content):
    return {"role": "system", "content": content}


@every_protocol
def test_routing_learns_the_same_from_every_protocol(protocol):
    loop = tool_turn(protocol, "b", '{"dir":"src"}', "a.py")
    history = [
        system("Rules"),
        user("First"),
        *tool_turn(protocol, "a"),
        assistant("Said"),
        user("Next"),
        *loop,
    ]
    request = request_of(protocol, [*history, system("Late")])
    assert (request.system_text, request.user_texts) == ("Rules", [["First"], ["Next"]])
    assert (request.answers, request.is_tool_result, request.tool_result_ids) == (3, True, ["b"])
    assert {"Rules", "First", "Said", "Next", '{"dir":"src"}', "a.py", "Late"} <= set(request.texts())
    assert not request_of(protocol, history[:6]).is_tool_result
    assert not request_of(protocol).has_earlier_answer


@pytest.mark.parametrize(("failures", "turns"), [("", 0), ("x", 1), ("xx", 2), ("x.x", 1), ("xx.", 0)])
def test_only_the_latest_run_of_failed_tool_turns_counts(failures, turns):
    history = [user("Go")]
    for number, mark in enumerate(failures):
        history += tool_turn(MESSAGES, f"c{number}")
        history[-1]["content"][0]["is_error"] = mark == "x"
    assert request_of(MESSAGES, history).tool_error_turns == turns


@every_protocol
def test_rewritten_user_text_is_what_every_provider_gets(protocol):
    request = request_of(protocol, [user("@best one"), assistant("@best two"), user("@best three")])
    request.messages()
    request.rewrite_user_texts(lambda words: words.removeprefix("@best "))
    assert request.user_texts == [["one"], ["three"]]
    assert [exchange_of(request, provider).body.count(b"@best") for provider in Protocol] == [1, 1, 1]


def test_an_image_is_not_counted_as_text():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 1_000_000}}
    request = request_of(CHAT, [user([image])])
    assert request.estimated_tokens < request.most_input_tokens < 10_000


def test_counting_includes_system_text_and_tools():
    tools = [{"name": "ls", "description": "word " * 200, "input_schema": {"type": "object"}}]
    bare = request_of(MESSAGES).count_tokens()
    assert request_of(MESSAGES, system="word " * 100).count_tokens() == bare + 100
    assert request_of(MESSAGES, tools=tools).count_tokens() > bare + 200


@pytest.mark.parametrize(
    ("protocol", "fields", "place"),
    [
        (CHAT, {"model": 7}, "model must be a string"),
        (CHAT, {"messages": []}, "messages must hold"),
        (CHAT, {"messages": [user("a"), {"role": "pilot"}]}, "messages[1].role"),
        (CHAT, {"messages": [user([text(3)])]}, "messages[0].content[0].text"),
        (CHAT, {"max_tokens": -1}, "max_tokens"),
        (MESSAGES, {"system": 3}, "system must be a string or an array"),
        (MESSAGES, {"messages": [user([{"type": "tool_result"}])]}, "messages[0].content[0].tool_use_id"),
        (MESSAGES, {"headers": {"anthropic-beta": "a\r\nb"}}, "anthropic-beta"),
        (RESPONSES, {"input": [{"type": "function_call", "call_id": "a"}]}, "input[0].name"),
    ],
)
def test_a_malformed_request_is_told_where(protocol, fields, place):
    with pytest.raises(ApiError) as raised:
        request_of(protocol, **fields)
    assert place in raised.value.message and raised.value.status == 400


@pytest.mark.parametrize("body", [b"", b"[]", b"{", b"\xff", b'{"model": "\\ud800"}'])
def test_a_body_that_is_no_json_object_is_refused(body):
    with pytest.raises(ApiError, match="JSON"):
        read_request(CHAT, body, {})


@pytest.mark.parametrize(
    ("opening", "core", "closing"), [("[", "", "]"), ("[", "1", "]"), ('{"a":', "1", "}")]
)
def test_json_may_nest_200_levels_and_no_more(opening, core, closing):
    def nested(levels):
        extra = opening * (levels - 1) + core + closing * (levels - 1)
        return f'{{"model":"m","messages":[{json.dumps(user("a"))}],"x":{extra}}}'.encode()

    assert read_request(CHAT, nested(200), {}).model == "m"
    for levels in (201, 300, 100_000):
        with pytest.raises(ApiError, match="200 levels"):
            read_request(CHAT, nested(levels), {})


@every_protocol
def test_a_stored_conversation_reads_the_same_in_every_form_and_survives_storage(protocol):
    read = read_transcript([user("Go"), *tool_turn(protocol, "a", '{"n":1}')], system="Rules")
    assert read == [
        Message("system", (Text("Rules"),)),
        Message("user", (Text("Go"),)),
        Message("assistant", (ToolCall("a", "ls", '{"n":1}'),)),
        Message("user", (ToolResult("a", (Text("done"),)),)),
    ]
    assert from_json(json.loads(json.dumps(to_json(read)))) == read


def test_a_loosely_kept_log_is_still_read():
    log = [
        {"role": "Human", "content": ["Go"]},
        {"role": "AI", "tool_calls": [{"name": "ls", "arguments": {"n": 1}}]},
        {"role": "tool", "content": {"files": 2}},
    ]
    asked, called, returned = read_transcript(log)
    assert (asked.text, called.tool_calls[0].arguments) == ("Go", '{"n":1}')
    assert returned.tool_results[0].text == '{"files":2}'
    with pytest.raises(ApiError, match=r"messages\[3\].role"):
        read_transcript([*log, {"role": "narrator", "content": "x"}])


@every_protocol
def test_words_that_follow_tool_results_are_told_apart_from_earlier_ones(protocol):
    loop = [user("Go"), *tool_turn(protocol, "a")]
    assert request_of(protocol, loop).texts_after_results == []
    assert request_of(protocol, [*loop, user("Stop that.")]).texts_after_results == ["Stop that."]
