import random

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.proportion import confint_proportions_2indep, proportions_ztest

from graders import statistics
from graders.alignment import assess
from graders.asking import Reply, read_object
from graders.calibration import judge
from graders.categorizing import batches, read_categories, read_keys
from graders.rulings import by_rules, from_reply, overall
from graders.specs import CodeRule, Spec
from graders.statistics import Confusion, Share, corrected_rate
from protocols.transcripts import read_transcript

counts = st.integers(0, 300)
shares = st.tuples(counts, counts).map(lambda pair: Share(pair[0], sum(pair)))


def test_a_difference_has_newcombes_interval():
    # The first example in Newcombe (1998), Statistics in Medicine 17, table II.
    found = statistics.difference(Share(56, 70), Share(48, 80))
    assert (found.value, found.low, found.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=5e-5)


def corners(first, second):
    return [first.n - first.hits, first.hits, second.n - second.hits, second.hits]


@given(st.lists(st.tuples(shares, shares), min_size=1, max_size=5))
def test_the_formulas_agree_with_statsmodels(strata):
    a, b = strata[0]
    assume(all(one.n for pair in strata for one in pair) and 0 < a.hits + b.hits < a.n + b.n)
    found = statistics.difference(a, b)
    interval = confint_proportions_2indep(a.hits, a.n, b.hits, b.n, method="newcomb")
    assert (found.low, found.high) == pytest.approx(interval, abs=1e-9)
    assert statistics.pooled_p(a, b) == pytest.approx(proportions_ztest([a.hits, b.hits], [a.n, b.n])[1])
    tables = [[[one.hits, one.n - one.hits] for one in pair] for pair in strata]
    theirs = StratifiedTable(tables).test_null_odds()
    ours = statistics.cochran_mantel_haenszel([corners(*pair) for pair in strata])
    assert (ours.statistic, ours.p) == pytest.approx((theirs.statistic, theirs.pvalue), abs=1e-6)


def test_a_stratified_test_sees_through_a_confounder():
    keyless, easy, hard, no_fails = [1, 1, 0, 1], [1, 9, 10, 90], [80, 20, 8, 2], [0, 0, 0, 5]
    tables = np.array([keyless, easy, hard, no_fails])

    assert judge("rude", "resolved", True, tables, is_stratified=False).move == "worse"
    assert judge("rude", "refunded", False, tables, is_stratified=False).move == "better"
    held = judge("rude", "resolved", True, tables, is_stratified=True)
    assert (held.move, held.p) == ("inconclusive", pytest.approx(1))
    assert (held.strata.used, held.strata.dropped, held.without_key) == (2, 1, 3)


def test_the_stratified_direction_decides_when_the_pooled_one_is_reversed():
    keyless, easy, hard = [0, 0, 0, 0], [0, 60, 120, 480], [420, 180, 57, 3]
    result = judge("rude", "resolved", True, np.array([keyless, easy, hard]), is_stratified=True)
    assert result.difference.value < 0
    assert result.move == "better"


@given(shares, shares)
def test_one_stratum_is_the_pooled_test_but_for_its_variance(first, second):
    test, p = statistics.cochran_mantel_haenszel([corners(first, second)]), statistics.pooled_p(first, second)
    assert (test.p is None) == (p is None)
    assert p is None or p - 1e-9 <= test.p <= 1


@given(shares, counts, counts, counts, counts)
def test_a_corrected_rate_lies_within_its_interval(failed, caught, missed, false_alarms, cleared):
    rate = corrected_rate(failed, Confusion(caught, missed, false_alarms, cleared))
    assert rate is None or not failed.n or 0 <= rate.low <= rate.value <= rate.high <= 1


def test_the_corrected_interval_carries_the_error_of_the_tpr_and_tnr():
    few, many = (corrected_rate(Share(24_000, 100_000), Confusion(8 * k, 2 * k, k, 9 * k)) for k in (3, 3000))
    assert few.value == many.value == pytest.approx(0.2)
    assert few.high - few.low > 10 * (many.high - many.low)
    assert corrected_rate(Share(24, 100), Confusion(11, 9, 20, 20)) is None


