"""A prompt's score for each route, from the routes' utterances."""

from collections.abc import Iterator, Sequence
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
# As many examples as fit in a processor's cache, and the prompts that meet them while they are there.
_EXAMPLES_AT_ONCE, _PROMPTS_AT_ONCE = 512, 32


@dataclass(frozen=True, slots=True, eq=False)
class Examples:
    """Utterances in the order of their labels. The last label stands for "no route"."""

    texts: Sequence[str]
    vectors: Vectors
    labels: Integers
    label_count: int


class Scorer(Protocol):
    def scores(self, texts: Sequence[str], vectors: Sequence[Vectors]) -> Iterator[Vectors]:
        """For each text, one score a label; -1 where a label has no examples."""

    def resemblances(self, texts: Sequence[str], vectors: Sequence[Vectors]) -> Iterator[Vectors]:
        """At least `scores`, and high for a close text even if another label fits better. Privacy goes by this."""


def _cosines(examples: Vectors, vectors: Sequence[Vectors]) -> Iterator[Vectors]:
    """A matrix times a vector for each: a product of whole matrices rounds differently, and an evaluation has
    to get the very scores that a live request gets.
    """
    blocks = [
        examples[start : start + _EXAMPLES_AT_ONCE] for start in range(0, len(examples), _EXAMPLES_AT_ONCE)
    ]
    for start in range(0, len(vectors), _PROMPTS_AT_ONCE):
        columns = np.array(vectors[start : start + _PROMPTS_AT_ONCE])[:, :, None]
        yield from np.concatenate([block @ columns for block in blocks], axis=1)[:, :, 0]


class MaxSimilarity:
    """A route's score is the best cosine among its utterances."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._present, self._starts = np.unique(examples.labels, return_index=True)

    def scores(self, texts: Sequence[str], vectors: Sequence[Vectors]) -> Iterator[Vectors]:
        scores = np.full((len(texts), self._examples.label_count), -1, dtype=np.float32)
        for row, cosines in enumerate(
            _cosines(self._examples.vectors, vectors) if len(self._present) else ()
        ):
            scores[row, self._present] = np.maximum.reduceat(cosines, self._starts)
        return iter(scores)

    resemblances = scores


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

    def scores(self, texts: Sequence[str], vectors: Sequence[Vectors]) -> Iterator[Vectors]:
        return (scores for scores, _, _ in self._each(texts, vectors))

    def resemblances(self, texts: Sequence[str], vectors: Sequence[Vectors]) -> Iterator[Vectors]:
        for scores, nearest, central in self._each(texts, vectors):
            raised = (scores[self._present] + CENTRE_BONUS * central.clip(0)).clip(0, 1)
            scores[self._present] = np.maximum(raised, COSINE_WORTH * nearest)
            yield scores

    def _each(
        self, texts: Sequence[str], vectors: Sequence[Vectors]
    ) -> Iterator[tuple[Vectors, Vectors, Vectors]]:
        if self._origin is not None:
            vectors = [unit_rows([vector - self._origin])[0] for vector in vectors]
        return map(self._parts, texts, vectors, _cosines(self._vectors, vectors))

    def _parts(self, text: str, vector: Vectors, cosines: Vectors) -> tuple[Vectors, Vectors, Vectors]:
        """The scores, and the cosines with each label's nearest example and with its centre."""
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
