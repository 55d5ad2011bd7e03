"""Raises a notice, once a day, for a published grader that gives no verdicts."""

from datetime import date

from core.notices import Kind, notify
from graders import backlog, verdicts
from graders.models import RULED, Agent, Cause, PublishedGrader, State

# This many conversations in a row without a verdict are more than bad luck.
IN_A_ROW = 5
_LOOKED_AT = 1000


def watch(today: date) -> None:
    """Names a cause and never a provider's words, which may quote a transcript."""
    for agent in Agent.objects.filter(graders__isnull=False).distinct():
        for grader in backlog.live_graders(agent):
            if why := _recent_cause(grader, today) or _stoppage(agent, grader):
                text = f"The grader {grader.key} of {agent.name} is giving no verdicts. {why}"
                link = f"/agents/{agent.name}/graders/{grader.key}"
                notify(Kind.NO_VERDICTS, f"{grader.pk} {today}", text, link)


def _recent_cause(grader: PublishedGrader, today: date) -> str:
    rows = grader.verdicts.order_by("-id").values_list("state", "cause", "due_at")[:_LOOKED_AT]
    settled = [row for row in rows if row[0] != State.PENDING and row[1] != Cause.NOT_SAMPLED][:IN_A_ROW]
    if len(settled) < IN_A_ROW or any(state in RULED for state, _, _ in settled):
        return ""
    _, cause, due_at = settled[0]
    return Cause(cause).label if cause and due_at.date() >= today else ""


def _stoppage(agent: Agent, grader: PublishedGrader) -> str:
    is_awaited = grader.verdicts.filter(state=State.PENDING).exists()
    return verdicts.stoppage(agent, [grader]) if is_awaited else ""
