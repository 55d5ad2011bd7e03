"""The slowest of each kind, as Markdown."""

from collections.abc import Iterator

from benchmarks.scale.timing import Timing

TARGET_MS = 300
_TARGETED = ("Pages", "API reads")
_COLUMNS = {
    "wall": "ms",
    "cpu": "CPU ms",
    "queries": "Queries",
    "first": "First call, ms",
    "gap": "Longest gap, ms",
    "megabytes": "MB",
}


def summary(results: dict[float, list[Timing]], top: int) -> str:
    """`results` is by size, from the smallest."""
    lines = [f"Each cell is for size {' → '.join(f'{size:g}' for size in results)}."]
    known = [{(one.kind, one.name): one for one in timings} for timings in results.values()]
    kinds: dict[str, list[list[Timing]]] = {}
    for place in known[-1]:
        kinds.setdefault(place[0], []).append([at_size[place] for at_size in known])
    for kind, rows in kinds.items():
        lines += ["", *_table(kind, rows, top)]
    return "\n".join(lines)


def _table(kind: str, rows: list[list[Timing]], top: int) -> Iterator[str]:
    """A row has a timing for each size."""
    columns = [name for name in _COLUMNS if any(getattr(row[-1], name) is not None for row in rows)]
    # A process's memory depends on what it has done before, so those rows stay whole and in order.
    shown = rows if "gap" in columns else sorted(rows, key=lambda row: -(row[-1].wall or 0))[:top]
    yield f"| {kind} ({len(rows)}) | {' | '.join(_COLUMNS[name] for name in columns)} | Growth |"
    yield "|---" + "|--:" * (len(columns) + 1) + "|"
    for row in shown:
        cells = [
            " → ".join(f"{value:,.0f}" for one in row if (value := getattr(one, name)) is not None)
            for name in columns
        ]
        small, large = row[0].wall, row[-1].wall
        growth = f"{large / small:.1f}×" if small and large and len(row) > 1 else ""
        yield f"| {row[-1].name} | {' | '.join(cells)} | {growth} |"
    if kind in _TARGETED:
        slow = sum((row[-1].wall or 0) > TARGET_MS for row in rows)
        growing = [row[-1].name for row in rows if (row[-1].queries or 0) > (row[0].queries or 0)]
        coldest = max((row[-1] for row in rows), key=lambda one: one.first or 0)
        yield f"\nOver {TARGET_MS} ms: {slow}. Slowest first call: {coldest.name}, {coldest.first:,.0f} ms."
        if len(rows[0]) > 1:
            yield f"More queries at the larger size: {', '.join(growing) or 'none'}."
