"""Reads from the activity log what trials start from and are judged by."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Q, QuerySet, Sum, TextField
from django.db.models.functions import Cast

from evaluation.sequential import Arm
from feedback import queries
from feedback.queries import Tally
from routing.activity import first_id_at
from routing.catalog import Offer
from routing.classification.decision import Reason
from routing.configuration.document import Configuration
from routing.models import Activity
from tuning.models import Trial
from tuning.trial_rules import Figures, Period

# A route's newest turns are enough to tell how it is served, however busy it is.
RECENT_TURNS = 2000
_LATEST_TURNS = 50


@dataclass(frozen=True)
class Service:
    """How a route has been served lately."""

    model: str
    tally: Tally
    mostly_tools: bool
    cached_shares: dict[str, float]


@dataclass(frozen=True)
class Counts:
    tried: Tally
    failures: int
    """Further trial turns, which the model did not answer. Each counts like one that drew feedback."""
    usual: Tally
    alongside: Tally
    """The incumbent's comparable turns while the trial was served."""
    figures: Figures


def _plain_matches(
    route: str, first: str, after: str | None = None, model: str | None = None
) -> QuerySet[Activity]:
    """From the id `first` on. The casts keep SQLite on the route's index: the other two would read every route."""
    entries = Activity.objects.alias(why=Cast("reason", TextField()), served_by=Cast("model", TextField()))
    optional = {name: value for name, value in (("id__lt", after), ("served_by", model)) if value}
    return entries.filter(queries.DECIDED, route=route, why=Reason.SEMANTIC_MATCH, id__gte=first, **optional)


def _newest(entries: QuerySet[Activity]) -> QuerySet[Activity]:
    """Finds them once, and not again for each query."""
    return Activity.objects.filter(
        id__in=list(entries.order_by("-id").values_list("id", flat=True)[:RECENT_TURNS])
    )


def _tally(entries: QuerySet[Activity]) -> Tally:
    return queries.tallies(entries).get((), Tally())


def _arm(tally: Tally) -> Arm:
    # Turns and feedback are read one after the other, while both keep arriving.
    return Arm(min(tally.weighted, tally.turns), tally.turns)


def service(
    route: str, preferred: str | None, since: datetime, changed_at: datetime | None, minimum: int
) -> Service | None:
    """None unless the model that serves the route now has `minimum` plain matches on it."""
    recent = _newest(_plain_matches(route, first_id_at(since)))
    usual = recent.filter(trial=False)
    lately = usual.filter(id__gte=first_id_at(changed_at)) if changed_at else usual
    latest = list(lately.order_by("-id").values_list("model", "has_tools")[:_LATEST_TURNS])
    if not latest:
        return None
    model = preferred or Counter(name for name, _ in latest).most_common(1)[0][0]
    if (tally := _tally(usual.filter(model=model))).turns < minimum:
        return None
    tokens = recent.values_list("model").annotate(Count("pk"), Sum("cache_read_tokens"), Sum("input_tokens"))
    return Service(
        model,
        tally,
        mostly_tools=2 * sum(tools for _, tools in latest) > len(latest),
        cached_shares={
            name: read / total for name, turns, read, total in tokens if turns >= minimum and total
        },
    )


def _tried(trial: Trial, first: str = "", after: str | None = None) -> QuerySet[Activity]:
    change = trial.change
    first = max(first, first_id_at(change.created_at))
    return _plain_matches(change.route, first, after, change.new).filter(trial=True)


def _failures(trial: Trial, first: str = "", after: str | None = None) -> int:
    """Trial turns that another model had to answer, or on which the model broke off its own answer."""
    change = trial.change
    turns = Activity.objects.filter(trial=True, id__gte=max(first, first_id_at(change.created_at)))
    turns = turns.alias(of=Cast("route", TextField())).filter(of=change.route)
    own, outcome = Q(model=change.new), Activity.Outcome
    failed = (~own & Q(outcome=outcome.ANSWERED)) | (own & Q(outcome=outcome.FAILED))
    return (turns.filter(id__lt=after) if after else turns).filter(failed).count()


def _trial_arm(tally: Tally, failures: int) -> Arm:
    answered = _arm(tally)
    return Arm(answered.failed + failures, answered.total + failures)


def turns_had(trial: Trial) -> int:
    return _tried(trial).count() + _failures(trial)


def count(trial: Trial, candidate: Offer, config: Configuration, until: datetime) -> Counts:
    since = min(trial.change.created_at, until - timedelta(days=config.tuning.feedback_days))
    start, end = first_id_at(since), first_id_at(until)

    def plain(first: str, after: str) -> QuerySet[Activity]:
        return _plain_matches(trial.change.route, first, after, trial.incumbent).filter(trial=False)

    def comparable(first: str, after: str) -> QuerySet[Activity]:
        return _could_serve(candidate, plain(first, after).filter(first_turn=True))

    usual = _tally(_newest(comparable(start, end)))
    if usual.turns < config.middleware.reliability.minimum_turns:
        usual = _tally(_newest(plain(start, end)))

    periods, alongside = [], Tally()
    for first, after, share in trial.periods:
        within = max(first, start), min(after or end, end)
        control = _tally(comparable(*within))
        periods.append(
            Period(
                share, _trial_arm(_tally(_tried(trial, *within)), _failures(trial, *within)), _arm(control)
            )
        )
        alongside += control
    all_tried, failures = _tally(_tried(trial, after=end)), _failures(trial, after=end)
    figures = Figures(_trial_arm(all_tried, failures), _arm(usual), periods)
    return Counts(all_tried, failures, usual, alongside, figures)


def _could_serve(candidate: Offer, entries: QuerySet[Activity]) -> QuerySet[Activity]:
    """Turns that the candidate is never given may be the harder ones, and would flatter it."""
    if "tools" not in candidate.capabilities:
        entries = entries.filter(has_tools=False)
    if not candidate.is_local:
        entries = entries.filter(local_only=False)
    return entries.filter(input_tokens__lt=candidate.context_window) if candidate.context_window else entries
