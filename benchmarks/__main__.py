"""Runs the benchmarks one after the other. Together they give every figure in the docs."""

import argparse
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PROMPTS = "prompts/data.jsonl"


@dataclass(frozen=True)
class Benchmark:
    name: str
    page: str
    # What it reads inside the data folder, and the option that takes it. With no option, it cannot run without.
    data: str | None = None
    option: str | None = None


BENCHMARKS = [
    Benchmark("gateway", "benchmarks", PROMPTS, "--prompts"),
    Benchmark("classification", "classification", "."),
    Benchmark("starting_routes", "classification", PROMPTS, "--prompts"),
    Benchmark("local_only", "classification", PROMPTS),
    Benchmark("calibration", "benchmarks"),
    Benchmark("corrections", "feedback"),
    Benchmark("tuning", "tuning", "."),
    Benchmark("trials", "tuning"),
    Benchmark("importing", "benchmarks"),
    Benchmark("alignment", "benchmarks"),
    Benchmark("demo", "benchmarks"),
    Benchmark("rollouts", "rollouts"),
    Benchmark("scale", "scale"),
    Benchmark("faults", "faults"),
]


def run(benchmark: Benchmark, data: Path | None, further: list[str]) -> bool:
    print(f"\n## {benchmark.name} (docs/{benchmark.page}.md)\n", flush=True)
    arguments = []
    if benchmark.data and data:
        arguments = [*filter(None, [benchmark.option]), str(data.absolute() / benchmark.data)]
    elif benchmark.data and not benchmark.option:
        print("Left out: it needs the public data sets. See docs/benchmarks.md.")
        return True
    return not subprocess.call([sys.executable, "-m", f"benchmarks.{benchmark.name}", *arguments, *further])


def main() -> None:
    names = [benchmark.name for benchmark in BENCHMARKS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--only", choices=names, help="run just this one, and pass it all further options")
    options, further = parser.parse_known_args()
    if further and not options.only:
        parser.error(f"{further[0]} needs --only (for make: ONLY=...), to say which benchmark it is for")
    chosen = [benchmark for benchmark in BENCHMARKS if options.only in (None, benchmark.name)]
    if failed := [benchmark.name for benchmark in chosen if not run(benchmark, options.data, further)]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
