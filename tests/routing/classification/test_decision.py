import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from routing.classification.decision import Decision, Measurements, Reason, Rules, decide, decide_all, sweep
from routing.classification.sentences import explain
from routing.configuration.document import parse

ROUTES = [
    {"Name": "chat", "Tier": 1},
    {"Name": "code", "Tier": 4, "RequiredCapabilities": ["code"]},
    {"Name": "health", "Tier": 2, "LocalOnly": True, "SimilarityThreshold": 0.6},
]
RULES = Rules.of(parse({"Routes": ROUTES}), default_threshold=0.4)


def measured(rows):
    """A row is the three routes' scores, the score of no route, and the complexity."""
    table = np.array(rows, dtype=float)
    never = np.zeros(len(table), dtype=bool)
    sensitivity = np.where([False, False, True], table[:, :3], -np.inf)
    return Measurements(table[:, :3], table[:, 3], sensitivity, table[:, 4], never, never, never)


def decided(chat=0, code=0, health=0, unrouted=-1, complexity=0):
    return decide(RULES, measured([[chat, code, health, unrouted, complexity]]))[0]


@pytest.mark.parametrize(
    ("scores", "tier", "route", "reason"),
    [
        ({"chat": 0.4}, 1, "chat", "SemanticMatch"),
        ({"chat": 0.39}, 3, None, "NoMatchFallback"),
        ({"chat": 0.5, "unrouted": 0.51}, 3, None, "NoMatchFallback"),
        ({"health": 0.55, "chat": 0.54}, 3, None, "NoMatchFallback"),
        ({"chat": 0.52, "code": 0.5}, 4, "code", "AmbiguousMatchEscalation"),
        ({"chat": 0.53, "code": 0.5}, 1, "chat", "SemanticMatch"),
        ({"chat": 0.4, "code": 0.39}, 1, "chat", "SemanticMatch"),
        ({"chat": 0.5, "code": 0.51}, 4, "code", "SemanticMatch"),
        ({"chat": 0.5, "complexity": 0.45}, 2, "chat", "ComplexityEscalation"),
        ({"complexity": 0.85}, 4, None, "ComplexityEscalation"),
        ({"code": 0.5, "complexity": 0.7}, 4, "code", "SemanticMatch"),
    ],
)
def test_scores_become_a_tier_a_route_and_a_reason(scores, tier, route, reason):
    decision = decided(**scores)
    assert (decision.tier, decision.route, decision.reason) == (tier, route, reason)


def test_ambiguous_routes_all_get_what_they_need():
    decision = decided(code=0.7, health=0.71)
    assert (decision.tier, decision.capabilities, decision.local_only) == (4, {"code"}, True)
    assert decision.scores == (("health", 0.71), ("code", 0.7), ("chat", 0))


def test_a_local_only_route_need_not_win_to_keep_a_prompt_local():
    assert decided(chat=0.9, health=0.6).local_only
    assert decided(unrouted=0.9, health=0.6).local_only
    assert not decided(chat=0.9, health=0.59).local_only


@pytest.mark.parametrize("reason", Reason)
def test_every_reason_has_words_even_with_nothing_else_known(reason):
    assert "None" not in explain(Decision(3, "chat", reason))
    assert "local-only" in explain(Decision(3, "chat", reason, local_only=True, similarity=0.5))


share = st.integers(30, 70).map(lambda value: value / 100)
tables = st.lists(st.tuples(*[share] * 5), min_size=1, max_size=12)


@given(tables)
def test_a_prompt_is_decided_the_same_alone_and_among_others(rows):
    assert decide(RULES, measured(rows)) == [decide(RULES, measured([row]))[0] for row in rows]


@given(tables, st.lists(share, min_size=1, max_size=4), st.sampled_from([None, "chat", "code", "health"]))
def test_a_sweep_gives_what_deciding_at_each_threshold_gives(rows, values, route):
    tiers, local_only = sweep(RULES, measured(rows), values, route)
    for position, value in enumerate(values):
        outcomes = decide_all(RULES.with_threshold(value, route), measured(rows))
        assert tiers[position].tolist() == outcomes.tier.tolist()
        assert local_only[position].tolist() == outcomes.local_only.tolist()


@given(share, share, share, st.floats(0, 1))
def test_complexity_never_lowers_the_tier(chat, code, health, complexity):
    assert decided(chat, code, health, complexity=complexity).tier >= decided(chat, code, health).tier
