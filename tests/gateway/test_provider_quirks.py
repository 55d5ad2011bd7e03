"""Providers that keep to their protocol only loosely, as small and hand-written servers do."""

import json

import pytest

from protocols.relays import read_answer
from protocols.wire import Protocol
from tests.gateway.test_protocol_cases import CHAT, MESSAGES, RESPONSES, ask, body, every_upstream
from tests.support.installation import GREETING, model
from tests.support.providers import Answer

pytestmark = pytest.mark.wire_format

_ITEM = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]}
WHOLE = {
    CHAT: {"choices": [{"message": {"content": "Hello"}}]},
    MESSAGES: {"content": [{"type": "text", "text": "Hello"}]},
    RESPONSES: {"output": [_ITEM]},
}
EVENTS = {
    CHAT: [{"choices": [{"delta": {"content": "Hello"}}]}, {"choices": [{"finish_reason": "stop"}]}],
    MESSAGES: [
        {"type": "message_start", "message": {}},
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Hello"}},
        {"type": "message_stop"},
    ],
    RESPONSES: [
        {"type": "response.output_item.added", "item": _ITEM | {"content": []}},
        {"type": "response.output_text.delta", "delta": "Hello"},
        {"type": "response.output_item.done", "item": _ITEM},
        {"type": "response.completed", "response": {"output": [_ITEM]}},
    ],
}


def streamed(events):
    return Answer(raw="".join(f"data:{json.dumps(event)}\r\n\r\n" for event in events).encode())


def answer_in(response, client, stream):
    assert response.status_code == 200, response.text
    assert ("event-stream" in response.headers["content-type"]) == stream
    return read_answer(client, response.content, streamed=stream)


@every_upstream
def test_a_bare_answer_arrives_in_the_form_asked_for_whichever_form_it_came_in(
    installation, serve_with, upstream
):
    provider = serve_with(upstream)
    for answer in (Answer(raw=json.dumps(WHOLE[upstream], indent=2).encode()), streamed(EVENTS[upstream])):
        provider.respond = lambda request, answer=answer: answer
        for client in Protocol:
            for stream in (False, True):
                assert answer_in(ask(installation, client, stream=stream), client, stream).text == "Hello"
    assert {(entry.model, entry.outcome, entry.output_tokens) for entry in installation.activity()} == {
        ("t1", "answered", 2)
    }


def test_calls_with_neither_ids_nor_indexes_are_kept_apart_and_given_ids(installation, cloud):
    calls = [{"id": "", "function": {"name": "read", "arguments": f'{{"page":{n}}}'}} for n in (1, 2)]
    events = [{"choices": [{"delta": {"tool_calls": [call]}}]} for call in calls] + EVENTS[CHAT][1:]
    whole = Answer(raw=json.dumps({"choices": [{"message": {"tool_calls": calls}}]}).encode())
    cloud.respond = lambda request: streamed(events) if request.stream else whole
    for client in Protocol:
        for stream in (False, True):
            response = ask(installation, client, stream=stream)
            received = answer_in(response, client, stream).tool_calls
            assert [call.arguments for call in received] == ['{"page":1}', '{"page":2}']
            assert all(call.id in response.text for call in received)


def test_a_bad_request_reported_inside_a_stream_does_not_cool_the_model(installation, cloud):
    cloud.script(
        streamed([{"error": {"message": "No such grammar.", "type": "BadRequestError", "code": 400}}])
    )
    assert ask(installation, CHAT, stream=True).status_code == 400
    assert ask(installation, CHAT).headers["x-prompt-route-model"] == "t1"


@pytest.mark.parametrize("repeats", [100, 1000])
def test_a_client_that_escapes_its_letters_is_not_taken_for_too_long(installation, cloud, repeats):
    installation.configure(Models=[model("t1", 1, ContextWindow=4 * repeats + 50)])
    escaped = json.dumps(body(CHAT, GREETING + " слово" * repeats))
    headers = {"x-api-key": installation.key}
    assert installation.http.post("/v1/chat/completions", content=escaped, headers=headers).status_code == 200
