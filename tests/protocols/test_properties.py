"""Promises that hold for any answer, any cut of its bytes and any damage to a request."""

import contextlib
import copy
import json
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protocols.errors import ApiError
from protocols.exchange import Exchange, Target
from protocols.messages import to_json
from protocols.requests import read_request
from protocols.transcripts import read_transcript
from protocols.wire import Protocol
from tests.protocols.harness import (
    CHAT,
    MESSAGES,
    PIXEL,
    PIXEL_URL,
    RESPONSES,
    Bridge,
    assistant,
    exchange_of,
    provider_events,
    request_of,
    stream_of,
    text,
    tool_turn,
    user,
)
from tests.support.providers import Answer, Call, formats
from tests.support.sdk_conversations import PAIRS

every_pair = pytest.mark.parametrize(("client", "provider"), PAIRS)
awkward = st.text(min_size=1, max_size=6) | st.sampled_from(
    ["\n\n", "data: [DONE]", '"usage":{', "\u2028", "}"]
)
arguments = st.dictionaries(st.sampled_from(["path", "error"]), awkward)


def lane_of(event):
    """The part of the answer that an event belongs to, or None for the events before and after the parts."""
    if isinstance(event, str):
        return None
    if "choices" not in event:
        return event.get("index", event.get("output_index"))
    if formats.is_chunk(event):
        return event["choices"][0]["delta"].get("tool_calls", [{"index": "prose"}])[0]["index"]
    return None


def interleaved(events, random):
    """Another order that the protocol allows: parts begin in order, and each keeps its own order."""
    positions = [position for position, event in enumerate(events) if lane_of(event) is not None]
    lanes = defaultdict(list)
    for position in positions:
        lanes[lane_of(events[position])].append(events[position])
    waiting, begun, mixed = list(lanes.values()), 0, list(events)
    for position in positions:
        chosen = random.choice([number for number, lane in enumerate(waiting[: begun + 1]) if lane])
        begun = max(begun, chosen + 1)
        mixed[position] = waiting[chosen].pop(0)
    return mixed


@every_pair
@settings(max_examples=25)
@given(
    chunks=st.lists(awkward, max_size=4),
    called=st.lists(arguments, max_size=3),
    reasoning=st.sampled_from(["", "Let me see."]),
    line_end=st.sampled_from([b"\n", b"\r\n"]),
    random=st.randoms(use_true_random=True),
)
def test_the_client_assembles_the_same_message_however_it_is_cut_and_ordered(
    client, provider, chunks, called, reasoning, line_end, random
):
    calls = [Call("read_file", each, f"c{number}") for number, each in enumerate(called)]
    events = interleaved(provider_events(provider, Answer(chunks, calls, reasoning)), random)
    stream = stream_of(events).replace(b"\n", line_end)
    cuts = sorted(random.sample(range(len(stream)), random.choice([0, 3, 100, len(stream)])))
    bridge = Bridge(client, provider, [stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)])
    turn = bridge.say("Go")
    expected = [(call.id, call.name, call.arguments) for call in calls]
    assert (turn.text, turn.calls, turn.output_tokens) == ("".join(chunks), expected, 5)
    answer = bridge.exchange.answer()
    assert "".join(part.text for part in answer.parts if part.type == "text") == turn.text
    assert [(call.id, call.name, json.loads(call.arguments)) for call in answer.tool_calls] == expected


def without_markers(value):
    if isinstance(value, dict):
        return {key: without_markers(each) for key, each in value.items() if key != "cache_control"}
    return [without_markers(each) for each in value] if isinstance(value, list) else value


@every_pair
@settings(max_examples=25)
@given(
    steps=st.lists(
        st.tuples(st.sampled_from(["", "a", "a:0", "x" * 40]), st.booleans()), min_size=2, max_size=6
    ),
    in_place=st.sampled_from([True, False, None]),
)
def test_earlier_turns_are_rewritten_the_same_way_on_every_turn(client, provider, steps, in_place):
    history, before = [user("Begin")], []
    for call_id, late_system in steps:
        history += tool_turn(client, call_id) if call_id else [assistant("Said"), user("More")]
        history += [{"role": "system", "content": "Note"}] * late_system
        sent = exchange_of(
            request_of(client, history), provider, cache_ttl="5m", mid_conversation_system=in_place
        ).sent
        turns = without_markers(sent.get("messages") or sent["input"])
        assert turns[: len(before)] == before
        before = turns


