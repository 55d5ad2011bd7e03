from hypothesis import given

from evaluation import Case, RouteHealthAnalyzer, RoutingEvaluator
from evaluation.calibration import GRID
from evaluation.lessons import lesson
from routing.classification.decision import decide
from tests.support.evaluation import CoordinateEmbedder, alike, case_lists, classifier, classifiers, route


def evaluated(router, cases):
    evaluator = RoutingEvaluator(router)
    return evaluator.evaluate(evaluator.prepare(cases))


def calibrated(router, cases):
    evaluator = RoutingEvaluator(router)
    return evaluator.calibrate(evaluator.prepare(cases))


def test_a_report_tells_too_low_from_too_high_and_from_a_leak():
    cases = [
        Case("a100", 1, "A"),
        Case("a70", 1, "gone"),
        Case("a80", 4),
        Case("a10", 1, "a"),
        Case("a90", 1, local_only=True),
        Case("a20", 3, "none", sample=True),
    ]
    report = evaluated(classifier(route("a", 1)), cases)
    assert (report.total, report.accuracy, report.too_low, report.too_high, report.not_local) == (
        6,
        0.5,
        1,
        1,
        1,
    )
    assert (report.unseen.hits(), report.unseen.n, report.own_labels.n) == (2, 5, 5)
    assert (report.route_accuracy, report.unknown_routes) == (0.5, ["gone"])
    assert report.confusion == [[3, 0, 1, 0], [0, 0, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0]]
    assert [(miss.case.prompt, miss.problem) for miss in report.misrouted] == [
        ("a90", "notLocal"),
        ("a80", "tooLow"),
        ("a10", "tooHigh"),
    ]


def test_no_cases_give_no_accuracy():
    router = classifier(route("a", 1))
    assert evaluated(router, []).accuracy is None
    assert calibrated(router, []).recommended.threshold == 0.5


def test_local_only_cases_do_not_reach_a_remote_embedder():
    remote = {"Provider": "OpenAICompatible", "BaseUrl": "https://embeddings.example.com/v1", "Model": "m"}
    router = classifier(route("a", 1), Embeddings=remote)
    report = evaluated(router, [Case("a70", 1), Case("a71", 1, local_only=True)])
    assert (report.total, report.left_out, router.embedder.seen) == (1, 1, ["a100", "a70"])


def test_a_tie_goes_to_fewer_too_low_and_then_to_the_nearest_value():
    calibration = calibrated(classifier(route("a", 1)), [Case("a60 x1", 1), Case("a60 x2", 3)])
    assert (calibration.recommended.threshold, calibration.recommended.too_low) == (0.61, 0)


def test_a_route_gets_its_own_threshold_only_where_that_is_better():
    cases = alike("a40", 9, tier=1) + alike("b45", 4, tier=3) + alike("c90", 3, tier=4)
    calibration = calibrated(classifier(route("a", 1), route("b", 2), route("c", 4)), cases)
    assert calibration.recommended.threshold == 0.4
    assert [(each.route, each.recommended.threshold) for each in calibration.routes] == [("b", 0.46)]
    assert calibration.combined.accuracy == 1


def test_a_threshold_fitted_to_one_prompt_earns_nothing_in_cross_validation():
    calibration = calibrated(classifier(route("a", 1)), [*alike("a90", 9, tier=1), Case("a30", 1)])
    assert (calibration.recommended.accuracy, calibration.cross_validated.value) == (1, 0.9)


@given(classifiers(), case_lists())
def test_a_recommendation_is_never_worse_on_its_set(router, cases):
    before, calibration = evaluated(router, cases), calibrated(router, cases)
    tuned = router.reconfigured(calibration.applied_to(router.config))
    after = evaluated(tuned, cases)
    assert (after.accuracy, -after.too_low) >= (before.accuracy, -before.too_low)
    assert (after.accuracy, after.too_low) == (calibration.combined.accuracy, calibration.combined.too_low)
    for case in cases:
        if case.local_only and router.classify(case.prompt).local_only:
            assert tuned.classify(case.prompt).local_only


@given(classifiers(), case_lists(8))
def test_the_recommended_default_is_the_best_of_all_values(router, cases):
    cases, current = [Case(case.prompt, case.tier) for case in cases], router.rules.default_threshold
    measured = router.measure([case.prompt for case in cases])

    def rank(value):
        decisions = decide(router.rules.with_threshold(value), measured)
        gaps = [decision.tier - case.tier for decision, case in zip(decisions, cases, strict=True)]
        return -gaps.count(0), sum(gap < 0 for gap in gaps), round(abs(value - current), 9)

    assert rank(calibrated(router, cases).recommended.threshold) == min(map(rank, [*GRID, current]))


def test_learning_is_credited_only_with_what_carries_over_to_other_prompts():
    related, unrelated = alike("c90", 10, tier=1, route="a"), alike("d1", 10, tier=1, start=10, route="a")
    left_out = [
        Case("a1 x50", 1, "a", local_only=True),
        Case("a1 x51", 1, "a", sample=True),
        Case("a1 x52", 2, "a"),
    ]
    learned = lesson(RoutingEvaluator(classifier(route("a", 1))), related + unrelated + left_out)
    assert (len(learned.additions["a"]), learned.fixed, learned.broken) == (20, 10, 0)
    assert learned.skipped == {"sample": 1, "localOnly": 1, "otherTier": 1}


def health(*routes):
    config = {"Routes": routes, "Scorer": "MaxSimilarity", "DefaultSimilarityThreshold": 0.5}
    return RouteHealthAnalyzer(config, CoordinateEmbedder().embed).analyze()


def examples(scores, count, start=0):
    return [case.prompt for case in alike(scores, count, 1, start)]


def test_health_finds_thin_routes_duplicates_and_conflicts():
    report = health(
        route("a", 1, Utterances=[*examples("a80", 5), "a81 x0"]),
        route("b", 2, Utterances=[*examples("b80", 5, start=10), "a80 x3"]),
        route("c", 2, Utterances=[]),
    )
    assert [(each.kind, each.route, each.other_route, each.utterances) for each in report.findings] == [
        ("Conflict", "a", "b", ("a80 x3", "a80 x3")),
        ("Overlap", "a", "b", ()),
        ("FewUtterances", "c", None, ()),
        ("Duplicate", "a", None, ("a80 x0", "a81 x0")),
    ]


def test_overlap_matters_only_between_routes_that_need_different_things():
    one, two = examples("a80", 5), examples("a80", 5, start=5)
    differing = health(route("a", 1, Utterances=one), route("b", 4, Utterances=two))
    assert [(each.kind, each.route) for each in differing.findings] == [("Overlap", "a"), ("Overlap", "b")]
    assert differing.pairs[0].ambiguous_share == 1
    assert health(route("a", 1, Utterances=one), route("b", 1, Utterances=two)).findings == []


def test_many_copies_give_a_short_report_and_no_routes_an_empty_one():
    report = health(route("a", 1, Utterances=["a90"] * 600))
    assert (report.counts["Duplicate"], len(report.findings)) == (599, 200)
    assert health().findings == []


def test_a_local_only_route_does_not_follow_the_default_up_for_no_gain():
    router = classifier(route("a", 1), route("b", 1, LocalOnly=True))
    calibration = calibrated(router, [*alike("a70", 3, tier=3), Case("b95", 1, local_only=True)])
    assert calibration.recommended.threshold == 0.71
    assert router.reconfigured(calibration.applied_to(router.config)).classify("b60").local_only
