"""The live graders' fail rates over a period, to stand beside what that period saved."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count

from evaluation.statistics import Rate
from graders import accuracy, backlog
from graders.models import RULED, Agent, State, Verdict
from graders.statistics import Share, corrected_rate
from routing.usage import Period


@dataclass(frozen=True)
class FailRate:
    """`corrected` allows for the grader's own errors, and is null if it is no better than chance."""

    agent: str
    grader: str
    ruled: int
    failed: int
    corrected: Rate | None


def fail_rates(period: Period, most_agents: int | None = None) -> list[FailRate]:
    """Of the conversations that arrived on the days that the period touches."""
    days = period.start.date(), period.starts()[-1].date()
    found = []
    for agent in (
        Agent.objects.filter(graders__status__is_live=True).distinct().order_by("name")[:most_agents]
    ):
        graders = backlog.live_graders(agent)
        rows = Verdict.objects.filter(
            grader__in=graders, state__in=RULED, is_latest=True, in_sample=True, day__range=days
        )
        failed: dict[int, Share] = defaultdict(Share)
        for pk, state, count in rows.values_list("grader", "state").annotate(count=Count("*")):
            failed[pk] += Share(count * (state == State.FAIL), count)
        trust = accuracy.of_each(agent, graders)
        for grader in graders:
            share = failed[grader.pk]
            corrected = corrected_rate(share, trust[grader.pk].counts)
            found.append(FailRate(agent.name, grader.key, share.n, share.hits, corrected))
    return found
