"""Fills a large installation with synthetic data, and times everything that can be done with it."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import orjson

from benchmarks.gateway.process import ROOT
from benchmarks.scale.report import summary
from benchmarks.scale.step import TIMED
from benchmarks.scale.timing import Timing
from tests.services import PostgresServer, RedisServer

_INHERITED = ("PATH", "HOME", "LANG", "PYTHON", "HF_HOME", "HF_HUB_", "HF_ENDPOINT", "SSL_CERT_", "OMP_")


class Postgres(PostgresServer):
    """Keeps its files in a given folder, and shuts down in good order."""

    crash_signal = signal.SIGINT

    def __init__(self, files: Path) -> None:
        super().__init__()
        self._files = files
        if not files.exists():
            shutil.move(self.folder / "data", files)
        if self.user:
            subprocess.run(["chown", "-R", self.user, files], check=True)

    def command(self) -> list[object]:
        return [self._files if word == "data" else word for word in super().command()]


@contextmanager
def installation(folder: Path, team: bool) -> Iterator[dict[str, str]]:
    """Gives the environment for the processes of the installation in this folder."""
    environment = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
    environment["TURNOUT_DATA_DIR"] = str(folder / "data")
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as servers:
        if team:
            environment["TURNOUT_DATABASE_URL"] = servers.enter_context(Postgres(folder / "postgres")).url
            environment["TURNOUT_REDIS_URL"] = servers.enter_context(RedisServer()).url
        yield environment


def step(name: str, size: float, environment: dict[str, str]) -> list[Timing]:
    began = time.monotonic()
    command = [sys.executable, "-m", "benchmarks.scale.step", name, str(size)]
    done = subprocess.run(command, env=environment, cwd=ROOT, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"The step {name} failed.")
    print(f"Size {size:g}, {name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    return [Timing(**one) for one in orjson.loads(done.stdout)]


def measure(root: Path, size: float, team: bool, steps: list[str]) -> list[Timing]:
    """Works on a copy, so that every run on a kept folder starts from the same rows."""
    filled = root / f"{'postgresql' if team else 'sqlite'}-{size:g}"
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        Path(scratch).chmod(0o755)
        copy = Path(scratch) / "installation"
        if filled.exists():
            shutil.copytree(filled, copy)
        else:
            with installation(copy, team) as environment:
                step("fill", size, environment)
            shutil.copytree(copy, filled)
        with installation(copy, team) as environment:
            return [timing for name in ("migrate", *steps) for timing in step(name, size, environment)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument(
        "--size", type=float, nargs="+", default=[0.1, 1], help="1 is a million requests (default: 0.1 1)"
    )
    parser.add_argument("--team", action="store_true", help="on a PostgreSQL and a Redis server of its own")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="fill once, and keep the data here")
    parser.add_argument("--steps", nargs="*", choices=TIMED, default=TIMED, help="these steps alone")
    parser.add_argument("--top", type=int, default=6, help="how many of each kind to show (default: 6)")
    options = parser.parse_args()
    steps = [name for name in TIMED if name in options.steps]
    with tempfile.TemporaryDirectory() as scratch:
        # PostgreSQL may run as another user.
        Path(scratch).chmod(0o755)
        root = (options.keep or Path(scratch)).resolve()
        root.mkdir(parents=True, exist_ok=True)
        results = {size: measure(root, size, options.team, steps) for size in sorted(options.size)}
    print(f"## Scale, on {'PostgreSQL' if options.team else 'SQLite'}\n\n{summary(results, options.top)}")


if __name__ == "__main__":
    main()
