"""Vectors from spelling alone: no model and no download, but also no sense of meaning."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from routing.embeddings.embedder import Vectors, encodable, unit_rows

_WORD_OR_SIGN = re.compile(r"\w+|[^\w\s]")
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_SHORTEST, _LONGEST = 3, 5


def ngram_hashes(text: str) -> NDArray[np.uint64]:
    """A hash of each run of three to five bytes, the same in every process. The high bits mix best."""
    spaced = " ".join(_WORD_OR_SIGN.findall(encodable(text).lower()))
    letters = np.frombuffer(f" {spaced} ".encode(), dtype=np.uint8).astype(np.uint64)
    hashes, kept = letters * _SCRAMBLE, []
    for length in range(2, _LONGEST + 1):
        hashes = (hashes[:-1] ^ (hashes[:-1] >> np.uint64(29)) ^ letters[length - 1 :]) * _SCRAMBLE
        if length >= _SHORTEST:
            kept.append(hashes)
    return np.concatenate(kept)


def folded(hashes: NDArray[np.uint64], bits: int, weights: NDArray[np.floating] | float = 1.0) -> Vectors:
    """Hashes summed into 2**bits columns. Half count negatively, so that collisions cancel out."""
    columns = (hashes >> np.uint64(64 - bits)).astype(np.intp)
    signed = np.where(hashes & np.uint64(1 << 32), weights, -weights)
    return np.bincount(columns, signed, minlength=1 << bits).astype(np.float32)


class HashingEmbedder:
    identity = "hashing:3-5:1024"

    def embed(self, texts: Sequence[str]) -> Vectors:
        return unit_rows([folded(np.unique(ngram_hashes(text)), bits=10) for text in texts])
