import json

from hypothesis import given
from hypothesis import strategies as st

from frontend.pages.agents.transcript import indented
from graders import transcripts
from protocols.transcripts import read_transcript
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
