"""Reasoning goes back to the model that wrote it, and to no other."""

import pytest

from tests.protocols.harness import (
    CHAT,
    MESSAGES,
    RESPONSES,
    Bridge,
    assistant,
    chat_chunk,
    exchange_of,
    provider_events,
    request_of,
    stream_of,
    text,
    tool_turn,
    user,
)
from tests.support.providers import Answer, Call, formats
from tests.support.providers.script import signature_of
from tests.support.sdk_conversations import PAIRS

THOUGHT = "The listing comes first."


def thinking_call():
    return Answer(calls=[Call("list_files")], reasoning=THOUGHT)


@pytest.mark.parametrize(("client", "provider"), PAIRS)
@pytest.mark.parametrize("stream", [True, False])
def test_a_provider_gets_its_own_reasoning_back(client, provider, stream):
    bridge = Bridge(client, provider, thinking_call(), Answer(), stream=stream)
    bridge.give_results(bridge.say("Go"), ["a.txt"])
    sent = bridge.received[1]
    assert THOUGHT in sent.text and "turnout." not in sent.text
    assert (
        sent.turns[2]["reasoning_content"] == THOUGHT
        if provider is CHAT
        else signature_of(THOUGHT) in sent.text
    )


@pytest.mark.parametrize(("client", "first"), PAIRS)
@pytest.mark.parametrize("step", [1, 2])
def test_another_vendors_reasoning_is_dropped_and_named(client, first, step):
    protocols = [CHAT, MESSAGES, RESPONSES]
    bridge = Bridge(client, first, thinking_call(), Answer())
    turn = bridge.say("Go")
    bridge.provider = protocols[(protocols.index(first) + step) % 3]
    bridge.give_results(turn, ["a.txt"])
    assert THOUGHT not in bridge.received[1].text and "reasoning_history" in bridge.exchange.dropped


def test_anthropics_own_blocks_stay_in_order_when_others_are_dropped():
    own = [
        {"type": "thinking", "thinking": "One.", "signature": signature_of("One.")},
        {"type": "redacted_thinking", "data": signature_of("")},
        text("Done."),
    ]
    foreign = [
        {"type": "thinking", "thinking": "Other.", "signature": signature} for signature in ("", "turnout.x")
    ]
    history = [user("a"), assistant([*foreign, *own]), user("b"), assistant(foreign), user("c")]
    sent = exchange_of(request_of(MESSAGES, history), MESSAGES).sent
    assert sent["messages"] == [user("a"), assistant(own), user("b"), user("c")]


@pytest.mark.parametrize("client", [MESSAGES, RESPONSES])
@pytest.mark.parametrize("stream", [True, False])
def test_a_thought_signature_returns_on_its_call(client, stream):
    extra = {"google": {"thought_signature": "c2ln"}}
    request = {"model": "m", "stream_options": {"include_usage": True}}
    if stream:
        events = formats.events(CHAT, Answer(calls=[Call("list_files")]), request)
        events[1]["choices"][0]["delta"]["tool_calls"][0]["extra_content"] = extra
        first = list(map(formats.encode, events))
    else:
        first = formats.whole(CHAT, Answer(calls=[Call("list_files")]), request)
        first["choices"][0]["message"]["tool_calls"][0]["extra_content"] = extra
    bridge = Bridge(client, CHAT, first, Answer(), stream=stream)
    bridge.give_results(bridge.say("Go"), ["a.txt"])
    assert bridge.received[1].turns[2]["tool_calls"][0]["extra_content"] == extra


ADAPTIVE = {
    "thinking": {"type": "adaptive"},
    "output_config": {"effort": "high"},
    "max_tokens": 128000,
    "context_management": {"edits": [{"type": "clear_thinking_20251015"}]},
    "headers": {"anthropic-beta": "context-management-2025-06-27"},
}


@pytest.mark.parametrize(
    ("reasoning", "thinking", "dropped"),
    [
        (None, {"type": "adaptive"}, []),
        ("Adaptive", {"type": "adaptive"}, []),
        ("Effort", None, ["thinking"]),
        ("Budget", {"type": "enabled", "budget_tokens": 4096}, ["thinking.adaptive", "output_config.effort"]),
        ("None", None, ["thinking", "output_config.effort"]),
    ],
)
def test_adaptive_thinking_is_fitted_to_a_smaller_anthropic_model(reasoning, thinking, dropped):
    exchange = exchange_of(
        request_of(MESSAGES, **ADAPTIVE), MESSAGES, reasoning=reasoning, max_output_tokens=8192
    )
    assert (exchange.sent.get("thinking"), exchange.sent["max_tokens"]) == (thinking, 8192)
    assert exchange.dropped == ["max_tokens", *dropped]


@pytest.mark.parametrize(("client", "provider"), PAIRS)
def test_an_effort_reaches_a_model_that_reasons_and_is_named_when_it_does_not(client, provider):
    asked = {
        CHAT: {"reasoning_effort": "low"},
        MESSAGES: {"output_config": {"effort": "low"}},
        RESPONSES: {"reasoning": {"effort": "low"}},
    }
    request = request_of(client, **asked[client])
    assert asked[provider].items() <= exchange_of(request, provider, reasoning="Effort").sent.items()
    plain = exchange_of(request, provider, reasoning="None")
    assert b'"low"' not in plain.body and len(plain.dropped) == 1


@pytest.mark.parametrize("client", [CHAT, MESSAGES])
def test_budgeted_thinking_waits_until_a_tool_loop_begun_without_it_is_over(client):
    asked = {"reasoning_effort": "low"} if client is CHAT else {"thinking": {"type": "adaptive"}}
    loop = [user("Go"), *tool_turn(client, "a")]
    assert "thinking" not in exchange_of(request_of(client, loop, **asked), MESSAGES, reasoning="Budget").sent
    after = request_of(client, [*loop, assistant("Done."), user("Next")], **asked)
    assert exchange_of(after, MESSAGES, reasoning="Budget").sent["thinking"]["type"] == "enabled"


def test_streamed_reasoning_details_return_whole():
    fragments = [
        {"type": "reasoning.text", "index": 0, "text": "One "},
        {"type": "reasoning.text", "index": 0},
    ]
    fragments[1] |= {"text": "two", "signature": "s"}
    events = [chat_chunk(reasoning_details=[fragment]) for fragment in fragments]
    events += provider_events(CHAT, Answer(calls=[Call("list_files")]))
    bridge = Bridge(MESSAGES, CHAT, [stream_of(events)], Answer())
    bridge.give_results(bridge.say("Go"), ["a.txt"])
    assert bridge.received[1].turns[2]["reasoning_details"] == [fragments[1] | {"text": "One two"}]


def test_an_effort_inside_a_system_message_does_not_reach_a_model_without_efforts():
    history = [user("Go"), {"role": "system", "content": "Note", "output_config": {"effort": "low"}}]
    exchange = exchange_of(request_of(MESSAGES, history), MESSAGES, reasoning="Budget")
    assert exchange.sent["messages"][1] == user([text("Note")]) and exchange.dropped
