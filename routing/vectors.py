"""Vectors kept in the database, so that a text is embedded once per model."""

from collections.abc import Callable, Sequence
from hashlib import blake2b

import numpy as np
from django.utils import timezone

from routing.classification.classifier import Classifier
from routing.configuration.credentials import key_for
from routing.configuration.document import Configuration
from routing.embeddings import Embedder, open_embedder
from routing.models import EmbeddedText

_BATCH = 200


def stored(embedder: Embedder) -> Callable[[Sequence[str]], np.ndarray]:
    """A stand-in for `embedder.embed` that reads and fills the table."""

    def embed_batch(texts: Sequence[str]) -> list[np.ndarray]:
        digests = [
            blake2b(f"{embedder.identity}\n{text}".encode(), digest_size=16).hexdigest() for text in texts
        ]
        known = dict(EmbeddedText.objects.filter(digest__in=digests).values_list("digest", "vector"))
        today = timezone.localdate()
        # Asked first, since even an update of no rows would wait for SQLite's write lock.
        if (unused := EmbeddedText.objects.filter(digest__in=known, used_on__lt=today)).exists():
            unused.update(used_on=today)
        missing = {digest: text for digest, text in zip(digests, texts, strict=True) if digest not in known}
        if missing:
            vectors = embedder.embed(list(missing.values()))
            fresh = {digest: vector.tobytes() for digest, vector in zip(missing, vectors, strict=True)}
            rows = [EmbeddedText(digest=digest, vector=vector) for digest, vector in fresh.items()]
            EmbeddedText.objects.bulk_create(rows, ignore_conflicts=True)
            known |= fresh
        return [np.frombuffer(known[digest], dtype=np.float32) for digest in digests]

    def embed(texts: Sequence[str]) -> np.ndarray:
        rows = [
            row
            for start in range(0, len(texts), _BATCH)
            for row in embed_batch(texts[start : start + _BATCH])
        ]
        return np.stack(rows) if rows else embedder.embed([])

    return embed


def classifier_for(config: Configuration) -> Classifier:
    """Fits a classifier, which takes a moment. Raises `Refused` if the embedder cannot be used."""
    embedder = open_embedder(config.embeddings, key_for(config.embeddings, config))
    return Classifier(config, embedder, stored(embedder))
