"""What is wrong with the routes themselves, found by comparing their utterances."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from evaluation.evaluator import Progress, Settings, as_configuration, embedder_for
from routing.classification.decision import Floats, Rules
from routing.classification.text import embedded_text
from routing.classification.thresholds import default_threshold
from routing.embeddings import Embed, Vectors
from routing.embeddings.embedder import unit_rows

FEWEST_UTTERANCES = 5
NEAR_IDENTICAL = 0.97
OVERLAPPING_SHARE = 0.5
MOST_FINDINGS_OF_A_KIND = 200
MOST_PAIRS = 20
ADVICE = {
    "Conflict": "Keep it in one route.",
    "Overlap": "Make their utterances more distinct, or merge the two routes.",
    "FewUtterances": "Add more, in varied words.",
    "Duplicate": "Reword one of the two.",
}

# Utterances compared with all others at once: 20 MB of similarities at 20,000 utterances.
_BLOCK = 256


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    route: str
    message: str
    other_route: str | None = None
    utterances: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "route": self.route,
            "otherRoute": self.other_route,
            "message": self.message,
            "advice": ADVICE[self.kind],
            "utterances": list(self.utterances),
        }


@dataclass(frozen=True, slots=True)
class RoutePair:
    route: str
    other_route: str
    centroid_similarity: float
    ambiguous_share: float
    """Of one route's utterances, those that match the other about as well; the larger of the two shares."""

    def as_json(self) -> dict[str, Any]:
        return {
            "route": self.route,
            "otherRoute": self.other_route,
            "centroidSimilarity": self.centroid_similarity,
            "ambiguousShare": self.ambiguous_share,
        }


@dataclass(frozen=True, slots=True)
class HealthReport:
    utterances: int
    findings: Sequence[Finding]
    """Up to `MOST_FINDINGS_OF_A_KIND` of each kind; `counts` has them all."""
    counts: dict[str, int]
    pairs: Sequence[RoutePair]

    def as_json(self) -> dict[str, Any]:
        return {
            "utterances": self.utterances,
            "findings": [finding.as_json() for finding in self.findings],
            "counts": self.counts,
            "pairs": [pair.as_json() for pair in self.pairs],
        }


