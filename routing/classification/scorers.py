"""A prompt's score for each route, from the routes' utterances."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from routing.classification.decision import Integers
from routing.classification.ridge import Ridge
from routing.embeddings.embedder import Vectors, unit_rows

# The regression draws the borders; the nearest utterance and the route's centre steady a small route.
REGRESSION_SHARE, NEAREST_SHARE, CENTRE_SHARE = 0.7, 0.2, 0.1
# For privacy. One utterance can resemble a prompt by its wording alone, while their centre holds their subject.
CENTRE_BONUS, COSINE_WORTH = 0.3, 0.5


@dataclass(frozen=True, slots=True, eq=False)
class Examples:
    """Utterances in the order of their labels. The last label stands for "no route"."""

    texts: Sequence[str]
    vectors: Vectors
    labels: Integers
    label_count: int


class Scorer(Protocol):
    def score(self, text: str, vector: Vectors) -> Vectors:
        """One score a label; -1 where a label has no examples."""

    def resemblance(self, text: str, vector: Vectors) -> Vectors:
        """At least `score`, and high for a close text even if another label fits better. Privacy goes by this."""


class MaxSimilarity:
    """A route's score is the best cosine among its utterances."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._present, self._starts = np.unique(examples.labels, return_index=True)

    def score(self, text: str, vector: Vectors) -> Vectors:
        scores = np.full(self._examples.label_count, -1, dtype=np.float32)
        if len(self._present):
            scores[self._present] = np.maximum.reduceat(self._examples.vectors @ vector, self._starts)
        return scores

    resemblance = score


class Learned:
    """A route's score, from 0 to 1, comes from a fit to all routes' utterances at once."""

    def __init__(self, examples: Examples, origin: Vectors | None) -> None:
        self._origin, self._label_count = origin, examples.label_count
        self._vectors = examples.vectors if origin is None else unit_rows(examples.vectors - origin)
        self._present, self._starts, sizes = np.unique(examples.labels, return_index=True, return_counts=True)
        self._ridge = Ridge(examples.texts, self._vectors, examples.labels, examples.label_count)
        self._centres = unit_rows(np.add.reduceat(self._vectors, self._starts))
        self._weights = REGRESSION_SHARE * _allowance_for_few(sizes, self._present < self._label_count - 1)
        self._labels_of: dict[str, list[int]] = {}
        for text, label in zip(examples.texts, examples.labels.tolist(), strict=True):
            self._labels_of.setdefault(text.lower(), []).append(label)

    def score(self, text: str, vector: Vectors) -> Vectors:
        return self._parts(text, vector)[0]

    def resemblance(self, text: str, vector: Vectors) -> Vectors:
        scores, nearest, central = self._parts(text, vector)
        raised = (scores[self._present] + CENTRE_BONUS * central.clip(0)).clip(0, 1)
        scores[self._present] = np.maximum(raised, COSINE_WORTH * nearest)
        return scores

    def _parts(self, text: str, vector: Vectors) -> tuple[Vectors, Vectors, Vectors]:
        """The scores, and the cosines with each label's nearest example and with its centre."""
        if self._origin is not None:
            vector = unit_rows([vector - self._origin])[0]
        cosines = self._vectors @ vector
        nearest, central = np.maximum.reduceat(cosines, self._starts), self._centres @ vector
        blend = (
            self._weights * self._ridge.predict(text, cosines)[self._present]
            + NEAREST_SHARE * nearest
            + CENTRE_SHARE * central
        )
        # Whoever adds an utterance expects that very prompt to match, whatever surrounds it.
        own_labels = self._labels_of.get(text.lower(), [])
        scores = np.full(self._label_count, -1, dtype=np.float32)
        scores[self._present] = blend.clip(0, 0.9 if own_labels else 1)
        scores[own_labels] = 1
        return scores, nearest, central


def _allowance_for_few(sizes: Integers, is_route: np.ndarray) -> np.ndarray:
    """A regression favours what it has seen most, which would drown a new route among large ones."""
    usual = np.median(np.repeat(sizes[is_route], sizes[is_route])) if is_route.any() else 1
    return np.where(is_route, ((usual / sizes) ** 0.15).clip(1, 1.7), 1)
