"""Whatever the routes, labels and feedback, through the stored configuration and the router's own classifier."""

import pytest
from django.db import transaction
from hypothesis import Phase, event, given, settings
from hypothesis import strategies as st

from evaluation import Case, sets
from routing.configuration import versions
from routing.vectors import classifier_for
from tests.support.installation import TESTER
from tests.support.traffic import store_turns
from tests.support.tuning import changes, config, configure, run
from tuning import actions

WORDS = [
    "amber",
    "birch",
    "cedar",
    "delta",
    "ember",
    "fjord",
    "grove",
    "heath",
    "inlet",
    "jetty",
    "knoll",
    "larch",
]
NAMES = ["first", "second", "third"]
tiers, thresholds = st.integers(1, 4), st.integers(25, 75).map(lambda value: value / 100)
rarely = st.sampled_from([False, False, False, False, True])
prompts = st.lists(st.sampled_from(WORDS), min_size=2, max_size=5, unique=True).map(" ".join)
cases = st.builds(Case, prompts, tiers, st.sampled_from([None, *NAMES]), rarely)


@st.composite
def routes(draw):
    return [
        {
            "Name": name,
            "Tier": draw(tiers),
            "Utterances": [" ".join(WORDS[4 * place : 4 * place + 4])],
            "LocalOnly": draw(rarely),
            "SimilarityThreshold": draw(st.none() | thresholds),
        }
        for place, name in enumerate(NAMES)
    ]


def check_safe(before, after, own, bounds):
    old, new = classifier_for(before), classifier_for(after)
    for case in own:
        was, now = old.classify(case.prompt), new.classify(case.prompt)
        assert abs(now.tier - case.tier) <= abs(was.tier - case.tier)
        assert now.tier >= min(was.tier, case.tier)
        assert now.local_only or not (was.local_only and case.local_only)
    for prompt, needed in bounds.items():
        was, now = old.classify(prompt), new.classify(prompt)
        assert now.tier >= min(was.tier, needed)
        assert now.local_only or not was.local_only


@pytest.mark.django_db
@settings(max_examples=30, phases=[Phase.generate])
@given(
    routes(),
    st.none() | thresholds,
    st.sampled_from(["MaxSimilarity", "Learned"]),
    st.lists(cases, min_size=3, max_size=10, unique_by=lambda case: case.prompt),
    st.lists(prompts, max_size=8, unique=True),
)
def test_no_run_breaks_a_safety_rule_and_undo_all_restores_the_settings(
    routes, default, scorer, own, retried
):
    with transaction.atomic():
        start = configure(routes=routes, threshold=default, sections={"Scorer": scorer}, MaxStep=0.1).config
        sets.add(TESTER, own)
        bounds, classifier = {}, classifier_for(start)
        for prompt in set(retried) - {case.prompt for case in own}:
            tier = classifier.classify(prompt).tier
            store_turns(failed=1, preview=prompt, tier=tier, model_tier=tier)
            bounds[prompt] = min(tier + 1, max(3, *(route["Tier"] for route in routes)))

        for _ in range(3):
            before = config()
            run()
            moved = classifier_for(config()).rules.thresholds - classifier_for(before).rules.thresholds
            assert abs(moved).max() <= 0.1 + 1e-9
            for was, now in zip(before.routes, config().routes, strict=True):
                assert len(now.utterances) - len(was.utterances) <= 2

        private = {route["Name"] for route in routes if route["LocalOnly"]}
        secrets = {case.prompt for case in own if case.local_only or case.route in private}
        for change in changes("applied"):
            event(change.kind)
            check_safe(
                versions.get(change.version - 1).config, versions.get(change.version).config, own, bounds
            )
            assert not secrets & {change.new, *change.examples}

        actions.undo_all(TESTER)
        assert config() == start and not changes("applied")
        transaction.set_rollback(True)
