"""Imports synthetic conversations of about 5 kB with the real command.

python -m benchmarks.importing [--count 100000] [--array]
"""

import argparse
import os
import random
import string
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from benchmarks.scale.timing import command

AGENT = "benchmark"


def conversations(count: int) -> Iterator[dict[str, Any]]:
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(5000)]

    def text(length: int) -> str:
        return " ".join(chance.choices(words, k=length))

    for number in range(count):
        messages: list[dict[str, Any]] = [{"role": "system", "content": text(80)}]
        for turn in range(3):
            function = {"name": "look_up", "arguments": orjson.dumps({"query": text(4)}).decode()}
            messages += [
                {"role": "user", "content": text(35)},
                {
                    "role": "assistant",
                    "tool_calls": [{"id": f"call-{turn}", "type": "function", "function": function}],
                },
                {"role": "tool", "tool_call_id": f"call-{turn}", "content": text(70)},
                {"role": "assistant", "content": text(70)},
            ]
        yield {
            "id": f"c-{number}",
            "messages": messages,
            "metadata": {"plan": chance.choice(["free", "team"])},
            "outcomes": {"resolved": chance.random() < 0.7},
        }


def reviews(count: int) -> Iterator[dict[str, Any]]:
    """Two reviewers, on one conversation in twenty."""
    chance = random.Random(2)
    for number in range(0, count, 20):
        for reviewer in ("reviewer-1", "reviewer-2"):
            verdict = "fail" if chance.random() < 0.2 else "pass"
            yield {
                "conversation": f"c-{number}",
                "verdict": verdict,
                "critique": "Synthetic.",
                "reviewer": reviewer,
            }


def write(path: Path, rows: Iterator[dict[str, Any]], as_array: bool = False) -> Path:
    with path.open("wb") as file:
        file.write(b"[" if as_array else b"")
        for index, row in enumerate(rows):
            file.write((b"," if as_array and index else b"") + orjson.dumps(row) + b"\n")
        file.write(b"]" if as_array else b"")
    return path


def run(label: str, *arguments: object) -> None:
    took = command(label, *arguments)
    print(
        f"{label}: {took.wall:,.0f} ms, {took.cpu:,.0f} ms of CPU, at most {took.megabytes:.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--array", action="store_true", help="write one JSON array, not JSON Lines")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in [name for name in os.environ if name.startswith("TURNOUT_")]:
            del os.environ[name]
        os.environ["TURNOUT_DATA_DIR"] = str(folder / "data")
        file = write(folder / "conversations.json", conversations(options.count), options.array)
        print(
            f"{options.count:,} conversations of {file.stat().st_size / options.count:,.0f} bytes", flush=True
        )
        run("Set up", "migrate", "--verbosity", "0")
        run("Add the agent", "agent", "add", AGENT, "--good", "resolved")
        run("Import", "import", "conversations", AGENT, file)
        run("Import again", "import", "conversations", AGENT, file)
        run(
            "Import reviews",
            "import",
            "reviews",
            AGENT,
            write(folder / "reviews.jsonl", reviews(options.count)),
        )


if __name__ == "__main__":
    main()
