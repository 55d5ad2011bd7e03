"""A prompt's score for each route, from the routes' utterances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from routing.classification.decision import Integers
from routing.classification.ridge import Ridge
from routing.embeddings.embedder import Vectors, unit_rows

# The regression draws the borders; the nearest utterance and the route's centre steady a small route.
REGRESSION_SHARE, NEAREST_SHARE, CENTRE_SHARE = 0.7, 0.2, 0.1


@dataclass(frozen=True, slots=True, eq=False)
class Examples:
    """Utterances in the order of their labels. The last label stands for "no route"."""

    texts: Sequence[str]
    vectors: Vectors
    labels: Integers
    label_count: int


class MaxSimilarity:
    """A route's score is the best cosine among its utterances."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._present, self._starts = np.unique(examples.labels, return_index=True)

    def score(self, text: str, vector: Vectors) -> Vectors:
        """One score a label; -1 where a label has no examples."""
        return self.nearest(vector)

    def nearest(self, vector: Vectors) -> Vectors:
        """Each label's best cosine."""
        if not len(self._present):
            return self._by_label(vector[:0])
        return self._by_label(np.maximum.reduceat(self._examples.vectors @ vector, self._starts))

    def _by_label(self, present_scores: Vectors) -> Vectors:
        scores = np.full(self._examples.label_count, -1, dtype=np.float32)
        scores[self._present] = present_scores
        return scores


class Learned(MaxSimilarity):
    """A route's score, from 0 to 1, comes from a fit to all routes' utterances at once."""

    def __init__(self, examples: Examples) -> None:
        super().__init__(examples)
        self._ridge = Ridge(examples.texts, examples.vectors, examples.labels, examples.label_count)
        self._centres = unit_rows(np.add.reduceat(examples.vectors, self._starts))
        self._labels_of: dict[str, list[int]] = {}
        for text, label in zip(examples.texts, examples.labels.tolist(), strict=True):
            self._labels_of.setdefault(text.lower(), []).append(label)

    def score(self, text: str, vector: Vectors) -> Vectors:
        cosines = self._examples.vectors @ vector
        nearest = np.maximum.reduceat(cosines, self._starts)
        blend = (
            REGRESSION_SHARE * self._ridge.predict(text, cosines)[self._present]
            + NEAREST_SHARE * nearest
            + CENTRE_SHARE * (self._centres @ vector)
        )
        # Whoever adds an utterance expects that very prompt to match, whatever surrounds it.
        own_labels = self._labels_of.get(text.lower(), [])
        scores = self._by_label(blend.clip(0, 0.9 if own_labels else 1)).clip(min=0)
        scores[own_labels] = 1
        return scores
