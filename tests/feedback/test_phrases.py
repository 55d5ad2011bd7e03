import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.phrases import is_correction

CORRECTIONS = [
    "Hmm, that’s not quite right.",
    "No, I wanted the median",
    "it still won't build",
    "The migration is still failing",
    "Try again, please",
    "Thanks, but you skipped the third item",
    "The regex you wrote doesn't match anything",
    "your second example is invalid",
    "Now I get a TypeError",
    "Das Ergebnis ist falsch",
    "Dat is niet juist",
    "je hebt de tweede stap overgeslagen",
    "Das kompiliert immer noch nicht.",
    "Du hast mich falsch verstanden",
    "Ça ne compile pas",
    "ca ne compile pas",
    "Tu te trompes",
    "The chart is blank.",
    "da fehlen zwei Zeilen",
    "Ce n'est pas ce que j'avais demandé",
    "¡Te equivocas!",
    "sigue fallando",
]
OTHERS = [
    "If the header is missing, that is wrong and it should raise",
    "On a timeout, try again after a second",
    "Is the job still failing?",
    "Translate into Greek: you forgot the milk",
    "Sort this out\n```\n# that's wrong\n```",
    "That is wrongly attributed to Twain quite often",
    "The boiler is broken, write to the landlord",
    "the exception is gone",
    "That isn't needed",
    "Das ist nicht schlecht",
    "No, gracias",
    "No está mal",
    "Write a long chapter on why so many projects are still failing " + "and what to do about it " * 4,
    "",
]


@pytest.mark.parametrize("message", CORRECTIONS)
def test_corrections_are_recognised_in_five_languages(message):
    assert is_correction(message)


@pytest.mark.parametrize("message", OTHERS)
def test_requests_and_quoted_text_are_not_corrections(message):
    assert not is_correction(message)


@given(st.sampled_from(CORRECTIONS), st.text())
def test_pasted_code_does_not_hide_a_correction(message, code):
    assert is_correction(f"{message}\n```{code * 20}")


@given(st.text())
def test_pasted_code_is_never_a_correction(code):
    assert not is_correction(f"```{code}")
