"""Classifies prompts on other threads, several at a time when they pile up.

Back to back, embeddings find the model's weights in the CPU's cache. Taking turns with the event loop after each
one costs about as much again as the embedding does. A prompt never waits for others to arrive.
"""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from math import ceil

from routing.classification.decision import Decision
from routing.configuration.document import Configuration

# In embeddings. It bounds how long the first prompt of a batch waits for the last.
_LARGEST_BATCH = 32
# With a local-only route, each passage of about this length is embedded as well.
_PASSAGE_LENGTH = 100
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_computing = ThreadPoolExecutor(_CORES, "classify")
_waiting = ThreadPoolExecutor(32, "classify-remotely")

Classify = Callable[[Sequence[str]], list[Decision]]


class Batcher:
    def __init__(self, config: Configuration) -> None:
        self._reads_passages = config.has_local_only_route
        self._is_remote = config.embeddings.provider == "OpenAICompatible"
        self._queue: deque[tuple[str, Future[Decision]]] = deque()
        self._taking = threading.Lock()

    async def decide(self, prompt: str, classify: Classify) -> Decision:
        """`classify` is the same each time. Kept here, it would tie its owner's matrices into a cycle."""
        promised: Future[Decision] = Future()
        self._queue.append((prompt, promised))
        (_waiting if self._is_remote else _computing).submit(self._work, classify)
        return await asyncio.wrap_future(promised)

    def _work(self, classify: Classify) -> None:
        if not (batch := self._take()):
            return
        try:
            decisions = classify([prompt for prompt, _ in batch])
        except Exception as error:
            for _, promised in batch:
                promised.set_exception(error)
        else:
            for (_, promised), decision in zip(batch, decisions, strict=True):
                promised.set_result(decision)

    def _take(self) -> list[tuple[str, Future[Decision]]]:
        """This thread's share of the queue, less the prompts whose clients have left."""
        batch: list[tuple[str, Future[Decision]]] = []
        with self._taking:
            room = 1 if self._is_remote else min(ceil(len(self._queue) / _CORES), _LARGEST_BATCH)
            while self._queue:
                room -= 1 + self._reads_passages * len(self._queue[0][0]) // _PASSAGE_LENGTH
                if room < 0 and batch:
                    break
                prompt, promised = self._queue.popleft()
                if promised.set_running_or_notify_cancel():
                    batch.append((prompt, promised))
        return batch
