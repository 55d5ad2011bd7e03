"""Keeps the web process near the memory that it needs, whatever pages it has served."""

import ctypes
import gc
import threading
import time

SECONDS = 3
_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8


def keep_low() -> None:
    """Call once everything is imported, and before threads start."""
    # glibc would give threads arenas of their own, whose free ends it never gives back.
    _if_glibc("mallopt", _M_ARENA_MAX, 1)
    # Requests make almost no cycles. By default the collector would run every few of them, and walk all
    # that Django made at start-up.
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000, 20, 50)
    threading.Thread(target=_give_back, name="memory", daemon=True).start()


def _give_back() -> None:
    """glibc keeps what is freed until it is asked."""
    while True:
        time.sleep(SECONDS)
        gc.collect(1)
        _if_glibc("malloc_trim", 0)


def _if_glibc(function: str, *arguments: int) -> None:
    getattr(_LIBC, function, lambda *_: 0)(*arguments)
