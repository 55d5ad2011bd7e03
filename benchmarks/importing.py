"""Imports synthetic conversations of about 5 kB with the real command, and times the pages over them.

python -m benchmarks.importing [--count 100000] [--array] [--keep FOLDER]
"""

import argparse
import os
import random
import statistics
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

AGENT = "benchmark"
PAGES = (
    "/agents",
    f"/agents/{AGENT}",
    f"/agents/{AGENT}/review",
    f"/agents/{AGENT}/review?second=on",
    f"/agents/{AGENT}/review/7",
    f"/agents/{AGENT}/conversations",
    f"/agents/{AGENT}/conversations?q=no+such+words",
    f"/agents/{AGENT}/conversations?metadata=plan%3Dnone",
    f"/agents/{AGENT}/conversations?status=reviewed&split=heldOut&outcome=resolved%3Dunknown",
    f"/agents/{AGENT}/conversations?outcome=resolved%3Dunknown",
    f"/agents/{AGENT}/conversations/7",
    f"/agents/{AGENT}/reviews",
    f"/agents/{AGENT}/reviews/disputes",
    f"/api/agents/{AGENT}/conversations",
    f"/api/agents/{AGENT}/reviews",
)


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
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "config", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed.")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(f"{label}: {seconds:.1f} s, {cpu:.1f} s of CPU, at most {megabytes:.0f} MB", flush=True)


def time_pages() -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from accounts.models import Member, Role

    client = Client(headers={"Host": "localhost"})
    client.force_login(Member.objects.get_or_create(email="owner@example.com", role=Role.OWNER)[0])
    for page in PAGES:
        times = []
        for _ in range(5):
            with CaptureQueriesContext(connection) as queries:
                started = time.perf_counter()
                response = client.get(page)
                times.append(time.perf_counter() - started)
            if response.status_code >= 400:
                sys.exit(f"{page} answered {response.status_code}.")
        print(f"{statistics.median(times) * 1000:5.0f} ms {len(queries):3} queries  {page}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--array", action="store_true", help="write one JSON array, not JSON Lines")
    parser.add_argument(
        "--keep", type=Path, help="make the installation in this new folder, and leave it there"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in [name for name in os.environ if name.startswith("TURNOUT_")]:
            del os.environ[name]
        os.environ["TURNOUT_DATA_DIR"] = str(options.keep or folder / "data")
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
        time_pages()


if __name__ == "__main__":
    main()
