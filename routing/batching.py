"""Classifies prompts on other threads, several at a time when they pile up.

Back to back, embeddings find the model's weights in the CPU's cache. Taking turns with the event loop after each
one costs about as much again as the embedding does. A prompt never waits for others to arrive.
"""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil

from routing.classification.decision import Decision
from routing.configuration.document import Configuration

# In embeddings. It bounds how long the first prompt of a batch waits for the last.
_LARGEST_BATCH = 32
# With a local-only route, each passage of about this length is embedded as well.
_PASSAGE_LENGTH = 100
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_CALLS_AT_ONCE = 32
_computing = ThreadPoolExecutor(_CORES, "classify")
_waiting = ThreadPoolExecutor(_CALLS_AT_ONCE, "classify-remotely")

Classify = Callable[[Sequence[str]], list[Decision]]
Waiting = tuple[str, asyncio.Future[Decision]]


class Batcher:
    """For one event loop. A batch crosses to a thread and back once, however many prompts it has."""

    def __init__(self, config: Configuration) -> None:
        self._reads_passages = config.has_local_only_route
        self._is_remote = config.embeddings.provider == "OpenAICompatible"
        self._threads, self._most_workers = (
            (_waiting, _CALLS_AT_ONCE) if self._is_remote else (_computing, _CORES)
        )
        self._queue: deque[Waiting] = deque()
        self._workers: set[asyncio.Task | None] = set()

    async def decide(self, prompt: str, classify: Classify) -> Decision:
        """`classify` is the same each time. Kept here, it would tie its owner's matrices into a cycle."""
        promised: asyncio.Future[Decision] = asyncio.get_running_loop().create_future()
        self._queue.append((prompt, promised))
        if len(self._workers) < self._most_workers:
            self._workers.add(asyncio.create_task(self._work(classify)))
        return await promised

    async def _work(self, classify: Classify) -> None:
        try:
            while batch := self._take():
                await self._answer(batch, classify)
        finally:
            # Not in a callback, which would run a moment later: a prompt that came between would find no worker.
            self._workers.discard(asyncio.current_task())

    async def _answer(self, batch: list[Waiting], classify: Classify) -> None:
        prompts = [prompt for prompt, _ in batch]
        try:
            decisions = await asyncio.get_running_loop().run_in_executor(self._threads, classify, prompts)
        except Exception as error:
            for _, promised in batch:
                if not promised.cancelled():
                    promised.set_exception(error)
        else:
            for (_, promised), decision in zip(batch, decisions, strict=True):
                if not promised.cancelled():
                    promised.set_result(decision)

    def _take(self) -> list[Waiting]:
        """One worker's share of the queue, less the prompts whose clients have left."""
        batch: list[Waiting] = []
        room = 1 if self._is_remote else min(ceil(len(self._queue) / _CORES), _LARGEST_BATCH)
        while self._queue:
            room -= 1 + self._reads_passages * len(self._queue[0][0]) // _PASSAGE_LENGTH
            if room < 0 and batch:
                break
            if not (waiting := self._queue.popleft())[1].cancelled():
                batch.append(waiting)
        return batch
