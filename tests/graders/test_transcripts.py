import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from frontend.pages.agents.transcript import indented
from graders import transcripts
from graders.capture.masking import masked_messages
from protocols import messages as neutral
from protocols.relays import read_answer
from protocols.transcripts import read_transcript
from protocols.wire import Protocol
from tests.support.agents import exchange


def calling(*names):
    calls = [
        {"id": "same", "type": "function", "function": {"name": name, "arguments": "{}"}} for name in names
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def answered(text):
    return {"role": "tool", "tool_call_id": "same", "content": text}


def test_results_find_their_calls_although_ids_repeat():
    log = [calling("unanswered"), calling("weigh", "price"), answered("2 kg"), answered("9 EUR")]
    steps = transcripts.steps(read_transcript(log))
    assert [(step.name, step.text) for step in steps if step.kind == "result"] == [
        ("weigh", "2 kg"),
        ("price", "9 EUR"),
    ]
    assert transcripts.called_by_agent(read_transcript(log)) == ["unanswered", "weigh", "price"]


def test_rules_read_only_what_the_agent_said():
    assert transcripts.said_by_agent(read_transcript([*exchange("Hi", "Hello"), answered("x")])) == ["Hello"]


@given(st.text('<>/user"& ', min_size=1))
def test_no_text_opens_or_closes_a_tag_of_the_prompt(text):
    assert transcripts.as_text(read_transcript([*exchange(text, text), calling(text)])).count("<") == 6


@given(
    st.recursive(
        st.text() | st.integers() | st.none(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_indenting_changes_only_white_space(value):
    assert indented(json.dumps([value])) == json.dumps([value], indent=2)


MCP_USE = {"type": "mcp_tool_use", "id": "m1", "name": "refund", "server_name": "shop", "input": {"order": 7}}
MCP_CALL = {"type": "mcp_call", "id": "m1", "name": "refund", "arguments": '{"order":7}'}
OLD_CALL = {"role": "assistant", "function_call": {"name": "refund", "arguments": '{"order":7}'}}


def assert_refund_was_called(messages):
    messages = neutral.from_json(neutral.to_json(messages))
    assert transcripts.called_by_agent(messages) == ["refund"]
    assert 'name="refund">{"order":7}</tool_call>' in transcripts.as_text(messages)


@pytest.mark.parametrize("logged", [{"role": "assistant", "content": [MCP_USE]}, MCP_CALL, OLD_CALL])
def test_rules_and_graders_see_calls_that_cannot_be_translated(logged):
    assert_refund_was_called(read_transcript([logged]))


@pytest.mark.parametrize(
    ("protocol", "sent"),
    [
        (Protocol.MESSAGES, {"content": [MCP_USE]}),
        (Protocol.RESPONSES, {"output": [MCP_CALL]}),
        (Protocol.CHAT, {"choices": [{"message": OLD_CALL}]}),
        (
            Protocol.MESSAGES,
            [{"type": "content_block_start", "content_block": MCP_USE | {"input": {}}}]
            + [
                {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": piece}}
                for piece in ('{"order"', ":7}")
            ],
        ),
        (
            Protocol.RESPONSES,
            [
                {"type": "response.output_item.done", "output_index": 0, "item": MCP_CALL},
                {"type": "response.completed", "response": {"output": [MCP_CALL]}},
            ],
        ),
        (
            Protocol.CHAT,
            [
                {"choices": [{"delta": {"function_call": piece}}]}
                for piece in ({"name": "refund", "arguments": '{"order"'}, {"arguments": ":7}"})
            ],
        ),
    ],
)
def test_a_captured_answer_keeps_such_calls(protocol, sent):
    streamed = isinstance(sent, list)
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in sent) if streamed else json.dumps(sent)
    assert_refund_was_called([read_answer(protocol, body.encode(), streamed=streamed)])


def test_credentials_are_masked_in_such_calls():
    logged = MCP_CALL | {"arguments": '{"api_key": "made-up-0123456789"}'}
    assert '{"api_key":"[masked]"}' in transcripts.as_text(masked_messages(read_transcript([logged])))


@pytest.mark.parametrize("content", ["", [{"type": "thinking", "thinking": "Policy allows it."}]])
def test_calls_keep_their_arguments_as_libraries_log_them(content):
    call = {"id": "c1", "name": "refund", "args": {"order": 7}}
    assert_refund_was_called(
        read_transcript([{"role": "assistant", "content": content, "tool_calls": [call]}])
    )


def test_a_spoken_answer_is_read_from_its_transcript():
    logged = {"role": "assistant", "content": None, "audio": {"id": "a1", "transcript": "Tomorrow."}}
    assert transcripts.said_by_agent(read_transcript([logged])) == ["Tomorrow."]
