"""Keeps the web process near the memory that it needs, whatever pages it has served."""

import ctypes
import gc
import threading
import time

SECONDS = 3


def keep_low() -> None:
    """Call once everything is imported."""
    # Requests make almost no cycles. By default the collector would run every few of them, and walk all
    # that Django made at start-up.
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000, 20, 50)
    threading.Thread(target=_give_back, name="memory", daemon=True).start()


def _give_back() -> None:
    """Each page runs on a new thread, and glibc keeps what it frees in one of many arenas until it is asked."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)
    while True:
        time.sleep(SECONDS)
        gc.collect(1)
        trim(0)
