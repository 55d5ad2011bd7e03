"""Shares a model's concurrency among the jobs of one worker, each of which has its own event loop."""

import threading
from collections import deque
from concurrent.futures import Future


class Lane:
    """One model's limit in this process. Calls go in order of arrival, so no job keeps another out."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: deque[Future[None]] = deque()
        self._busy, self._width = 0, 1
        self.paused_until = 0.0

    def enter(self, width: int) -> Future[None]:
        ticket: Future[None] = Future()
        with self._lock:
            self._width = width
            self._waiting.append(ticket)
            self._admit()
        return ticket

    def leave(self, ticket: Future[None]) -> None:
        with self._lock:
            if not ticket.cancel():
                self._busy -= 1
            self._admit()

    def _admit(self) -> None:
        while self._waiting and self._busy < self._width:
            if (ticket := self._waiting.popleft()).set_running_or_notify_cancel():
                self._busy += 1
                ticket.set_result(None)


_lanes: dict[str, Lane] = {}


def lane_of(model: str) -> Lane:
    return _lanes.setdefault(model, Lane())
