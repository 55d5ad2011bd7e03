"""An OpenAI-compatible `/embeddings` endpoint, such as OpenAI's or Ollama's."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import numpy as np
import orjson

from core.errors import Unavailable
from core.outbound import Client, read
from routing.embeddings.embedder import Vectors, encodable, unit_rows

# The smallest limit among common servers: text-embeddings-inference takes 32 texts a call.
BATCH = 32
# A request waits on a single text, and falls back if that fails. Bulk work can wait for a model to load.
SINGLE_TIMEOUT, BULK_TIMEOUT = 10, 120
_LARGEST_REPLY = 32 * 2**20


class EndpointEmbedder:
    def __init__(self, base_url: str, model: str, api_key: str) -> None:
        self._url, self._model = f"{base_url}/embeddings", model
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self.identity = f"endpoint:{base_url}:{model}"

    def embed(self, texts: Sequence[str]) -> Vectors:
        # A thread of its own, because the caller's may already run an event loop, as a notebook's does.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self._embed(texts)).result()

    async def _embed(self, texts: Sequence[str]) -> Vectors:
        rows: list[Vectors] = []
        try:
            async with Client(BULK_TIMEOUT if len(texts) > 1 else SINGLE_TIMEOUT) as client:
                for start in range(0, len(texts), BATCH):
                    rows.extend(await self._batch(client, texts[start : start + BATCH]))
            return unit_rows(rows)
        except (aiohttp.ClientError, OSError) as error:
            raise self._unavailable(f"did not answer ({type(error).__name__})") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._unavailable("did not send one vector for each text") from error

    async def _batch(self, client: Client, texts: Sequence[str]) -> Vectors:
        # OpenAI refuses an empty string.
        body = {"model": self._model, "input": [encodable(text) or " " for text in texts]}
        async with client.request("POST", self._url, json=body, headers=self._headers) as reply:
            if reply.status != 200:
                # The body is left out: providers quote the key or the text in it.
                raise self._unavailable(f"answered {reply.status} for the model {self._model}")
            items = sorted(
                orjson.loads(await read(reply, _LARGEST_REPLY))["data"], key=lambda item: item.get("index", 0)
            )
        vectors = np.array([item["embedding"] for item in items], dtype=np.float32)
        if (
            vectors.ndim != 2
            or len(vectors) != len(texts)
            or not (vectors.size and np.isfinite(vectors).all())
        ):
            raise ValueError("malformed vectors")
        return vectors

    def _unavailable(self, what: str) -> Unavailable:
        return Unavailable(f"The embedding endpoint {self._url} {what}.")
