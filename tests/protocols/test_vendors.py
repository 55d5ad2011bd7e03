"""Answers in the forms that particular vendors and servers give them."""

import pytest

from tests.protocols.harness import CHAT, MESSAGES, RESPONSES, Bridge, stream_of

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
