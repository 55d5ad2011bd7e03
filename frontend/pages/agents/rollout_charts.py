from collections.abc import Sequence
from datetime import datetime
from typing import Any

from graders.rollouts.reports import Moment


def narrowing(started_at: datetime, moments: Sequence[Moment], gate: str) -> dict[str, Any] | None:
    """A gate's estimate inside its interval at each look, against its limit. At the start, anything is possible."""
    known = [(one, found) for one in moments if (found := one.gates.by_name()[gate]).value is not None]
    if not known:
        return None
    last, is_difference = known[-1][1], gate not in ("critical", "integrity")
    figure = "%{y:+.1f} points" if is_difference else "%{y:.1f}%"
    floor = -100 if is_difference else 0

    def line(name: str, field: str, first: float | None, **style: Any) -> dict[str, Any]:
        return {
            "name": name,
            "x": [started_at.isoformat(), *(one.at.isoformat() for one, _ in known)],
            "y": [first, *(100 * getattr(found, field) for _, found in known)],
            "mode": "lines",
            "line": {"color": "var(--series-1)", "width": 0},
            "hovertemplate": figure,
        } | style

    data = [
        line("Lowest", "low", floor, showlegend=False),
        line("Interval", "high", 100, fill="tonexty", fillcolor="rgba(120,130,240,0.2)"),
        line(
            "Estimate",
            "value",
            None,
            mode="lines+markers",
            marker={"size": 4},
            line={"color": "var(--series-1)"},
            text=["", *(f"{one.conversations:,}" for one, _ in known)],
            hovertemplate=f"{figure} after %{{text}} conversations",
        ),
    ]
    if gate != "critical":
        name, colour = ("Margin", "var(--bad)") if is_difference else ("Intended share", "var(--muted)")
        data.append(
            line(name, "limit", 100 * last.limit, line={"color": colour, "dash": "dash", "width": 1.5})
        )
    # The first intervals span everything, and would flatten those that matter.
    middle = 100 * last.limit * (not is_difference)
    reach = 3 * max(abs(100 * (one or 0) - middle) for one in (last.low, last.high, last.limit))
    scale: dict[str, Any] = {"range": [max(floor, middle - reach), min(100, middle + reach)]}
    scale |= {"title": {"text": "Points worse"}} if is_difference else {"ticksuffix": "%"}
    times = {"type": "date", "nticks": 4, "tickangle": 0, "title": {"text": "Time (UTC)"}}
    return {
        "data": data,
        "layout": {"showlegend": True, "hovermode": "x unified", "xaxis": times, "yaxis": scale},
    }
