from collections.abc import Sequence
from typing import Any

from evaluation.statistics import Rate
from graders.calibration import Result
from graders.standings import Period

_COLOURS = {"worse": "var(--bad)", "better": "var(--series-3)", "inconclusive": "var(--muted)"}


def fail_rate(periods: Sequence[Period]) -> dict[str, Any]:
    def line(name: str, rates: Sequence[Rate], **style: Any) -> dict[str, Any]:
        starts = [period.start.isoformat() for period in periods]
        return {
            "name": name,
            "x": starts,
            "y": [rate.value for rate in rates],
            "mode": "lines+markers",
            **style,
        }

    data = [
        line("As graded", [one.fail_rate for one in periods], line={"dash": "dot", "color": "var(--muted)"})
    ]
    if corrected := [one.corrected_fail_rate for one in periods if one.corrected_fail_rate]:
        above = [(rate.high or 0) - (rate.value or 0) for rate in corrected]
        below = [(rate.value or 0) - (rate.low or 0) for rate in corrected]
        bars = {"array": above, "arrayminus": below, "thickness": 1, "width": 3}
        data.append(
            line("Corrected, with 95% interval", corrected, error_y=bars, line={"color": "var(--series-1)"})
        )
    days = {"type": "date", "tickformat": "%d %b", "tickvals": data[0]["x"][:: 1 + len(periods) // 8]}
    shares = {"tickformat": ".0%", "hoverformat": ".1%", "rangemode": "tozero"}
    return {"data": data, "layout": {"showlegend": True, "xaxis": days, "yaxis": shares}}


def pairs(results: Sequence[tuple[str, Result]]) -> dict[str, Any]:
    """One row for each named grader: an open dot after a pass, joined to a solid one after a fail."""
    data = []
    for row, (_, result) in enumerate(results):
        colour, rates = _COLOURS[result.move], (result.after_pass, result.after_fail)
        data.append(
            {
                "x": [rate.value for rate in rates],
                "y": [row, row],
                "text": [f"after a pass, of {rates[0].n:,}", f"after a fail, of {rates[1].n:,}"],
                "hovertemplate": "%{x:.1%} %{text}<extra></extra>",
                "mode": "lines+markers",
                "cliponaxis": False,
                "showlegend": False,
                "line": {"color": colour, "width": 3},
                "marker": {
                    "size": 13,
                    "color": ["var(--surface)", colour],
                    "line": {"color": colour, "width": 2},
                },
            }
        )
    for name, symbol in (("After a pass", "circle-open"), ("After a fail", "circle")):
        marker = {"symbol": symbol, "size": 11, "color": "var(--text)"}
        data.append({"name": name, "x": [None], "y": [None], "mode": "markers", "marker": marker})
    rows = {
        "tickvals": list(range(len(results))),
        "ticktext": [name if len(name) <= 28 else f"{name[:27]}…" for name, _ in results],
        "range": [len(results) - 0.5, -0.5],
        "ticklabelstandoff": 12,
    }
    scale = {"range": [0, 1], "tickformat": ".0%", "showgrid": True}
    return {"data": data, "layout": {"showlegend": True, "margin": {"r": 24}, "xaxis": scale, "yaxis": rows}}
