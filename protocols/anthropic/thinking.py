"""Anthropic's rules for when a model may think."""

from protocols.anthropic.caching import as_blocks
from protocols.target import THINKING_BUDGETS
from protocols.wire import Json

_LEAST_BUDGET = 1024


def budgeted(effort: str | None, budget: int | None, max_tokens: int) -> Json | None:
    """Thinking with a budget that leaves room for the answer, or None if there is no such budget."""
    if budget is None or budget >= max_tokens:
        budget = min(
            budget or THINKING_BUDGETS.get(effort or "", THINKING_BUDGETS["medium"]), max_tokens // 2
        )
    budget = max(budget, _LEAST_BUDGET)
    return {"type": "enabled", "budget_tokens": budget} if budget < max_tokens else None


def may_think(document: Json) -> bool:
    """Not with a forced tool or a begun answer; with a budget, not in a tool loop that began without it."""
    messages = document["messages"]
    if (document.get("tool_choice") or {}).get("type") in ("any", "tool") or messages[-1][
        "role"
    ] == "assistant":
        return False
    if document["thinking"].get("type") != "enabled":
        return True
    opening = None
    for message in reversed(messages):
        if message["role"] == "assistant":
            kinds = [block["type"] for block in as_blocks(message["content"])]
            if "tool_use" not in kinds:
                break
            opening = kinds[0]
        elif opening and message["role"] == "user" and not _returns_results(message):
            break
    return opening in (None, "thinking", "redacted_thinking")


def _returns_results(message: Json) -> bool:
    return any(block["type"] == "tool_result" for block in as_blocks(message["content"]))
