"""How far published graders can be trusted, from the best evidence that there is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from django.db.models import Q
from django.utils import timezone

from graders import labels, rulings
from graders.criteria import OVERALL
from graders.labels import LABELS_TO_PUBLISH, Reviewed
from graders.models import RULED, Agent, PublishedGrader, State, Verdict
from graders.statistics import Confusion

# Reviews made since a draft replace its alignment once they have this many fails and passes, and 60 in all.
LEAST_OF_EACH = 10

Basis = Literal["alignment", "sinceDraft"]


@dataclass(frozen=True)
class Accuracy:
    counts: Confusion
    basis: Basis


def compare(
    reviewed: Iterable[Reviewed], key: str, states: Mapping[int, str], since: datetime | None = None
) -> Confusion:
    """`states` holds the verdict on each conversation, as far as its reviewers read it."""
    fresh = [one for one in reviewed if since is None or one.reviewed_at > since]
    return Confusion.of(
        (fails, states[pk] == State.FAIL)
        for pk, fails in labels.labels(fresh, key).items()
        if states.get(pk) in RULED
    )


def of_each(agent: Agent, graders: Sequence[PublishedGrader]) -> dict[int, Accuracy]:
    """By the grader's id: the counts accepted at publishing, until enough reviews have been made since its draft."""
    criteria = agent.current_criteria()
    definitions = {one.key: one.definition for one in criteria.categories.all()} if criteria else {}
    drafted_at = min((grader.draft.created_at for grader in graders), default=None)
    reviewed = labels.reviewed(agent, criteria, held_out=True, since=drafted_at)
    states = _states(agent, graders, reviewed)
    found = {}
    for grader in graders:
        since = Confusion()
        # Labels under another definition measure something else.
        if definitions.get(grader.key) == grader.spec.definition:
            since = compare(reviewed, grader.key, states[grader.pk], grader.draft.created_at)
        found[grader.pk] = _best(since, Confusion(**grader.accepted))
    return found


def together(agent: Agent, graders: Sequence[PublishedGrader]) -> Accuracy:
    """Of the graders' overall verdict, against the reviewers' pass or fail."""
    reviewed = labels.reviewed(agent, None, held_out=True)
    each = _states(agent, graders, reviewed).values()
    # Where one grader has not ruled, the others' fails would count and their passes would not.
    pks = [one.conversation_id for one in reviewed if all(one.conversation_id in own for own in each)]
    states = {pk: rulings.overall([own[pk] for own in each]) for pk in pks}
    drafted_at = max((grader.draft.created_at for grader in graders), default=None)
    return _best(compare(reviewed, OVERALL, states, drafted_at), compare(reviewed, OVERALL, states))


def _best(since: Confusion, aligned: Confusion) -> Accuracy:
    if min(since.fails, since.passes) >= LEAST_OF_EACH and since.fails + since.passes >= LABELS_TO_PUBLISH:
        return Accuracy(since, "sinceDraft")
    return Accuracy(aligned, "alignment")


def _states(
    agent: Agent, graders: Sequence[PublishedGrader], reviewed: Sequence[Reviewed]
) -> dict[int, dict[int, str]]:
    """Each grader's verdicts on the reviewed turns, from alignment runs and from production."""
    turns = {one.conversation_id: one.turns for one in reviewed}
    states: dict[int, dict[int, str]] = {grader.pk: {} for grader in graders}
    earliest = min((one.reviewed_at for one in reviewed), default=timezone.now())
    reviews = agent.reviews.filter(conversation__held_out=True, created_at__gte=earliest)
    wanted = Q(conversation__in=reviews.values("conversation"))
    drafted = [(grader.pk, grader.sha256) for grader in graders]
    aligned = agent.alignment_results.filter(wanted, sha256__in=dict(drafted).values(), state__in=RULED)
    for sha256, pk, seen, state in aligned.values_list("sha256", "conversation", "turns", "state"):
        for grader_id, own in drafted:
            if own == sha256 and turns.get(pk) == seen:
                states[grader_id][pk] = state
    # Filtered here by grader and state, so that the database starts from the few reviewed conversations.
    produced = Verdict.objects.filter(wanted)
    rows = produced.values_list("grader", "conversation", "turns", "state", "in_sample")
    for grader_id, pk, seen, state, in_sample in rows:
        if grader_id in states and state in RULED and in_sample and turns.get(pk) == seen:
            states[grader_id].setdefault(pk, state)
    return states
