import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core import tables
from core.errors import Invalid


def read(text):
    data = text if isinstance(text, bytes) else text.encode()
    return list(tables.read(data, required=[("prompt", "text"), "expected tier"]))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('prompt,expectedTier\n"a, b; c",2\n', 2),
        ('\ufeffPrompt;Expected Tier\r\n"a, b; c";2\r\n', 2),
        (" TEXT \texpected_tier\t\t\ra, b; c\t2\t\t\r", 2),
        ("sep=|\nprompt|expected tier\na, b; c|2", 3),
        ('Cases, March\n\nprompt, expected tier\n,\n\n"a, b; c", 2\nprompt,expected tier\n', 6),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text, line):
    [row] = read(text)
    assert (row.line, row.get("prompt", "text"), row.get("expectedTier")) == (line, "a, b; c", "2")


def test_a_row_is_numbered_by_the_line_it_starts_on_and_flagged_if_it_overflows():
    first, second = read('prompt,expected tier\n"two\nlines",1\nwell, then,2\n')
    assert (first.line, first.problem, second.line) == (2, "", 4)
    assert "more cells than the header" in second.problem


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("prompt,level\na,1", 'column named "expected tier"'),
        ("prompt,expected tier,Prompt\n", 'line 1: two columns are named "prompt"'),
        ('prompt,expected tier\na,1\n"open,2\nb,3\n', "line 3: "),
        ("prompt,expected tier\ncafé,1".encode("cp1252"), "not UTF-8"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(text, message):
    with pytest.raises(Invalid, match=message):
        read(text)


def test_yes_and_no_in_their_usual_spellings():
    assert [tables.yes_no(value) for value in (" Yes", "TRUE", 1.0, "n", 0, False, "", None)] == (
        [True] * 3 + [False] * 3 + [None] * 2
    )
    with pytest.raises(ValueError, match="neither yes nor no"):
        tables.yes_no(0.5)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab=+-@'\",;\t\n é").map(str.strip))
def test_written_text_is_never_a_formula_and_reads_back_unchanged(text):
    assert not tables.safe_cell(text).startswith(("=", "+", "-", "@"))
    [row] = read("".join(tables.write(["prompt", "expected tier"], [[text, -1]])))
    assert row.cells == {"prompt": text, "expectedtier": "-1"}
