"""Vectors from spelling alone: no model and no download, but also no sense of meaning."""

import re
from collections.abc import Sequence

import numpy as np

from routing.embeddings.embedder import Vectors, encodable, unit_rows

_WORD_OR_SIGN = re.compile(r"\w+|[^\w\s]")
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def spelling_vector(text: str, shortest: int, longest: int, bits: int) -> Vectors:
    """The text's distinct runs of bytes of those lengths, hashed into 2**bits columns, as a unit vector."""
    spaced = " ".join(_WORD_OR_SIGN.findall(encodable(text).lower()))
    letters = np.frombuffer(f" {spaced} ".encode(), dtype=np.uint8).astype(np.uint64)
    by_length = [letters * _SCRAMBLE]
    for offset in range(1, longest):
        shorter = by_length[-1][:-1]
        by_length.append((shorter ^ (shorter >> 29) ^ letters[offset:]) * _SCRAMBLE)
    hashes = np.unique(np.concatenate(by_length[shortest - 1 :]))
    # Half of the runs count negatively, so that collisions cancel out instead of adding up.
    signs = np.where(hashes & (1 << 32), 1.0, -1.0)
    counts = np.bincount((hashes >> (64 - bits)).astype(np.intp), signs, minlength=1 << bits)
    return (counts / max(1.0, float(counts @ counts)) ** 0.5).astype(np.float32)


class HashingEmbedder:
    identity = "hashing:3-5:1024"

    def embed(self, texts: Sequence[str]) -> Vectors:
        return unit_rows([spelling_vector(text, shortest=3, longest=5, bits=10) for text in texts])
