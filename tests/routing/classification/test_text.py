import pytest
from hypothesis import given
from hypothesis import strategies as st

from routing.classification.complexity import complexity
from routing.classification.text import embedded_text, excerpt, passages, prose_only, typed_text

TAGS = ["system-reminder", "environment_context"]
CODE = "def total(rows):\n    result = 0\n    for row in rows:\n        result += row\n    return result"
PAGE = "The scheduler deadlocks when two workers hold the same lease, and the analysis is unfinished. " * 30
awkward = st.lists(st.sampled_from(["```", "\n", "  ", "<", ": ", "summarize this", "\ud800"]) | st.text())


@pytest.mark.parametrize(
    ("block", "typed"),
    [
        ("<system-reminder>be brief</system-reminder>\nhello", "hello"),
        ('a <system-reminder id="1">x</system-reminder>b<system-reminder>y</system-reminder>', "a b"),
        ("<environment_context><cwd>/srv</cwd></environment_context>", ""),
        ("what does <system-reminder> mean?", "what does <system-reminder> mean?"),
        ("<div>kept</div>", "<div>kept</div>"),
    ],
)
def test_injected_blocks_are_not_what_a_person_typed(block, typed):
    assert typed_text(block, TAGS) == typed


@pytest.mark.parametrize(
    "pasted",
    [
        f"```python\n{CODE}\n```",
        f"~~~\n{CODE}\n~~~",
        f"```\n{CODE}",
        CODE,
        CODE.replace("\n", "\r\n"),
        "2031-01-05 10:00:01 INFO up\n2031-01-05 10:00:02 WARN slow\n2031-01-05 10:00:03 ERROR down",
    ],
)
def test_pasted_code_and_logs_become_one_word(pasted):
    assert prose_only(f"what is wrong here?\n{pasted}") == "what is wrong here? (code)"


def test_code_stays_when_there_is_nothing_else_or_the_setting_is_off():
    assert prose_only(CODE) == CODE
    assert "result += row" in embedded_text(f"what is wrong here?\n{CODE}", 48, prose=False)


def test_an_indented_list_is_prose():
    text = "Plan:\n  - buy seeds\n  - dig the bed\n  - water it"
    assert prose_only(text) == text


@pytest.mark.parametrize("prompt", [f"Summarize this: {PAGE}", f"{PAGE}\n\nPlease translate the above."])
def test_a_text_to_be_reworded_decides_neither_route_nor_complexity(prompt):
    assert len(embedded_text(prompt, 48, prose=True)) < 70
    assert complexity(prompt) < 0.45


@pytest.mark.parametrize(
    "prompt",
    [
        f"Summarize this and find the root cause: {PAGE}",
        f"Summary: {PAGE}",
        f"Answer in English. {PAGE}",
        f"How do we fix this? {PAGE} Make it shorter this time.",
        f"{PAGE} Please be concise.",
        f"Rewrite the locking module. {PAGE}",
        f"tl;dr: {PAGE} Why does it happen?",
    ],
)
def test_the_rest_counts_when_more_than_wording_is_asked(prompt):
    assert "(text)" not in embedded_text(prompt, 48, prose=True)


@pytest.mark.parametrize("middle", ["filler " * 200, "filler " * 50_000, f"\n```\n{CODE * 500}\n```\n"])
def test_both_ends_of_a_long_prompt_are_kept(middle):
    text = embedded_text(f"Opening words here {middle} closing request", 48, prose=True)
    assert text.startswith("Opening words") and "closing request" in text
    assert len(text.split()) <= 48


@given(awkward.map("".join), st.integers(16, 64))
def test_any_text_gives_a_bounded_excerpt_and_a_complexity_from_0_to_1(text, tokens):
    assert len(excerpt(text, tokens).split()) <= 2.5 * tokens
    assert bool(embedded_text(text, tokens, prose=True)) == bool(text.strip())
    assert 0 <= complexity(text) <= 1


@given(st.lists(st.tuples(st.text("abcdef", min_size=1, max_size=9), st.sampled_from([" ", ". ", "\n"]))))
def test_every_word_is_in_some_passage(words):
    found = " ".join(passages("".join(word + gap for word, gap in words), limit=500)).replace(".", " ")
    assert {word for word, _ in words} <= set(found.split())


@pytest.mark.parametrize("unit", ["a", " x", "\n\t.", "```", "<system-reminder>", "<system-reminder "])
def test_megabytes_of_one_pattern_are_read_without_trouble(unit):
    text = unit * (2_000_000 // len(unit))
    assert len(embedded_text(typed_text(text, TAGS), 48, prose=True)) < 1500
    assert complexity(text) < 0.9
    assert passages(text, limit=500) is None
