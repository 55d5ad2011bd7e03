"""What every embedding provider offers."""

import mmap
import re
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vectors = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Vectors]

# JSON can carry half of a surrogate pair, which no tokenizer or encoder accepts.
_SURROGATE = re.compile("[\ud800-\udfff]")


class Embedder(Protocol):
    """Blocking, and safe to share between threads."""

    identity: str
    """Changes whenever the vectors would, so stored vectors can be keyed by it."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector a text, whatever other texts come with it."""


def unit_rows(rows: ArrayLike) -> Vectors:
    """Each row scaled to length 1. A row of zeros stays zeros: it is similar to nothing."""
    matrix = np.asarray(rows, dtype=np.float32)
    if not len(matrix):
        return np.zeros((0, 0), dtype=np.float32)
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), np.float32(1e-12))


def mapped_matrix(rows: int, columns: int) -> Vectors:
    """A matrix whose memory goes back to the system afterwards. malloc would keep it, once per thread."""
    return np.ndarray((rows, columns), dtype=np.float32, buffer=mmap.mmap(-1, 4 * rows * columns))


def encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)
