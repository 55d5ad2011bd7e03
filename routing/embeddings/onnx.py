"""The default provider: a sentence-transformer exported to ONNX, run in this process on one thread."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from core.errors import Unavailable
from routing.embeddings.embedder import Vectors, encodable, unit_rows

MAX_TOKENS = 256


class OnnxEmbedder:
    def __init__(self, model: str, file: str) -> None:
        weights, vocabulary = _locate(model, file), _locate(model, "tokenizer.json")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Both keep buffers for every length of text seen, which buys no speed at these sizes.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        try:
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(str(vocabulary))
        except Exception as error:  # Neither library has a narrower base class.
            raise Unavailable(f"The embedding model {model} could not be loaded: {error}") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._inputs = [port.name for port in self._session.get_inputs()]
        self._output = [self._session.get_outputs()[0].name]
        self.identity = f"onnx:{_digest(weights)}:{_digest(vocabulary)}"

    def embed(self, texts: Sequence[str]) -> Vectors:
        # One text a run: a quantised model scales its activations over the whole batch, which would
        # make a vector depend on its neighbours. On one thread a batch is no faster anyway.
        return unit_rows([self._mean_of_tokens(text) for text in texts])

    def _mean_of_tokens(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(encodable(text)).ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        (output,) = self._session.run(self._output, {name: known[name] for name in self._inputs})
        return np.atleast_2d(output[0]).mean(axis=0)


def _locate(model: str, file: str) -> Path:
    """The file in a folder, in the hub's cache or, only failing both, on the hub."""
    if Path(model).is_dir():
        if not (path := Path(model, file)).is_file():
            raise Unavailable(f"The embedding model's folder {model} has no {file}.")
        return path

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, file))
    except Exception as error:  # The hub's client raises its own, its HTTP library's and the system's.
        raise Unavailable(
            f"The embedding model {model} ({file}) could not be downloaded from Hugging Face. Check the "
            "name and the connection, or set Embeddings:Model to a folder that holds the model."
        ) from error


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