class RouteHealthAnalyzer:
    """`embed` stands in for the configuration's embedder, so that a caller can keep vectors between runs."""

    def __init__(self, config: Settings = None, embed: Embed | None = None) -> None:
        self.config = config = as_configuration(config)
        self._embed = embed or embedder_for(config).embed
        if config.scorer != "MaxSimilarity":
            # Utterances are compared by cosine, and thresholds for another scorer are on another scale.
            routes = [route.model_copy(update={"similarity_threshold": None}) for route in config.routes]
            config = config.replace(routes=routes, scorer="MaxSimilarity", default_similarity_threshold=None)
        self._rules = Rules.of(config, default_threshold(config, self._embed))
        self._names = [route.name for route in config.routes]
        self._texts = [text for route in config.routes for text in route.utterances]
        self._sizes = np.array([len(route.utterances) for route in config.routes], dtype=np.intp)
        self._owner = np.repeat(np.arange(len(self._sizes)), self._sizes)
        self._starts = np.cumsum(self._sizes) - self._sizes

    def analyze(self, progress: Progress | None = None) -> HealthReport:
        vectors = self._vectors(progress)
        twins, ambiguous = self._compare(vectors, progress)
        shares = ambiguous / np.maximum(self._sizes, 1)[:, None]
        found = [*self._twin_findings(twins), *self._overlaps(shares), *self._thin_routes()]
        listed = [
            finding
            for kind in ADVICE
            for finding in islice((each for each in found if each.kind == kind), MOST_FINDINGS_OF_A_KIND)
        ]
        counts = Counter(finding.kind for finding in found)
        return HealthReport(
            len(self._texts), listed, {kind: counts[kind] for kind in ADVICE}, self._pairs(vectors, shares)
        )

    def _vectors(self, progress: Progress | None) -> Vectors:
        tokens, prose, blocks = self.config.embedded_tokens, self.config.embed_prose_only, []
        for start in range(0, len(self._texts), _BLOCK):
            texts = self._texts[start : start + _BLOCK]
            blocks.append(self._embed([embedded_text(text, tokens, prose) for text in texts]))
            if progress:
                progress(start + len(texts), 2 * len(self._texts))
        return np.concatenate(blocks) if blocks else unit_rows([])

    def _compare(self, vectors: Vectors, progress: Progress | None) -> tuple[list[tuple[int, int]], Floats]:
        """Near-identical pairs, and for routes [a, b] how many of a's utterances match b about as well."""
        present, thresholds = np.flatnonzero(self._sizes), self._rules.thresholds
        ambiguous = np.zeros((len(self._sizes), len(self._sizes)))
        twins: list[tuple[int, int]] = []
        for start in range(0, len(vectors), _BLOCK):
            similar = vectors[start : start + _BLOCK] @ vectors.T
            rows = np.arange(len(similar))
            owners = self._owner[start + rows]
            # An utterance stands for a new prompt like it, so it must not match itself.
            similar[rows, start + rows] = -1
            scores = np.full((len(rows), len(self._sizes)), -1.0)
            scores[:, present] = np.maximum.reduceat(similar, self._starts[present], axis=1)
            own = scores[rows, owners][:, None]
            close = (scores >= own - self._rules.margin) & (scores >= thresholds)
            np.add.at(ambiguous, owners, close & (own >= thresholds[owners, None]))
            for row in np.flatnonzero(scores.max(axis=1) >= NEAR_IDENTICAL):
                twins += self._earlier_twins(start + int(row), similar[row])
            if progress:
                progress(len(vectors) + start + len(rows), 2 * len(vectors))
        np.fill_diagonal(ambiguous, 0)
        return twins, ambiguous

    def _earlier_twins(self, index: int, similar: Vectors) -> Iterator[tuple[int, int]]:
        """At most one in another route and one in its own, so that n copies give n findings and not n²."""
        first = int(self._starts[self._owner[index]])
        for start, end in ((0, first), (first, index)):
            if end > start and similar[twin := start + int(similar[start:end].argmax())] >= NEAR_IDENTICAL:
                yield twin, index

    def _twin_findings(self, twins: Sequence[tuple[int, int]]) -> Iterator[Finding]:
        for pair in twins:
            route, other = (self._names[self._owner[index]] for index in pair)
            texts = tuple(self._texts[index] for index in pair)
            if route == other:
                yield Finding(
                    "Duplicate", route, f"Two utterances of {route} are almost the same.", None, texts
                )
            else:
                yield Finding("Conflict", route, f"{route} and {other} share an utterance.", other, texts)

    def _overlaps(self, shares: Floats) -> Iterator[Finding]:
        if not self._names:
            return
        differ = self._rules.asks_more | self._rules.asks_more.T
        for one, two in np.argwhere((shares >= OVERLAPPING_SHARE) & differ):
            route, other = self._names[one], self._names[two]
            message = f"{shares[one, two]:.0%} of the utterances of {route} match {other} about as well."
            yield Finding("Overlap", route, message, other)

    def _thin_routes(self) -> Iterator[Finding]:
        for name, size in zip(self._names, self._sizes, strict=True):
            if size < FEWEST_UTTERANCES:
                message = (
                    f"{name} has {size} of the {FEWEST_UTTERANCES} utterances that a route needs at least."
                )
                yield Finding("FewUtterances", name, message)

    def _pairs(self, vectors: Vectors, shares: Floats) -> list[RoutePair]:
        present = np.flatnonzero(self._sizes)
        if len(present) < 2:
            return []
        centroids = unit_rows(np.add.reduceat(vectors, self._starts[present]))
        ones, twos = np.triu_indices(len(present), k=1)
        similarity = (centroids @ centroids.T)[ones, twos]
        pairs = []
        for index in np.argsort(-similarity, kind="stable")[:MOST_PAIRS]:
            one, two = present[ones[index]], present[twos[index]]
            share = round(float(max(shares[one, two], shares[two, one])), 4)
            pairs.append(
                RoutePair(self._names[one], self._names[two], round(float(similarity[index]), 4), share)
            )
        return pairs
