"""What the reviewers have settled about each conversation, overall and per failure category."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, F, Min

from graders.criteria import OVERALL
from graders.models import FAIL, PASS, Agent, Consensus, CriteriaVersion

LABELS_TO_PUBLISH = 60
DISPUTED, UNMAPPED, UNCATEGORIZED = "disputed", "unmapped", "uncategorized"


@dataclass(frozen=True, slots=True)
class Reviewed:
    """A conversation as its reviewers saw it: a grader that is measured on it reads the first `turns`.

    `keys` joins its reviews' mappings, and is None if none of them is mapped under the criteria version.
    `reviewed_at` is when the first of those reviews was written.
    """

    conversation_id: int
    turns: int
    held_out: bool
    consensus: str
    keys: frozenset[str] | None
    reviewed_at: datetime


@dataclass(frozen=True)
class LeftOut:
    """Reviewed conversations without a label. `uncategorized` fails were mapped, but to no category."""

    disputed: int = 0
    unmapped: int = 0
    uncategorized: int = 0

    @property
    def total(self) -> int:
        return self.disputed + self.unmapped + self.uncategorized


@dataclass(frozen=True)
class Tally:
    fails: int
    passes: int
    left_out: LeftOut

    @property
    def labelled(self) -> int:
        return self.fails + self.passes

    @property
    def labels_needed(self) -> int:
        return max(0, LABELS_TO_PUBLISH - self.labelled)


def label(key: str, consensus: str, keys: Collection[str] | None) -> str:
    """`PASS` or `FAIL` for the category `key`, or for `OVERALL`; otherwise the reason why there is none."""
    if consensus != FAIL or key == OVERALL:
        return consensus
    if not keys:
        return UNMAPPED if keys is None else UNCATEGORIZED
    return FAIL if key in keys else PASS


def reviewed(
    agent: Agent, version: CriteriaVersion | None, *, held_out: bool, since: datetime | None = None
) -> list[Reviewed]:
    """The reviewed conversations of one split, oldest first, in two queries. `since` bounds `reviewed_at`."""
    mapped = _mapped(version, held_out)
    rows = (
        agent.reviews.filter(conversation__held_out=held_out, turns=F("conversation__reviewed_turns"))
        .values_list("conversation_id", "turns", "conversation__consensus")
        .annotate(first=Min("created_at"))
        .order_by("conversation_id")
    )
    if since:
        rows = rows.filter(first__gt=since)
    return [Reviewed(pk, turns, held_out, said, mapped.get(pk), first) for pk, turns, said, first in rows]


def labels(conversations: Iterable[Reviewed], key: str) -> dict[int, bool]:
    """Whether it fails, by conversation, for those that have a label."""
    found = ((one.conversation_id, label(key, one.consensus, one.keys)) for one in conversations)
    return {pk: said == FAIL for pk, said in found if said in (PASS, FAIL)}


def tally(conversations: Iterable[Reviewed], key: str) -> Tally:
    return _tally(Counter((one.consensus, one.keys) for one in conversations), key)


def progress(agent: Agent, version: CriteriaVersion | None) -> dict[str, Tally]:
    """The held-out labels of `OVERALL` and of each category. Counts in the database where it can."""
    settled = agent.conversations.filter(held_out=True, consensus__in=[PASS, FAIL, Consensus.DISPUTED])
    kinds: Counter[tuple[str, frozenset[str] | None]] = Counter(
        {(said, None): count for said, count in settled.values_list("consensus").annotate(Count("pk"))}
    )
    for keys in _mapped(version, held_out=True).values():
        kinds[FAIL, keys] += 1
        kinds[FAIL, None] -= 1
    return {key: _tally(kinds, key) for key in [OVERALL, *(version.category_keys if version else [])]}


def _tally(kinds: Counter[tuple[str, frozenset[str] | None]], key: str) -> Tally:
    counts: Counter[str] = Counter()
    for (consensus, keys), count in kinds.items():
        counts[label(key, consensus, keys)] += count
    return Tally(
        counts[FAIL], counts[PASS], LeftOut(counts[DISPUTED], counts[UNMAPPED], counts[UNCATEGORIZED])
    )


def _mapped(version: CriteriaVersion | None, held_out: bool) -> dict[int, frozenset[str]]:
    mapped: dict[int, frozenset[str]] = {}
    if version is not None:
        rows = version.mappings.filter(
            review__conversation__held_out=held_out,
            review__conversation__consensus=FAIL,
            review__turns=F("review__conversation__reviewed_turns"),
        )
        for pk, keys in rows.values_list("review__conversation_id", "keys"):
            mapped[pk] = mapped.get(pk, frozenset()).union(keys)
    return mapped
