import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation import Case, Label, ThresholdStep, ThresholdTuner, Unremarked, UtteranceStep
from tests.support.evaluation import alike, case_lists, classifier, classifiers, route

FROM_THE_START = {"MinimumPrompts": 1}


def own(*groups):
    return [Label(case) for group in groups for case in group]


def retried(cases, weight=0.5):
    return [Label(case, weight, at_least=True, signals=("retried",)) for case in cases]


def applied(router, steps):
    for step in steps:
        router = router.reconfigured(step.applied_to(router.config))
    return router


def test_a_big_correction_takes_several_runs_and_then_stops():
    router, labels, seen = classifier(route("a", 1)), own(alike("a45", 20, tier=1)), []
    while steps := ThresholdTuner(router, labels).plan():
        seen += [(step.route, step.new, step.target) for step in steps]
        router = applied(router, steps)
    assert seen == [(None, 0.48, 0.45), (None, 0.46, 0.45), (None, 0.45, 0.45)]


def test_it_waits_for_enough_labels_and_samples_are_none():
    labels = own(alike("a45", 19, tier=1), alike("a45", 30, tier=1, start=19, sample=True))
    assert ThresholdTuner(classifier(route("a", 1)), labels).plan() == []


def test_a_route_leaves_the_default_only_when_that_helps():
    labels = own(alike("a49", 20, tier=1), alike("b49", 1, tier=3))
    [step] = ThresholdTuner(classifier(route("a", 1), route("b", 2)), labels).plan()
    assert (step.route, step.old, step.new, step.evidence) == ("a", 0.5, 0.49, 20)
    assert "20 from the evaluation set" in step.why


def test_routes_that_follow_a_held_default_are_left_alone():
    tuner = ThresholdTuner(classifier(route("a", 1)), own(alike("a49", 20, tier=1)))
    assert tuner.plan(accept=lambda step: step.route is not None) == []


def test_feedback_is_met_by_any_higher_tier():
    tuner = ThresholdTuner(classifier(route("a", 4), route("b", 2)), retried(alike("a60 b49", 20, tier=2)))
    assert tuner.plan() == []


def test_a_pattern_of_feedback_moves_a_threshold_up():
    quiet = [Unremarked(case.prompt) for case in alike("a80", 200, tier=1)]
    [step] = ThresholdTuner(classifier(route("a", 1)), retried(alike("a51", 20, tier=2)), quiet).plan()
    assert (step.new, step.evidence) == (0.52, 10)
    assert "20 from feedback: retried" in step.why


def test_feedback_asks_for_no_tier_above_the_highest():
    [step] = ThresholdTuner(classifier(route("a", 4)), retried(alike("a49", 20, tier=5))).plan()
    assert {label.case.tier for label in step.helped} == {4}


def test_the_teams_label_outranks_feedback_on_the_same_prompt():
    labels = own(alike("a51", 20, tier=1)) + retried(alike("a51", 20, tier=2))
    assert ThresholdTuner(classifier(route("a", 1)), labels).plan() == []


@pytest.mark.parametrize("noise", [0.05, 0.15])
def test_a_month_of_random_retries_does_not_ratchet_spend_up(noise):
    router, chance = classifier(route("a", 1), Tuning=FROM_THE_START), random.Random(1)
    labels, quiet = [], []
    for day in range(30):
        for turn in range(15):
            prompt = f"a{chance.randint(50, 80)} x{day * 15 + turn}"
            if chance.random() < noise:
                labels += retried([Case(prompt, 2)])
            else:
                quiet.append(Unremarked(prompt))
        assert ThresholdTuner(router, labels, quiet).plan() == []


def test_a_local_only_route_is_never_made_harder_to_match():
    router = classifier(route("a", 1, LocalOnly=True), route("b", 1))
    steps = ThresholdTuner(router, own(alike("a51", 10, tier=3), alike("b51", 10, tier=3))).plan()
    assert [(step.route, step.new) for step in steps] == [("b", 0.52)]


def test_missed_prompts_become_utterances_two_a_route():
    labels = own(alike("a10", 20, tier=1, route="a"), alike("a20", 1, tier=3, start=99))
    steps = ThresholdTuner(classifier(route("a", 1)), labels).plan()
    assert [(type(step), step.route) for step in steps] == [(UtteranceStep, "a")] * 2


def test_a_large_installation_gets_fewer_tries_and_its_routes_take_turns(monkeypatch):
    monkeypatch.setattr("evaluation.tuner._MOST_TEXTS_TRIED", 50)
    labels = own(alike("a10", 20, tier=1, route="a"), alike("b10", 20, tier=2, route="b", start=30))
    labels += own(alike("a20", 1, tier=3, start=98), alike("b20", 1, tier=3, start=99))
    tuner = ThresholdTuner(classifier(route("a", 1), route("b", 2)), labels)
    assert {tuple(step.route for step in tuner.plan(seed=seed)) for seed in range(4)} == {("a",), ("b",)}


@pytest.mark.parametrize("allowed", [False, True])
def test_local_only_prompts_become_utterances_only_when_allowed(allowed):
    router = classifier(route("a", 1, LocalOnly=True), Tuning={"LocalOnlyUtterances": allowed})
    labels = own(alike("a10", 20, tier=1, route="a", local_only=True), alike("a50", 1, tier=1, start=99))
    assert any(isinstance(step, UtteranceStep) for step in ThresholdTuner(router, labels).plan()) == allowed


def test_an_utterance_that_would_capture_another_prompt_is_not_added():
    router = classifier(route("a", 1), Tuning=FROM_THE_START)
    tuner = ThresholdTuner(router, own([Case("a10 x1", 1, "a"), Case("a11 x1", 3)]))
    assert tuner.plan() == []
    assert not tuner.is_safe(UtteranceStep("a", "a10 x1", ()))
    assert not tuner.is_safe(ThresholdStep(None, 0.5, 0.1, 0.1, ()))


@settings(max_examples=150)
@given(classifiers(Tuning=FROM_THE_START), case_lists(12), st.randoms(use_true_random=False))
def test_no_step_breaks_a_safety_rule(router, cases, chance):
    labels = [Label(case) if chance.random() < 0.6 else retried([case], 1)[0] for case in cases]
    highest = max(router.config.fallback_tier, *router.rules.tiers)
    start, steps = router, ThresholdTuner(router, labels).plan()
    for step in steps:
        following = applied(router, [step])
        for label in labels:
            case = label.case
            old, new = router.classify(case.prompt), following.classify(case.prompt)
            needed = min(case.tier, highest) if label.at_least else case.tier
            assert new.tier >= min(old.tier, needed)
            assert new.local_only or not (old.local_only and case.local_only)
            if not label.at_least:
                assert abs(new.tier - needed) <= abs(old.tier - needed)
                if isinstance(step, UtteranceStep):
                    assert new.route == case.route or old.route != case.route or case.route is None
                    assert not (case.local_only and step.utterance == case.prompt)
        router = following
    assert abs(router.rules.thresholds - start.rules.thresholds).max() <= 0.02 + 1e-9
    for before, after in zip(start.config.routes, router.config.routes, strict=True):
        assert len(after.utterances) - len(before.utterances) <= 2


@given(classifiers(Tuning=FROM_THE_START), case_lists())
def test_feedback_alone_only_ever_pushes_upward(router, cases):
    labels = retried([replace(case, local_only=False) for case in cases], weight=1)
    tuned = applied(router, ThresholdTuner(router, labels).plan())
    assert all(tuned.classify(case.prompt).tier >= router.classify(case.prompt).tier for case in cases)
