"""Kernel ridge regression from an utterance's meaning and spelling to its route, in numpy alone."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from routing.embeddings.embedder import Vectors, mapped_matrix, unit_rows
from routing.embeddings.hashing import spelling_vector

# Chosen on validation rows of CLINC150 and BANKING77; error rates are flat around these values.
SHARPNESS = 2.5
SPELLING_SHARE = 0.25
OPENING_SHARE, OPENING_LENGTH = 0.1, 16
RIDGE = 0.05

# An exact fit takes cubic time and square memory, so more examples than this are fitted in cells.
LARGEST_FIT = 2500
LARGEST_CELL, NEIGHBOURS = 1250, 500
_BLOCK = 128
_WHOLE_BITS, _OPENING_BITS = 11, 9

Rows = NDArray[np.intp]


class Ridge:
    """Predicts about 1 for a label among its examples, and about 0 far from every example."""

    def __init__(self, texts: Sequence[str], vectors: Vectors, labels: Rows, label_count: int) -> None:
        self._cell_of = np.zeros(len(texts), dtype=np.intp)
        self._cells: list[tuple[Rows, Vectors, Vectors]] = []
        targets = np.eye(label_count, dtype=np.float32)
        for own, rows in _cells(vectors):
            spelling = mapped_matrix(len(rows), 2**_WHOLE_BITS + 2**_OPENING_BITS)
            for position, row in enumerate(rows):
                spelling[position] = _spelling(texts[row])
            weights = _solve(_kernel(vectors[rows], spelling), targets[labels[rows]])
            self._cell_of[own] = len(self._cells)
            # The spelling kernel is linear, so its examples fold into one small matrix.
            self._cells.append((rows, weights, SPELLING_SHARE * (spelling.T @ weights)))

    def predict(self, text: str, cosines: Vectors) -> Vectors:
        """`cosines` are the text's with each example."""
        rows, by_meaning, by_spelling = self._cells[self._cell_of[cosines.argmax()]]
        spelling = _spelling(text)
        used = spelling.nonzero()[0]
        return _closeness(cosines[rows]) @ by_meaning + spelling[used] @ by_spelling[used]


def _spelling(text: str) -> Vectors:
    """The opening words count again in columns of their own: they tend to say what kind of job it is."""
    whole = spelling_vector(text, shortest=2, longest=4, bits=_WHOLE_BITS)
    opening = spelling_vector(text[:OPENING_LENGTH], shortest=2, longest=4, bits=_OPENING_BITS)
    return np.concatenate([whole * (1 - OPENING_SHARE) ** 0.5, opening * OPENING_SHARE**0.5])


def _closeness(cosines: Vectors) -> Vectors:
    """Zero for unrelated texts, so that a prompt unlike every example scores nothing."""
    return np.expm1(SHARPNESS * cosines) * float((1 - SPELLING_SHARE) / np.expm1(SHARPNESS))


def _kernel(vectors: Vectors, spelling: Vectors) -> Vectors:
    kernel = np.matmul(spelling, spelling.T, out=mapped_matrix(len(spelling), len(spelling)))
    kernel *= SPELLING_SHARE
    for start in range(0, len(kernel), _BLOCK):
        kernel[start : start + _BLOCK] += _closeness(vectors[start : start + _BLOCK] @ vectors.T)
    kernel[np.diag_indices(len(kernel))] += RIDGE
    return kernel


def _solve(kernel: Vectors, targets: Vectors) -> Vectors:
    """Block elimination of a positive definite system, overwriting both arguments.

    `np.linalg.solve` makes two double-precision copies: 100 MB more in the web process at the largest fit.
    """
    starts = range(0, len(kernel), _BLOCK)
    for start in starts:
        end = start + _BLOCK
        inverse = np.linalg.inv(kernel[start:end, start:end])
        coupling = kernel[start:end, end:].copy()
        kernel[start:end, end:] = inverse @ coupling
        targets[start:end] = inverse @ targets[start:end]
        targets[end:] -= coupling.T @ targets[start:end]
        # By symmetry, only the blocks on and above the diagonal are ever read.
        for row in range(end, len(kernel), _BLOCK):
            below = coupling[:, row - end : row - end + _BLOCK].T
            kernel[row : row + _BLOCK, row:] -= below @ kernel[start:end, row:]
    for start in reversed(starts):
        end = start + _BLOCK
        targets[start:end] -= kernel[start:end, end:] @ targets[end:]
    return targets


def _cells(vectors: Vectors) -> Iterator[tuple[Rows, Rows]]:
    """Groups of similar examples, each with the examples it is fitted on: itself and its neighbours."""
    everything = np.arange(len(vectors))
    if len(vectors) <= LARGEST_FIT:
        yield everything, everything
        return
    for own in _halved(vectors, everything):
        nearness = np.full(len(vectors), -1, dtype=np.float32)
        for sample in np.array_split(own[::5], 4):
            nearness = np.maximum(nearness, (vectors[sample] @ vectors.T).max(axis=0))
        nearness[own] = np.inf
        yield own, np.sort(np.argsort(-nearness, kind="stable")[: len(own) + NEIGHBOURS])


def _halved(vectors: Vectors, rows: Rows) -> Iterator[Rows]:
    """Splits along the direction in which the examples differ most, until a group fits in a cell."""
    if len(rows) <= LARGEST_CELL:
        yield rows
        return
    centred = vectors.take(rows, axis=0, out=mapped_matrix(len(rows), vectors.shape[1]), mode="clip")
    centred -= centred.mean(axis=0)
    direction = centred[0]
    for _ in range(10):
        direction = unit_rows([(centred @ direction) @ centred])[0]
    ordered = rows[np.argsort(centred @ direction, kind="stable")]
    del centred
    for half in np.array_split(ordered, 2):
        yield from _halved(vectors, half)
