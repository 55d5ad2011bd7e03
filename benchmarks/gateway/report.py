"""The results as Markdown."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from benchmarks.gateway.measures import OpenStreams, Speed
from benchmarks.gateway.workloads import Workload

MOST_MEGABYTES = 300
# Memory is flat if the second half of the requests adds no more than this share.
MOST_GROWTH = 0.03
MOST_CAPTURE_COST = 0.15
LEAST_TEAM_SHARE = 0.5


@dataclass(frozen=True)
class Verdict:
    work: str
    measured: str
    target: str
    met: bool


@dataclass
class Report:
    # Gateway's name -> its name and version for people.
    titles: Mapping[str, str]
    speeds: list[tuple[Workload, dict[str, Speed | None]]] = field(default_factory=list)
    megabytes: dict[str, float] = field(default_factory=dict)
    checks: list[Verdict] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_memory(self, requests: int, samples: Sequence[float]) -> None:
        first, half, last = samples[0], samples[len(samples) // 2 - 1], samples[-1]
        measured = f"{first:.0f}, {half:.0f} and {last:.0f} MB after a tenth, half and all"
        met = max(samples) < MOST_MEGABYTES and last <= half * (1 + MOST_GROWTH)
        self.checks.append(
            Verdict(f"Memory, {requests:,} requests", measured, f"under {MOST_MEGABYTES} MB, flat", met)
        )

    def add_open_streams(self, count: int, result: OpenStreams | str) -> None:
        if isinstance(result, str):
            measured = result
        else:
            measured = f"all whole, slowest round {result.slowest_round_ms:.0f} ms, {result.megabytes:.0f} MB"
        target = "none dropped, no chunk held back"
        self.checks.append(Verdict(f"{count:,} open streams", measured, target, not isinstance(result, str)))

    def add_capture(self, workload: Workload, cost: float) -> None:
        measured, target = f"costs {cost:.0%} of throughput", f"under {MOST_CAPTURE_COST:.0%}"
        self.checks.append(Verdict(f"Captured: {workload.title}", measured, target, cost < MOST_CAPTURE_COST))

    def add_records(self, records: int, requests: int, work: str = "Usage records") -> None:
        self.checks.append(
            Verdict(work, f"{records:,} for {requests:,} requests", "one each", records == requests)
        )

    def _ratios(self) -> Iterator[Verdict]:
        for workload, speeds in self.speeds:
            for peer, target in workload.targets.items():
                ours, theirs = speeds.get("turnout"), speeds.get(peer)
                if ours and theirs:
                    ratio = ours.rate / theirs.rate
                    yield Verdict(
                        workload.title, f"{ratio:.1f}x {self.titles[peer]}", f"{target:g}x", ratio >= target
                    )

    def _team_shares(self) -> Iterator[Verdict]:
        for workload, speeds in self.speeds:
            if (team := speeds.get("team")) and (embedded := speeds.get("turnout")):
                share = team.rate / embedded.rate
                measured = f"{share:.2f}x embedded ({embedded.cpu_ms / team.cpu_ms:.2f}x by CPU time)"
                target = f"{LEAST_TEAM_SHARE:g}x"
                yield Verdict(f"Team mode: {workload.title}", measured, target, share >= LEAST_TEAM_SHARE)

    def _by_gateway(self, heading: str, cell: Callable[[Speed], str]) -> str:
        def shown(speeds: Mapping[str, Speed | None], name: str) -> str:
            return "n/a" if name not in speeds else cell(speed) if (speed := speeds[name]) else "failed"

        rows = (
            [workload.title, *(shown(speeds, name) for name in self.titles)]
            for workload, speeds in self.speeds
        )
        return _table([heading, *self.titles.values()], rows)

    def markdown(self) -> str:
        parts = []
        if verdicts := [*self._ratios(), *self._team_shares(), *self.checks]:
            rows = ([v.work, v.measured, v.target, "met" if v.met else "**missed**"] for v in verdicts)
            parts.append(_table(["Work", "Turnout", "Target", "Result"], rows))
        if self.speeds:
            parts += [
                self._by_gateway(
                    "Requests/s", lambda s: f"{'≥ ' * s.lower_bound}{s.rate:,.{1 if s.rate < 100 else 0}f}"
                ),
                self._by_gateway("Median ms, one connection", lambda s: f"{s.median_ms:.2f}"),
                self._by_gateway("CPU ms per request", lambda s: f"{s.cpu_ms:.2f}"),
                "Memory after these rows: "
                + ", ".join(f"{self.titles[name]} {size:.0f} MB" for name, size in self.megabytes.items())
                + ".",
            ]
        return "\n\n".join([*parts, *self.notes])


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