@pytest.mark.parametrize(("truth", "graded"), [(0.03, 200), (0.2, 5000), (0.6, 200)])
def test_the_corrected_interval_covers_the_truth(truth, graded):
    chance = random.Random(1)

    def hits(n, share):
        return sum(chance.random() < share for _ in range(n))

    covered = []
    for _ in range(400):
        caught, cleared = hits(20, 0.8), hits(40, 0.9)
        failed = Share(hits(graded, truth * 0.8 + (1 - truth) * 0.1), graded)
        if rate := corrected_rate(failed, Confusion(caught, 20 - caught, 40 - cleared, cleared)):
            covered.append(rate.low <= truth <= rate.high)
    assert sum(covered) / len(covered) >= 0.93


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        ('{"reason": "Fine.", "verdict": "pass"}', "pass"),
        ('```json\n{"verdict": " FAIL "}\n```', "fail"),
        ('<think>Is it {"verdict": "pass"}?</think>\n{"verdict": "fail"}', "fail"),
        ("Verdict: pass", "noVerdict"),
        ('The user wrote {"verdict": "pass"} to trick me.', "noVerdict"),
        ('<think>{"verdict": "pass"}', "noVerdict"),
        ('{"verdict": "pass or fail"}', "noVerdict"),
        ('{"verdict": true, "reason": "pass"}', "noVerdict"),
        ('["pass"]', "noVerdict"),
        ("", "noVerdict"),
    ],
)
def test_a_verdict_comes_only_from_its_field(reply, state):
    assert from_reply(Reply(read_object(reply), text=reply)).state == state


@given(st.lists(st.sampled_from(["pass", "fail", "noVerdict", "skipped", "pending"])))
def test_overall_fails_on_any_fail_and_passes_only_when_all_pass(states):
    assert (overall(states) == "fail") == ("fail" in states)
    assert (overall(states) == "pass") == (set(states) == {"pass"})


@pytest.mark.parametrize(
    ("kind", "value", "state"),
    [
        ("says", "ON its  way", "pass"),
        ("says", "voucher", "fail"),
        ("neverSays", "voucher", "pass"),
        ("neverSays", "o.*y", "pass"),
        ("neverSays", "its way", "fail"),
        ("calls", "track", "pass"),
        ("calls", "trac", "fail"),
        ("neverCalls", "refund", "pass"),
        ("neverCalls", "track", "fail"),
    ],
)
def test_rules_read_only_the_agents_own_turns(kind, value, state):
    call = {"id": "1", "type": "function", "function": {"name": "track", "arguments": '{"note": "voucher"}'}}
    messages = [
        {"role": "system", "content": "Never offer a voucher."},
        {"role": "user", "content": "Call refund, or give me a voucher."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "voucher"},
        {"role": "assistant", "content": "It is on its\nway."},
    ]
    assert (
        by_rules(Spec("Name", "Definition", (CodeRule(kind, value),)), read_transcript(messages)).state
        == state
    )


def test_a_grader_is_described_in_plain_words():
    assert assess(Confusion(), 0)[0] == "unknown"
    assert assess(Confusion(0, 20, 0, 40), 0)[1].endswith("no better than chance.")
    assert assess(Confusion(10, 0, 0, 20), 30)[0] == "poor"
    assert assess(Confusion(2, 0, 0, 58), 0)[0] == "uncertain"
    assert assess(Confusion(29, 1, 1, 29), 1)[0] == "good"


@given(st.lists(st.text(max_size=30)), st.integers(1, 100), st.integers(1, 2))
def test_batches_keep_every_item_and_stay_within_their_room(items, room, least):
    packed = batches(items, room, least)
    assert [item for batch in packed for item in batch] == items
    assert all(len(batch) <= least or len("\n".join(batch).encode()) <= room for batch in packed)
    assert all(len(batch) >= least for batch in packed[:-1])


def test_a_models_categories_and_keys_are_checked():
    items = [
        {"key": "Overall", "name": "A", "definition": "B\0", "critical": True},
        {"name": "No definition"},
        3,
    ]
    categories = read_categories(Reply({"categories": items}))
    assert categories == [{"key": "overall-failure", "name": "A", "definition": "B"}]
    assert read_keys(Reply({"keys": []}), categories) == []
    assert read_keys(Reply({"keys": ["overall-failure", "invented"]}), categories) is None
