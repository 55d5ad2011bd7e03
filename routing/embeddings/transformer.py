"""Any sentence-transformers model, on torch, and on a GPU where there is one."""

import hashlib
import threading
from collections.abc import Sequence
from typing import Any

from core.errors import Unavailable
from routing.embeddings.embedder import Vectors, encodable, unit_rows


class TransformerEmbedder:
    def __init__(self, model: str) -> None:
        self._model = _load(model)
        # The tokenizer is reconfigured by every call, which two threads may not do at once.
        self._turn = threading.Lock()
        weights = hashlib.sha256()
        for parameter in self._model.parameters():
            weights.update(parameter.detach().float().cpu().numpy().tobytes())
        self.identity = f"sentence-transformers:{model}:{weights.hexdigest()[:16]}"

    def embed(self, texts: Sequence[str]) -> Vectors:
        return unit_rows([self._alone(text) for text in texts])

    def _alone(self, text: str) -> Vectors:
        # Padding to a batch's longest text changes the last digits of the others' vectors.
        with self._turn:
            return self._model.encode(encodable(text), show_progress_bar=False)


def _load(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise Unavailable(
            "The SentenceTransformers provider needs Turnout's `local` extra, which is not installed."
        ) from error
    try:
        try:
            return SentenceTransformer(model, local_files_only=True)
        except OSError:
            return SentenceTransformer(model)
    except Exception as error:  # The hub's client, transformers and torch share no narrower class.
        raise Unavailable(
            f"The embedding model {model} could not be downloaded or loaded. Check the name and the "
            "connection, or set Embeddings:Model to a folder that holds the model."
        ) from error
