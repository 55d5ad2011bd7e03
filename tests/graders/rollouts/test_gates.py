import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graders.rollouts import gates
from graders.rollouts.gates import Counts, Evidence, Finding, Terms
from graders.statistics import Confusion

# A TPR of 0.8 and a TNR of 0.9, measured on many labels.
TERMS = Terms(0.5, Confusion(caught=800, missed=200, false_alarms=100, cleared=900))
arms = st.builds(Counts, *[st.integers(0, 3000)] * 6)


def test_a_raw_difference_within_the_margin_fails_once_corrected():
    found = gates.check(TERMS, Evidence(Counts(83_000, 17_000), Counts(78_500, 21_500))).quality
    assert found.state is Finding.FAILED and found.value == pytest.approx(0.045 / 0.7)


def test_fails_that_overtake_the_passes_do_not_fail_it():
    early = Evidence(Counts(100, 100, waiting=4800), Counts(100, 250, waiting=4650))
    assert gates.check(TERMS, early).quality.state is Finding.UNDECIDED


@given(arms, arms)
def test_a_missing_verdict_never_helps_the_candidate(control, candidate):
    def worse_by(**changes):
        arm = Counts(**vars(candidate) | changes)
        return gates.check(TERMS, Evidence(control, arm)).quality.value or 0

    assert worse_by(no_verdict=candidate.no_verdict + 1) == worse_by(failed=candidate.failed + 1)


@pytest.mark.parametrize(
    ("control", "candidate", "state"),
    [
        (Counts(520), Counts(480), Finding.HOLDS),
        (Counts(600), Counts(400), Finding.FAILED),
        (Counts(490, no_verdict=10), Counts(485, no_verdict=15), Finding.HOLDS),
        (Counts(440, no_verdict=60), Counts(495, no_verdict=5), Finding.FAILED),
        (Counts(300, waiting=200), Counts(300, waiting=200), Finding.UNDECIDED),
    ],
)
def test_integrity(control, candidate, state):
    assert gates.check(TERMS, Evidence(control, candidate)).integrity.state is state


def test_the_estimate_of_conversations_needed_is_where_an_equal_candidate_passes():
    def state(total):
        arm = Counts(*np.multiply([0.83, 0.17], total / 2).round().astype(int).tolist())
        return gates.check(TERMS, Evidence(arm, arm)).quality.state

    needed = gates.conversations_needed(TERMS, 0.17)
    assert (state(0.85 * needed), state(1.05 * needed)) == (Finding.UNDECIDED, Finding.HOLDS)
    assert gates.false_alarm_risk(0.99, 300) == pytest.approx(0.95, abs=0.005)
