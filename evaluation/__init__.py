"""Measuring and improving routing. The names here work without a database or Django's set-up."""

from evaluation.cases import Case
from evaluation.evaluator import RoutingEvaluator
from evaluation.health import RouteHealthAnalyzer
from evaluation.labels import Label, Unremarked
from evaluation.parsing import EvaluationSet
from evaluation.tuner import ThresholdStep, ThresholdTuner, UtteranceStep

__all__ = [
    "Case",
    "EvaluationSet",
    "Label",
    "RouteHealthAnalyzer",
    "RoutingEvaluator",
    "ThresholdStep",
    "ThresholdTuner",
    "Unremarked",
    "UtteranceStep",
]
