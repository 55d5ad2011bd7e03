"""Runs child processes, restarts those that die, and stops them together."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from socket import socket

_SUPERVISED = "TURNOUT_SUPERVISED"
# Exit status of a child that has said why it cannot run, and would fare no better if restarted.
GAVE_UP = os.EX_UNAVAILABLE
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
# A child that lived this long was healthy, so its next restart is prompt again.
STEADY_SECONDS = 60.0
_TICK = 0.05


def pause_before_restart(last_pause: float, lived: float) -> float:
    return FIRST_PAUSE if lived >= STEADY_SECONDS else min(max(last_pause * 2, FIRST_PAUSE), LONGEST_PAUSE)


def end_with_supervisor() -> None:
    """Call first in a child. Its standard input is a pipe that closes however the supervisor ends."""

    def watch() -> None:
        os.read(0, 1)
        # At once, so that a new server finds the port free. Jobs and usage records survive a kill.
        os._exit(1)

    if os.environ.pop(_SUPERVISED, None):
        threading.Thread(target=watch, name="supervisor-watch", daemon=True).start()


@dataclass
class Child:
    name: str
    # A module and its arguments, as after `python -m`.
    arguments: Sequence[str]
    grace_seconds: float = 5
    # Held open here, so that clients wait instead of being refused while the child starts or restarts.
    listener: socket | None = None
    # Takes the child's output, in place of the terminal.
    log: Path | None = None
    # Others depend on it while they finish their work.
    stops_last: bool = False
    on_giving_up: Callable[[], None] = lambda: None

    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    _started_at: float = field(default=0, init=False)
    _due_at: float = field(default=0, init=False)
    _pause: float = field(default=0, init=False)

    def keep_running(self) -> None:
        now = time.monotonic()
        if self._process is None:
            if now >= self._due_at:
                self._start()
            return
        if (status := self._process.poll()) is None:
            return
        self.kill()
        if status == GAVE_UP:
            self._due_at = float("inf")
            self._close_listener()
            self.on_giving_up()
            return
        self._pause = pause_before_restart(self._pause, now - self._started_at)
        self._due_at = now + self._pause
        cause = f"signal {-status}" if status < 0 else f"exit status {status}"
        details = f" Its log is {self.log}." if self.log else ""
        print(
            f"The {self.name} stopped ({cause}). Restarting in {self._pause:g} s.{details}", file=sys.stderr
        )

    def _start(self) -> None:
        # -P and our own search path: a `config` module in the current folder must not shadow ours.
        environment = {**os.environ, _SUPERVISED: "1", "PYTHONPATH": os.pathsep.join(sys.path)}
        output = self.log.open("ab") if self.log else None
        # The terminal signals the whole group. Children inherit this mask, and so hear only from us.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", *self.arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                pass_fds=[self.listener.fileno()] if self.listener else [],
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            if output:
                output.close()
        self._started_at = time.monotonic()

    def _close_listener(self) -> None:
        if self.listener:
            self.listener.close()

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def ask_to_stop(self) -> None:
        self._close_listener()
        if self._process:
            self._process.terminate()

    def kill(self) -> None:
        if self._process:
            # Leaving the block closes the pipe and collects the exit status.
            with self._process as process:
                process.kill()
            self._process = None


def supervise(children: Sequence[Child]) -> None:
    """Returns once a signal has asked for the end and every child is gone. A second Ctrl-C kills them."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # nohup asks that a closed terminal be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: signals.append(received))

    while not signals:
        for child in children:
            child.keep_running()
        time.sleep(_TICK * 4)
    if signals[0] != signal.SIGHUP:
        print("Stopping. Answers under way may finish; Ctrl-C again stops at once.", file=sys.stderr)
    for last in (False, True):
        _stop([child for child in children if child.stops_last == last], lambda: signal.SIGINT in signals[1:])


def _stop(children: Sequence[Child], hurried: Callable[[], bool]) -> None:
    asked_at = time.monotonic()
    for child in children:
        child.ask_to_stop()
    for child in sorted(children, key=lambda child: child.grace_seconds):
        while child.is_running() and not hurried() and time.monotonic() < asked_at + child.grace_seconds:
            time.sleep(_TICK)
        child.kill()
