import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from evaluation.statistics import Rate


def test_a_rate_has_wilsons_interval():
    assert Rate.of(8, 10).as_json() == pytest.approx(
        {"value": 0.8, "n": 10, "low": 0.4902, "high": 0.9433}, abs=1e-4
    )


def test_nothing_counted_is_unknown_not_zero():
    assert Rate.of(0, 0).as_json() == {"value": None, "n": 0, "low": None, "high": None}


@given(st.integers(0, 5000), st.integers(0, 5000))
def test_the_interval_holds_the_value(hits, misses):
    rate = Rate.of(hits, hits + misses)
    assert rate.hits() == hits
    assert rate.n == 0 or 0 <= rate.low <= rate.value <= rate.high <= 1
    assert rate.n == 0 or (rate.low, rate.high) == pytest.approx(
        proportion_confint(hits, rate.n, method="wilson"), abs=1e-12
    )
