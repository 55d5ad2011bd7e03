import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Invalid, Refused, TooLarge
from evaluation import Case, EvaluationSet
from evaluation.parsing import json_lines

OBJECTS = [
    {"prompt": "hej, världen", "tier": 1, "route": "chat"},
    {"prompt": "a\nb", "tier": 4, "localOnly": True},
]
CASES = (Case("hej, världen", 1, "chat"), Case("a\nb", 4, local_only=True))
LINES = "\n".join(map(json.dumps, OBJECTS))


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        f"\ufeff# one\r\n\r\n  // two\r\n{LINES}\r\n".encode(),
        LINES.replace("\n", "\r"),
        f"```json\n{json.dumps(OBJECTS)}\n```",
        json.dumps(OBJECTS),
        json.dumps({"cases": OBJECTS}, indent=2),
        json.dumps({"text": LINES}),
        'prompt,tier,route,localOnly\n"hej, världen",1,chat,\n"a\nb",4,,TRUE\n',
        '[Draft];;\n\nID;Prompt;Expected Tier;Route;Local only\n7;hej, världen;1,0;chat;no\n;;\n8;"a\nb";Tier 4;;yes',
    ],
)
def test_every_form_gives_the_same_cases(content):
    assert EvaluationSet.parse(content).cases == CASES


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        (f'# note\n{LINES}\n{{"prompt": "x", "tier": 0}}', "line 4", "from 1 to 9"),
        (f'{{"prompt": "x" "tier": 1}}\n{LINES}', "line 1", "not valid JSON"),
        (f'{LINES}\n{{"prompt": " ", "tier": 1}}', "line 3", "prompt: this is required"),
        (f'{LINES}\n{{"prompt": "x", "tier": true}}', "line 3", "whole number"),
        (f'{LINES}\n{{"prompt": "x\\u0000", "tier": 1}}', "line 3", "U+0000"),
        (f'{LINES}\n{{"prompt": "x", "tier": 1, "localOnyl": true}}', "line 3", 'did you mean "localOnly"'),
        (
            '[\n {"prompt": "x", "tier": 1},\n\n {"prompt": "y"}\n]',
            "line 4, case 2",
            "tier: this is required",
        ),
        ('{"cases": [\n{"prompt": "x", "tier": 1},\n]}', "line 2", "not valid JSON"),
        ('prompt,tier\n"x\ny",1\nz,2.5\n', "line 4", "whole number"),
        ("prompt,tier\nwell, hello,1\n", "line 2", "more cells"),
        ("prompt,tier,local only\nx,1,perhaps\n", "line 2", "neither yes nor no"),
        ("prompt,tier\ncafé,1".encode("latin-1"), "line 2", "UTF-8"),
        ("question,level\nx,1", "", "header row"),
        ("", "", "empty"),
        ("prompt,tier\n,\n", "", "no rows"),
    ],
)
def test_a_bad_case_is_named_by_line_and_cause(content, place, cause):
    with pytest.raises(Invalid) as refusal:
        EvaluationSet.parse(content)
    assert list(refusal.value.problems) == [place]
    assert cause in refusal.value.problems[place]


def test_the_last_label_of_a_prompt_counts_but_does_not_make_it_public():
    parsed = EvaluationSet.parse("prompt,tier,localOnly\nx,1,yes\nx ,2,\n")
    assert (parsed.cases, parsed.repeats) == ((Case("x", 2, local_only=True),), 1)


def test_a_set_past_the_limit_is_refused():
    with pytest.raises(TooLarge, match="100,000"):
        EvaluationSet.of(Case(str(number), 1) for number in range(100_001))


words = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.builds(Case, words, st.integers(1, 9), st.none() | words, st.booleans()), min_size=1))
def test_an_export_reads_back_as_it_was(cases):
    given = EvaluationSet.of(cases).cases
    assert EvaluationSet.parse(b"".join(json_lines(given))).cases == given


@given(
    st.lists(st.sampled_from([*'{}[]",:#\n 1', '"cases"', '"text"', '"prompt"', '"tier"', "prompt,tier\n"]))
)
def test_any_text_is_read_or_refused_with_a_reason(pieces):
    try:
        assert all(case.prompt for case in EvaluationSet.parse("".join(pieces)))
    except Refused as refusal:
        assert str(refusal)


@pytest.mark.parametrize("tiers", [[1, 2], [4, 4, 3]])
def test_a_spreadsheets_total_is_no_case(tiers):
    clean = "prompt;tier\n" + "".join(f"question {number};{tier}\n" for number, tier in enumerate(tiers))
    assert EvaluationSet.parse(f"{clean}Total;{sum(tiers)}\n") == EvaluationSet.parse(clean)
    assert len(EvaluationSet.parse(f"{clean}Total;1\n")) == len(tiers) + 1
