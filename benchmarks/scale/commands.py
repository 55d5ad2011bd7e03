"""The `turnout` command, start-up included."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import orjson

from benchmarks.scale.fill_agent import AGENT
from benchmarks.scale.timing import Timing, command
from graders.exporting import EXPORTS
from routing.configuration import versions


def run(size: float) -> Iterator[Timing]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "config.json"
        file.write_bytes(orjson.dumps(versions.export()))
        yield command("`config apply`", "config", "apply", file)
        yield command("`backup`", "backup", Path(folder) / "backup.jsonl.gz")
    lines = ["init", "config export", "key add command", "member list", "evaluate --calibrate"]
    for line in (*lines, *(f"export {kind} {AGENT}" for kind in EXPORTS)):
        yield command(f"`{line}`", *line.split())
