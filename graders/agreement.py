"""How far reviewers agree with each other."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Count, F, Q

from evaluation.statistics import Rate
from graders.models import FAIL, PASS, Agent, Consensus

MOST_PAIRS = 100


@dataclass(frozen=True)
class ReviewerPair:
    """`kappa` is Cohen's. It is None where both gave one and the same verdict throughout."""

    first: str
    second: str
    agreement: Rate
    kappa: float | None


@dataclass(frozen=True)
class Agreement:
    """`unanimous` is of conversations with several reviews. `revised` verdicts were changed with others in view."""

    unanimous: Rate
    disputed: int
    revised: int
    pairs: list[ReviewerPair]


def agreement(agent: Agent) -> Agreement:
    shared = agent.conversations.filter(consensus__in=[PASS, FAIL, Consensus.DISPUTED], review_count__gt=1)
    counts = shared.aggregate(total=Count("pk"), disputed=Count("pk", filter=Q(consensus=Consensus.DISPUTED)))
    tables: dict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
    rows = agent.reviews.filter(
        conversation__reviews__turns=F("turns"), conversation__reviews__reviewer__gt=F("reviewer")
    ).values_list("reviewer", "conversation__reviews__reviewer", "verdict", "conversation__reviews__verdict")
    for first, second, first_said, second_said, count in rows.annotate(Count("pk")):
        tables[first, second][first_said, second_said] = count
    largest = sorted(tables.items(), key=lambda pair: (-pair[1].total(), pair[0]))[:MOST_PAIRS]
    return Agreement(
        Rate.of(counts["total"] - counts["disputed"], counts["total"]),
        counts["disputed"],
        agent.reviews.filter(blind=False).count(),
        [
            ReviewerPair(*names, Rate.of(table[PASS, PASS] + table[FAIL, FAIL], table.total()), kappa(table))
            for names, table in largest
        ],
    )


def kappa(table: Mapping[tuple[str, str], int]) -> float | None:
    """`table` counts the conversations by the two reviewers' verdicts."""
    a, b, c, d = (table.get((first, second), 0) for first in (FAIL, PASS) for second in (FAIL, PASS))
    by_chance = (a + b) * (b + d) + (a + c) * (c + d)
    return 2 * (a * d - b * c) / by_chance if by_chance else None
