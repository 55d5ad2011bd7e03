"""Finds conversations and reviews, newest first. No filter reveals a verdict that its user may not see."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass

from django.db.models import Exists, F, OuterRef, Prefetch, Q, QuerySet, Subquery, TextField
from django.db.models.expressions import Combinable
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast

from accounts.models import Member
from core.errors import Invalid
from graders.models import FAIL, PASS, Agent, Consensus, Conversation, Outcome, Review, ReviewMapping
from graders.reviews import has_reviewed, visible_reviews
from graders.transcripts import searchable

# A search of text or metadata looks at this many conversations a page, and says where the next goes on.
REACH = 10_000
STATUSES = ("unreviewed", "reviewed", "pass", "fail", "disputed")
SPLITS = ("build", "heldOut")
# No category's key starts with an underscore.
NOT_MAPPED, NO_CATEGORY = "_unmapped", "_none"


@dataclass(frozen=True)
class Found:
    """Each row has `is_revealed`: whether the member may see its consensus."""

    rows: list[Conversation]
    next_cursor: str | None


def find_conversations(
    agent: Agent,
    member: Member,
    *,
    q: str = "",
    status: str = "",
    split: str = "",
    outcome: str = "",
    metadata: str = "",
    cursor: str | None = None,
    limit: int = 50,
) -> Found:
    """`outcome` is KEY=yes, KEY=no or KEY=unknown, and `metadata` is KEY=VALUE."""
    rows = _with_status(agent.conversations.order_by("-pk"), member, status)
    if split:
        rows = rows.filter(held_out=split == "heldOut")
    if outcome:
        rows = rows.filter(_has_outcome(outcome))
    exact = rows.filter(external_id=q.strip()) if q.strip() and not metadata else rows.none()
    if cursor:
        if not (cursor.isdecimal() and len(cursor) < 19):
            raise Invalid({"cursor": "This is not a position in this list. Start from its first page."})
        rows = rows.filter(pk__lt=int(cursor))
    first: list[Conversation] = []
    horizon = None
    if q.strip() or metadata:
        # A whole id is found at once, however old its conversation is.
        first = [] if cursor else list(_revealing(exact, member))
        pks = rows.values_list("pk", flat=True)
        horizon = pks[REACH - 1 : REACH].first()
        rows = rows.filter(pk__gte=horizon or 0)
        if outcome:
            # Otherwise PostgreSQL reads every transcript first, and asks for the outcome afterwards.
            rows = Conversation.objects.filter(pk__in=list(pks[:REACH])).order_by("-pk")
        rows = _matching(rows, q.strip(), metadata)
    found = list(_revealing(rows, member)[: limit + 1])
    following = found[limit - 1].pk if len(found) > limit else horizon
    return Found(first + found[:limit], str(following) if following else None)


def revealing(agent: Agent, member: Member) -> QuerySet[Conversation]:
    return _revealing(agent.conversations.all(), member)


def _revealing(rows: QuerySet[Conversation], member: Member) -> QuerySet[Conversation]:
    shown = Q(pk__isnull=False) if member.can_manage else has_reviewed(member, "reviewed_turns")
    return rows.annotate(is_revealed=shown)


def _with_status(rows: QuerySet[Conversation], member: Member, status: str) -> QuerySet[Conversation]:
    if status == "reviewed":
        return rows.filter(consensus__in=[PASS, FAIL, Consensus.DISPUTED])
    if status and status != Consensus.UNREVIEWED and not member.can_manage:
        rows = rows.filter(has_reviewed(member, "reviewed_turns"))
    return rows.filter(consensus=status) if status else rows


def _has_outcome(outcome: str) -> Combinable:
    key, _, value = outcome.partition("=")
    if value not in ("yes", "no", "unknown"):
        raise Invalid({"outcome": "Write KEY=yes, KEY=no or KEY=unknown."})
    reported = Outcome.objects.filter(conversation=OuterRef("pk"), key=key)
    return ~Exists(reported) if value == "unknown" else Exists(reported.filter(value=value == "yes"))


def metadata_text(column: str, key: str, place: str) -> Cast:
    """The value under a metadata key. `place` is the argument that named the key."""
    with suppress(ValueError):
        int(key)
        # Django would take it for a position in an array.
        raise Invalid({place: "A metadata key that is a number cannot be used here."})
    return Cast(KeyTextTransform(key, column), TextField())


def _holds(column: str, q: str) -> Q:
    """In any letter case, which SQLite's LIKE knows of ASCII only."""
    return Q((f"{column}__icontains", q) if q.isascii() else (f"{column}__iregex", re.escape(q)))


def _matching(rows: QuerySet[Conversation], q: str, metadata: str) -> QuerySet[Conversation]:
    if metadata:
        key, equals, value = (part.strip() for part in metadata.partition("="))
        if not (key and equals):
            raise Invalid({"metadata": "Write KEY=VALUE."})
        rows = rows.alias(said=metadata_text("metadata", key, "metadata")).filter(said=value)
    if q:
        rows = rows.filter(_holds("external_id", q) | Q(transcript__search_text__contains=searchable(q)))
        if not metadata:
            rows = rows.exclude(external_id=q)
    return rows


def find_reviews(
    agent: Agent,
    member: Member,
    *,
    q: str = "",
    verdict: str = "",
    reviewer: str = "",
    category: str = "",
    conversation: str = "",
) -> QuerySet[Review]:
    """`q` is text in the critique or a code. `category` is a current key, `NOT_MAPPED` or `NO_CATEGORY`."""
    equal = {"verdict": verdict, "reviewer": reviewer, "conversation__external_id": conversation}
    rows = visible_reviews(agent, member).filter(**{name: value for name, value in equal.items() if value})
    if q:
        rows = rows.filter(_mentions(q))
    if category:
        rows = rows.filter(_mapped_to(agent, category), verdict=FAIL)
    return with_categories(agent, rows).order_by("-id")


def _mentions(q: str) -> Q:
    # SQLite's JSON holds all but ASCII as escapes.
    codes = Q(codes__icontains=q.lower())
    if not q.isascii():
        codes |= Q(codes__icontains=json.dumps(q.lower())[1:-1])
    return _holds("critique", q) | codes


def _mapped_to(agent: Agent, category: str) -> Combinable:
    version = agent.current_criteria() or 0
    mapping = ReviewMapping.objects.filter(version=version, review__conversation=OuterRef("conversation"))
    if category == NOT_MAPPED:
        return ~Exists(mapping.filter(review__turns=OuterRef("turns")))
    own = mapping.filter(review=OuterRef("pk"))
    return Exists(
        own.filter(keys=[]) if category == NO_CATEGORY else own.filter(keys__icontains=f'"{category}"')
    )


def with_categories(agent: Agent, reviews: QuerySet[Review]) -> QuerySet[Review]:
    """Adds `categories`: the keys under the current criteria, or None for a review that is not mapped."""
    version = agent.current_criteria()
    mapping = ReviewMapping.objects.filter(version=version or 0, review=OuterRef("pk"))
    return reviews.select_related("conversation").annotate(categories=Subquery(mapping.values("keys")))


def disputes(agent: Agent, member: Member) -> QuerySet[Conversation]:
    """Each has its clashing reviews in `disputing`. A reviewer gets those that they took part in."""
    clashing = with_categories(agent, Review.objects.filter(turns=F("conversation__reviewed_turns")))
    rows = _with_status(agent.conversations.order_by("-id"), member, Consensus.DISPUTED)
    return rows.prefetch_related(Prefetch("reviews", clashing.order_by("verdict", "pk"), to_attr="disputing"))
