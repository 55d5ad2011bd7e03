"""Times calibration and route health on synthetic vectors: python -m benchmarks.calibration"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Sequence

import numpy as np

from evaluation import Case, RouteHealthAnalyzer, RoutingEvaluator
from routing.classification.classifier import Classifier
from routing.configuration.document import Configuration, parse
from routing.embeddings.embedder import Vectors, unit_rows

DIMENSIONS = 384
TARGET_SECONDS = 2


class Clusters:
    """Embeds "7 123" at random round the centre of topic 7, some texts near it and some far."""

    identity = "clusters"

    def __init__(self, topics: int) -> None:
        self._random = np.random.default_rng(0)
        shared = self._random.normal(size=DIMENSIONS)
        self._centres = shared + self._random.normal(size=(topics, DIMENSIONS))

    def embed(self, texts: Sequence[str]) -> Vectors:
        centres = self._centres[[int(text.split()[0]) for text in texts]]
        spread = self._random.uniform(0.8, 5, size=(len(texts), 1))
        return unit_rows(centres + spread * self._random.normal(size=centres.shape))


def configuration(routes: int, utterances: int, local_only: int = 0) -> Configuration:
    listed = [
        {
            "Name": f"topic-{topic}",
            "Tier": 1 + topic % 4,
            "LocalOnly": topic < local_only,
            "Utterances": [f"{topic} example {number}" for number in range(utterances // routes)],
        }
        for topic in range(routes)
    ]
    return parse({"Routes": listed, "Scorer": "MaxSimilarity", "DefaultSimilarityThreshold": 0.5})


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_calibration(prompts: int, routes: int, local_only: int) -> float:
    # A fifth of the prompts are about topics that have no route.
    topics = routes + routes // 4
    evaluator = RoutingEvaluator(Classifier(configuration(routes, 20 * routes, local_only), Clusters(topics)))
    cases = [
        Case(f"{n % topics} {n}", 1 + n % topics % 4 if n % topics < routes else 3) for n in range(prompts)
    ]
    prepared = evaluator.prepare(cases)
    evaluator.evaluate(prepared)
    median = statistics.median(seconds(lambda: evaluator.calibrate(prepared)) for _ in range(3))
    print(f"Calibrating {prompts:,} prompts over {routes} routes ({local_only} local-only): {median:.2f} s")
    return median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=10_000)
    parser.add_argument("--routes", type=int, default=20)
    parser.add_argument("--utterances", type=int, default=20_000, help="for route health")
    options = parser.parse_args()
    slowest = max(time_calibration(options.prompts, options.routes, local_only) for local_only in (0, 2))
    analyzer = RouteHealthAnalyzer(
        configuration(options.routes, options.utterances), Clusters(options.routes).embed
    )
    print(f"Route health of {options.utterances:,} utterances: {seconds(analyzer.analyze):.2f} s")
    if options.prompts <= 10_000 and slowest >= TARGET_SECONDS:
        sys.exit(f"Calibration should take under {TARGET_SECONDS} s.")


if __name__ == "__main__":
    main()
