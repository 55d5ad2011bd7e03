"""Measures Turnout beside its peers, and prints Markdown. The method is in docs/benchmarks.md."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import uvloop

from benchmarks.gateway import measures
from benchmarks.gateway.load import WrongReply
from benchmarks.gateway.peers import BareRelay, LiteLLM, Portkey
from benchmarks.gateway.process import CannotRun, Gateway
from benchmarks.gateway.report import Report
from benchmarks.gateway.stub import Stub
from benchmarks.gateway.team import Team
from benchmarks.gateway.turnout import Turnout
from benchmarks.gateway.workloads import CHAT, Workload, read_prompts, workloads
from core.environment import raise_open_file_limit

GATEWAYS = {gateway.name: gateway for gateway in (Turnout, Team, BareRelay, LiteLLM, Portkey)}
ROWS = [*(workload.name for workload in workloads([])), "captured", "memory", "open"]


def _some_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(choices)}")
        return list(dict.fromkeys(text.split(",")))

    return parse


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gateway", description=__doc__)
    add = parser.add_argument
    add("--rows", type=_some_of(ROWS), default=ROWS, help=f"some of {','.join(ROWS)}")
    add("--gateways", type=_some_of([*GATEWAYS]), default=[*GATEWAYS], help=f"some of {','.join(GATEWAYS)}")
    add("--prompts", type=Path, help="JSON lines with a `prompt` field, for the row `real`")
    add("--seconds", type=float, default=8, help="how long each gateway is measured on each row (default: 8)")
    add("--connections", type=int, default=32, help="requests under way at once (default: 32)")
    add("--requests", type=int, default=200_000, help="for the row `memory` (default: 200,000)")
    add("--streams", type=int, default=1000, help="for the row `open` (default: 1,000)")
    options = parser.parse_args()
    try:
        options.prompts = read_prompts(options.prompts) if options.prompts else []
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"--prompts needs a file of JSON lines with a `prompt` field ({error})")
    return options


def _split_cores() -> int | None:
    """Pins this process to one core, and returns another for the gateways."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if len(cores) < 2:
        return None
    os.sched_setaffinity(0, {cores[0]})
    return cores[-1]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


async def _row(
    report: Report, gateways: Sequence[Gateway], workload: Workload, options: argparse.Namespace
) -> None:
    most = len(options.prompts) // (measures.ROUNDS + 2) if workload.name == "real" else None
    taking_part = [gateway for gateway in gateways if workload.path == CHAT or gateway.translates]
    timers = {gateway: measures.Timer(gateway, workload, most) for gateway in taking_part}
    for step in (measures.Timer.warm_up, *[measures.Timer.round] * measures.ROUNDS):
        for gateway, timer in list(timers.items()):
            try:
                await step(timer, options.connections, options.seconds)
            except WrongReply as error:
                if isinstance(gateway, Turnout):
                    raise CannotRun(
                        f"Turnout failed on {workload.name}: {error}\n{gateway.log_tail()}"
                    ) from None
                del timers[gateway]
                report.notes.append(
                    f'{gateway.title} failed on "{workload.title}": `{" ".join(str(error).split())}`'
                )
            report.megabytes[gateway.name] = gateway.megabytes()
    speeds: dict[str, measures.Speed | None] = dict.fromkeys(gateway.name for gateway in taking_part)
    for gateway, timer in timers.items():
        speed = speeds[gateway.name] = timer.speed()
        _say(f"{workload.name}, {gateway.title}: {speed.rate:,.1f}/s, {speed.cpu_ms:.2f} ms of CPU each")
    report.speeds.append((workload, speeds))


async def _endurance(report: Report, turnout: Turnout, stub: Stub, options: argparse.Namespace) -> None:
    named = {workload.name: workload for workload in workloads([])}
    for name in ("tool", "stream", "agent") if "captured" in options.rows else ():
        _say(f"captured: {name}")
        cost = await measures.capture_cost(turnout, named[name], options.connections, options.seconds)
        report.add_capture(named[name], cost)
    if "memory" in options.rows:
        _say(f"memory: {options.requests:,} requests")
        mix = [named["named"], named["tool"], named["repeated"]] * 33 + [named["short"]]
        report.add_memory(
            options.requests, await measures.memory(turnout, mix, options.connections, options.requests)
        )
    if "open" in options.rows:
        _say(f"open: {options.streams:,} streams")
        try:
            report.add_open_streams(
                options.streams, await measures.open_streams(turnout, named["stream"], stub, options.streams)
            )
        except WrongReply as error:
            report.add_open_streams(options.streams, str(error))
    report.add_records(turnout.usage_records(), turnout.target.answered)


async def _measure(options: argparse.Namespace, folder: Path, cleanup: ExitStack) -> Report:
    core = _split_cores()
    stub = Stub()
    await stub.start()
    gateways = [GATEWAYS[name](folder, stub.url) for name in options.gateways]
    for gateway in gateways:
        cleanup.callback(gateway.stop)
        await gateway.start(core)
        _say(f"{gateway.title} is running as process {gateway.process and gateway.process.pid}")
    report = Report({gateway.name: gateway.title for gateway in gateways})
    if core is None:
        report.notes.append("The gateways were not pinned to a core: that needs Linux and two cores.")
    for workload in workloads(options.prompts):
        if workload.name == "real" and "real" in options.rows and not options.prompts:
            report.notes.append(
                "The row of real prompts was left out: it needs `DATA=FOLDER` (or `--prompts FILE`)."
            )
        elif workload.name in options.rows:
            await _row(report, gateways, workload, options)
    for gateway in gateways:
        if isinstance(gateway, Team):
            report.add_records(gateway.usage_records(), gateway.target.answered, "Usage records, team mode")
        elif isinstance(gateway, Turnout):
            await _endurance(report, gateway, stub, options)
    return report


def main() -> None:
    options = _options()
    raise_open_file_limit()
    # So that the gateways are stopped then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="turnout-bench-") as folder, ExitStack() as cleanup:
        try:
            print(uvloop.run(_measure(options, Path(folder), cleanup)).markdown())
        except (CannotRun, WrongReply) as error:
            sys.exit(str(error))
        except KeyboardInterrupt:
            sys.exit(130)


if __name__ == "__main__":
    main()
