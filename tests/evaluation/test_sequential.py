import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.sequential import Arm, Shrinkage, Verdict, compare, verdict

LOOKS = np.unique(np.geomspace(4, 8000, 50).astype(int))


def first_verdicts(candidate_rate, control_rate, share, runs=300, **options):
    draw, steps, found = np.random.default_rng(1), np.diff(LOOKS, prepend=0), []
    for _ in range(runs):
        tried = draw.binomial(steps, share)
        columns = [draw.binomial(tried, candidate_rate), tried]
        columns += [draw.binomial(steps - tried, control_rate), steps - tried]
        looks = np.cumsum(columns, axis=1).T.tolist()
        verdicts = (verdict(Arm(*look[:2]), Arm(*look[2:]), 0.05, **options) for look in looks)
        found.append(next((one for one in verdicts if one is not Verdict.UNDECIDED), Verdict.UNDECIDED))
    return {one: found.count(one) / runs for one in Verdict}


@pytest.mark.parametrize(("rate", "share"), [(0.02, 0.1), (0.1, 0.25), (0.4, 0.5)])
def test_looking_again_and_again_at_a_candidate_on_the_margin_rarely_gives_a_verdict(rate, share):
    found = first_verdicts(rate + 0.05, rate, share)
    assert found[Verdict.WITHIN_MARGIN] <= 0.05 and found[Verdict.WORSE] <= 0.05


def test_an_equal_candidate_passes_and_a_bad_one_fails():
    assert first_verdicts(0.05, 0.05, 0.25, 100)[Verdict.WITHIN_MARGIN] > 0.97
    assert first_verdicts(0.2, 0.05, 0.25, 100)[Verdict.WORSE] > 0.97


def test_a_grader_that_hides_half_the_difference_does_not_let_a_worse_candidate_pass():
    # A true difference of 6 points shows as 3.
    assert first_verdicts(0.08, 0.05, 0.5, 100)[Verdict.WITHIN_MARGIN] > 0.5
    assert (
        first_verdicts(0.08, 0.05, 0.5, 100, shrinkage=Shrinkage(0.5, 0.5, 0.5))[Verdict.WITHIN_MARGIN] < 0.05
    )


def test_nothing_is_known_without_both_arms_or_from_a_grader_that_guesses():
    for found in (
        compare(Arm(), Arm(1, 50), 0.05),
        compare(Arm(0, 900), Arm(0, 900), 0.05, shrinkage=Shrinkage(0, -0.1, 0.1)),
    ):
        assert (found.difference, found.low, found.high, found.verdict) == (None, -1, 1, Verdict.UNDECIDED)


arms = st.integers(1, 10**5).flatmap(lambda n: st.builds(Arm, st.integers(0, n), st.just(n)))


@given(arms, arms, st.sampled_from([0, 0.02, 0.05, 0.3]), st.sampled_from([(1, 1, 1), (0.7, 0.5, 0.85)]))
def test_the_interval_holds_the_estimate_and_agrees_with_the_verdict(candidate, control, margin, shrinkage):
    found = compare(candidate, control, margin, shrinkage=Shrinkage(*shrinkage))
    assert -1 <= found.low <= found.difference <= found.high <= 1
    assert (found.verdict is Verdict.WITHIN_MARGIN) == (found.high < margin)
    assert (found.verdict is Verdict.WORSE) == (found.low > margin)
    mirrored = compare(control, candidate, margin, shrinkage=Shrinkage(*shrinkage))
    assert mirrored.low == pytest.approx(-found.high, abs=1e-4)
