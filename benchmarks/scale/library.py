"""The Python entry points of docs/evaluation.md, with the installation's stored vectors."""

from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.scale.timing import Timing, timed
from evaluation import EvaluationSet, Label, RouteHealthAnalyzer, RoutingEvaluator, ThresholdTuner, sets
from evaluation.parsing import json_lines
from routing.configuration import versions
from routing.vectors import classifier_for, stored


def run(size: float) -> Iterator[Timing]:
    timings, results = [], []

    def call(name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        timings.append(timed("Python", f"`{name}`", lambda: results.append(work(*arguments))))
        return results.pop()

    config, file = versions.current().config, b"".join(json_lines(sets.each_case(sets.own_labels())))
    cases = call("EvaluationSet.parse", EvaluationSet.parse, file).cases
    classifier = call("Classifier", classifier_for, config)
    evaluator = RoutingEvaluator(classifier)
    prepared = call("RoutingEvaluator.prepare", evaluator.prepare, cases)
    call("RoutingEvaluator.evaluate", evaluator.evaluate, prepared)
    call("RoutingEvaluator.calibrate", evaluator.calibrate, prepared)
    call("RouteHealthAnalyzer.analyze", RouteHealthAnalyzer(config, stored(classifier.embedder)).analyze)
    call("ThresholdTuner.plan", lambda: ThresholdTuner(classifier, map(Label, cases)).plan())
    yield from timings
