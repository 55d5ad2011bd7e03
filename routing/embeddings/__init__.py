"""Text to vectors, by any of four providers behind one interface."""

import threading
from functools import lru_cache

from routing.configuration.classification import Embeddings
from routing.embeddings.embedder import Embed, Embedder, Vectors
from routing.embeddings.endpoint import EndpointEmbedder
from routing.embeddings.hashing import HashingEmbedder
from routing.embeddings.transformer import TransformerEmbedder

__all__ = ["Embed", "Embedder", "Vectors", "model_name", "open_embedder"]

_DEFAULT_MODELS = {
    "Onnx": "Xenova/all-MiniLM-L6-v2",
    "SentenceTransformers": "sentence-transformers/all-MiniLM-L6-v2",
}
_loading = threading.Lock()


def model_name(settings: Embeddings) -> str:
    if settings.provider == "Hashing":
        return "hashing"
    return settings.model or _DEFAULT_MODELS[settings.provider]


def open_embedder(settings: Embeddings, api_key: str = "") -> Embedder:
    """Blocks while a model loads or downloads, and raises `Unavailable` if it cannot.

    `api_key` is the key itself; the settings may hold only a reference to it.
    """
    if settings.provider == "Hashing":
        return HashingEmbedder()
    if settings.provider == "OpenAICompatible":
        return EndpointEmbedder(str(settings.base_url), model_name(settings), api_key)
    with _loading:
        return _loaded(settings.provider, model_name(settings), settings.model_file)


@lru_cache(maxsize=3)
def _loaded(provider: str, model: str, file: str) -> Embedder:
    if provider == "SentenceTransformers":
        return TransformerEmbedder(model)
    # Commands that embed nothing are spared onnxruntime's start-up time and memory.
    from routing.embeddings.onnx import OnnxEmbedder

    return OnnxEmbedder(model, file)
