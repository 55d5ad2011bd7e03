"""A prompt's score for each route, from the routes' utterances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from routing.classification.decision import Integers
from routing.embeddings import Vectors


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
        scores = np.full(self._examples.label_count, -1, dtype=np.float32)
        if len(self._present):
            scores[self._present] = np.maximum.reduceat(self._examples.vectors @ vector, self._starts)
        return scores