SCHEMA = {
    "type": "object",
    "properties": {"a": {"type": "array", "items": {"minimum": 1}}},
    "required": ["a"],
}
MARKER = {"type": "ephemeral", "ttl": "1h"}
RICH_REQUESTS = {
    CHAT: {
        "messages": [
            {"role": "developer", "content": [text("Rules", cache_control=MARKER)]},
            user([{"type": "image_url", "image_url": {"url": PIXEL_URL, "detail": "low"}}]),
            user([{"type": "file", "file": {"file_data": PIXEL, "filename": "a.pdf"}}]),
            assistant(
                "Said",
                reasoning_content="Hm",
                reasoning_details=[{"text": "Hm", "signature": "turnout.e30="}],
            ),
            *tool_turn(CHAT, "a", ""),
            {"role": "system", "content": "Late"},
        ],
        "tools": [
            {"type": "function", "function": {"name": "ls", "parameters": SCHEMA, "strict": True}},
            {"type": "custom", "custom": {"name": "sh", "format": {"grammar": {"definition": "."}}}},
        ],
        "tool_choice": {"type": "function", "function": {"name": "ls"}},
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "a", "schema": SCHEMA, "strict": True},
        },
        "stream_options": {"include_usage": True},
        "reasoning_effort": "low",
        "stop": ["x"],
        "max_tokens": 3000,
        "n": 1,
        "user": "u",
    },
    MESSAGES: {
        "system": [text("Rules", cache_control=MARKER)],
        "messages": [
            user([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}]),
            user([{"type": "document", "title": "t", "source": {"type": "content", "content": [text("a")]}}]),
            assistant([{"type": "thinking", "thinking": "Hm", "signature": "turnout.e30="}, text("Said")]),
            *tool_turn(MESSAGES, "a:0", result=[text("done")]),
            {"role": "system", "content": [text("Late")]},
        ],
        "tools": [
            {"name": "ls", "input_schema": SCHEMA, "strict": True},
            {"type": "web_search_1", "name": "w"},
        ],
        "tool_choice": {"type": "auto"},
        "thinking": {"type": "enabled", "budget_tokens": 4000},
        "output_config": {"effort": "low", "format": {"schema": SCHEMA}},
        "context_management": {"edits": [{"type": "clear_thinking_1"}]},
        "stop_sequences": ["x"],
        "max_tokens": 9000,
        "metadata": {"user_id": "u"},
    },
    RESPONSES: {
        "instructions": "Rules",
        "input": [
            user(
                [{"type": "input_image", "image_url": PIXEL_URL}, {"type": "input_file", "file_data": PIXEL}]
            ),
            {"type": "reasoning", "summary": [{"text": "Hm"}], "encrypted_content": "turnout.e30="},
            {"type": "custom_tool_call", "call_id": "b", "name": "sh", "input": "x", "namespace": "n"},
            *tool_turn(RESPONSES, "a", result=[{"type": "input_text", "text": "done"}]),
            {"type": "message", "role": "developer", "content": "Late"},
        ],
        "tools": [
            {"type": "namespace", "name": "n", "tools": [{"type": "custom", "name": "sh", "format": {}}]}
        ],
        "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "sh"}]},
        "text": {"format": {"type": "json_schema", "schema": SCHEMA}},
        "reasoning": {"effort": "low"},
        "include": ["x"],
        "max_output_tokens": 3000,
    },
}
WRONG_VALUES = [None, True, -1, 0.5, "", "text", [], [[]], [{}], {}, {"type": []}, ...]


def damaged(document):
    """Every copy of the document that has one value replaced by a wrong one, or removed."""
    for key in document.keys() if isinstance(document, dict) else range(len(document)):
        inner = damaged(document[key]) if isinstance(document[key], dict | list) else ()
        for value in (*WRONG_VALUES, *inner):
            changed = copy.copy(document)
            if value is ...:
                del changed[key]
            else:
                changed[key] = value
            yield changed


@pytest.mark.parametrize("client", Protocol)
def test_no_damage_to_a_request_raises_anything_but_the_protocols_error(client):
    fitted = {
        "reasoning": "Budget",
        "max_output_tokens": 2048,
        "cache_ttl": "5m",
        "mid_conversation_system": False,
    }
    targets = [Target(provider, "m", **settings) for provider in Protocol for settings in ({}, fitted)]
    carried = 0
    for document in damaged(RICH_REQUESTS[client] | {"model": "auto", "stream": True, "temperature": 1}):
        with contextlib.suppress(ApiError):
            to_json(
                read_transcript(document.get("messages") or document.get("input"), document.get("system"))
            )
        with contextlib.suppress(ApiError):
            request = read_request(client, json.dumps(document).encode(), {})
            assert request.count_tokens() and all(isinstance(each, str) for each in request.texts())
            to_json(request.messages())
            for target in targets:
                with contextlib.suppress(ApiError):
                    carried += bool(Exchange(request, target).body)
    assert carried > 1000


@every_pair
def test_no_damage_to_an_answer_raises_anything_but_the_protocols_error(client, provider):
    answer = Answer(["a"], [Call("ls", "{}")], "H")
    whole, streamed = request_of(client), request_of(client, stream=True)
    documents = [(whole, each) for each in damaged(formats.whole(provider, answer, {"model": "m"}))]
    documents += [(streamed, each) for each in damaged(provider_events(provider, answer))][::3]
    for request, document in documents:
        exchange = Exchange(request, Target(provider, "m"))
        try:
            if request.stream:
                for event in document:
                    exchange.feed(b"data: %b\n\n" % json.dumps(event).encode())
                exchange.finish()
            else:
                exchange.reply(json.dumps(document).encode())
        except ApiError as error:
            assert exchange.fail(error)
        assert exchange.outcome().usage.output_tokens >= 0 and to_json([exchange.answer()])
