from typing import Any

from frontend.pages.traffic.links import to_activity
from routing.usage import Selection

# The theme has eight colours, and the last one is grey.
_NAMED_LINES = 7


def over_time(selection: Selection, dimension: str, measure: str) -> dict[str, Any]:
    """Stacked bars, each of which leads to its requests."""
    period = selection.period
    starts = period.starts()
    times = [f"{start:%Y-%m-%d %H:%M}" for start in starts]
    is_money = measure == "cost"

    def bars(name: str, values: list[float], **only: str) -> dict[str, Any]:
        links = [
            to_activity(selection, since=start, until=start + period.step, **only) if value else ""
            for start, value in zip(starts, values, strict=True)
        ]
        return {"type": "bar", "name": name, "x": times, "y": values, "meta": {"links": links}}

    lines = sorted(selection.series(dimension, measure).items(), key=lambda line: -sum(line[1]))
    lines = [line for line in lines if any(line[1])]
    data = [bars(name, values, **{dimension: name}) for name, values in lines[:_NAMED_LINES]]
    if rest := [values for _, values in lines[_NAMED_LINES:]]:
        data.append(bars(f"{len(rest)} more", [sum(column) for column in zip(*rest, strict=True)]))
    tallest = max(map(sum, zip(*(values for _, values in lines), strict=True)), default=0)
    return {
        "data": data,
        "layout": {
            "barmode": "stack",
            "showlegend": True,
            "xaxis": {"type": "date"},
            "yaxis": {
                "tickprefix": "$" if is_money else "",
                "hoverformat": ",.4~f",
                "exponentformat": "none",
                # Plotly would mark fifths of a request.
                **({"dtick": 1} if not is_money and tallest < 6 else {}),
            },
        },
    }
