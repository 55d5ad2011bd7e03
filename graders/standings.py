"""How published graders are doing in production: their counts, and the fail rate over time."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.db.models import Count

from accounts.models import Member
from evaluation.statistics import Rate
from graders import accuracy, backlog
from graders.accuracy import Basis
from graders.alignment import Figures, explanation
from graders.models import RULED, Agent, Conversation, PublishedGrader, State, Verdict
from graders.statistics import Confusion, Share, corrected_rate

_MOST_DAYS, _MOST_PERIODS = 45, 52


@dataclass(frozen=True)
class Period:
    """The conversations that arrived on the day, or in the week, that begins at `start`."""

    start: date
    fail_rate: Rate
    corrected_fail_rate: Rate | None


@dataclass(frozen=True)
class Standing:
    """A conversation counts once, by its newest turns.

    The rates count only what the model was, or would have been, asked about. The corrected rate is null for a
    grader no better than chance. `accuracy` is what corrects it, and `accuracy_from` says where that comes from.
    """

    key: str
    version: int
    sha256: str
    live: bool
    published_by: str
    published_at: datetime
    ruled: int
    failed: int
    no_verdict: int
    pending: int
    skipped: int
    last_error: str | None
    last_error_at: datetime | None
    fail_rate: Rate
    corrected_fail_rate: Rate | None
    accuracy: Figures
    accuracy_from: Basis
    over_time: Sequence[Period]


def standings(agent: Agent, graders: Sequence[PublishedGrader], member: Member) -> list[Standing]:
    """A provider's error may quote a transcript, so only owners and admins get its words."""
    states: dict[int, Counter[str]] = defaultdict(Counter)
    days: dict[int, dict[date, Share]] = defaultdict(lambda: defaultdict(Share))
    rows = Verdict.objects.filter(grader__in=graders).values_list(
        "grader", "state", "is_latest", "in_sample", "day"
    )
    for pk, state, is_latest, in_sample, day, count in rows.annotate(count=Count("*")):
        states[pk][state] += count * is_latest
        if is_latest and in_sample and state in RULED:
            days[pk][day] += Share(count * (state == State.FAIL), count)
    trust, live = accuracy.of_each(agent, graders) if graders else {}, backlog.live_graders(agent)

    def standing(grader: PublishedGrader) -> Standing:
        counts, status, measured = states[grader.pk], grader.status, trust[grader.pk]
        failed = Share.total(days[grader.pk].values())
        return Standing(
            key=grader.key,
            version=grader.version,
            sha256=grader.sha256,
            live=grader in live,
            published_by=grader.published_by,
            published_at=grader.published_at,
            ruled=counts[State.PASS] + counts[State.FAIL],
            failed=counts[State.FAIL],
            no_verdict=counts[State.NO_VERDICT],
            pending=counts[State.PENDING],
            skipped=counts[State.SKIPPED],
            last_error=explanation(status.last_cause, status.last_error if member.can_manage else "") or None,
            last_error_at=status.last_error_at,
            fail_rate=failed.rate(),
            corrected_fail_rate=corrected_rate(failed, measured.counts),
            accuracy=Figures.of(measured.counts),
            accuracy_from=measured.basis,
            over_time=_periods(days[grader.pk], measured.counts),
        )

    return [standing(grader) for grader in graders]


def newest_versions(agent: Agent) -> list[PublishedGrader]:
    newest: dict[str, PublishedGrader] = {}
    for grader in backlog.published(agent):
        newest.setdefault(grader.key, grader)
    return list(newest.values())


def _periods(days: Mapping[date, Share], counts: Confusion) -> list[Period]:
    by_week = bool(days) and (max(days) - min(days)).days >= _MOST_DAYS
    periods: dict[date, Share] = defaultdict(Share)
    for day, share in days.items():
        periods[day - timedelta(day.weekday()) if by_week else day] += share
    return [
        Period(start, periods[start].rate(), corrected_rate(periods[start], counts))
        for start in sorted(periods)[-_MOST_PERIODS:]
    ]


def on_conversation(conversation: Conversation) -> list[Verdict]:
    """Its verdicts, and an unsaved skip for each live grader that was published after it arrived."""
    rows = list(
        conversation.verdicts.select_related("grader").order_by("grader__key", "-turns", "-grader__version")
    )
    seen = {verdict.grader.key for verdict in rows}
    return rows + [
        Verdict(
            grader=grader,
            conversation=conversation,
            turns=conversation.turns,
            state=State.SKIPPED,
            reason="It arrived while this grader was not published. A backfill grades it.",
        )
        for grader in backlog.live_graders(conversation.agent)
        if grader.key not in seen
    ]
