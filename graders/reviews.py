"""Writing reviews, and who may see whose."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, prefetch_related_objects
from django.utils import timezone

from accounts.audit import Actor
from accounts.models import Member
from core.errors import Conflict, Invalid, Refused
from core.uploads import HAS_NUL
from graders import criteria
from graders.conversations import Change, Result, by_external_id, no_such_conversation, record_changes
from graders.models import FAIL, PASS, Agent, Consensus, Conversation, Review, ReviewMapping

LONGEST_CRITIQUE = 20_000
MOST_CODES = 30
LONGEST_CODE = 100


@dataclass(frozen=True)
class IncomingReview:
    """With no `reviewer` it is the actor's own, and with no `turns` it is of the whole conversation.

    `categories` maps it under the current criteria; None says nothing about its mapping.
    """

    external_id: str
    verdict: str
    critique: str = ""
    codes: Sequence[str] = ()
    categories: Sequence[str] | None = None
    reviewer: str = ""
    turns: int | None = None


def visible_reviews(agent: Agent, member: Member) -> QuerySet[Review]:
    """A reviewer sees a review only after reviewing at least the same turns. Owners and admins see all."""
    if member.can_manage:
        return agent.reviews.all()
    own = Review.objects.filter(
        conversation=OuterRef("conversation"), reviewer=member.email, turns__gte=OuterRef("turns")
    )
    return agent.reviews.filter(Exists(own))


def has_reviewed(member: Member, turns: str = "turns") -> Exists:
    """For conversations: whether `member` reviewed as many turns as the named column holds."""
    return Exists(
        Review.objects.filter(conversation=OuterRef("pk"), reviewer=member.email, turns=OuterRef(turns))
    )


def may_see_verdicts(member: Member, conversation: Conversation) -> bool:
    """Whether a grader's verdicts on this conversation may be shown."""
    return (
        member.can_manage
        or conversation.reviews.filter(reviewer=member.email, turns=conversation.turns).exists()
    )


def write_review(actor: Actor, agent: Agent, review: IncomingReview) -> None:
    [result] = store_reviews(actor, agent, [review])
    if isinstance(result, Refused):
        raise result


@transaction.atomic
def store_reviews(actor: Actor, agent: Agent, batch: Sequence[IncomingReview]) -> list[Result]:
    """One result for each item. A reviewer's second review of the same turns replaces their first."""
    agent.lock()
    writer = _Writer(actor, agent, batch)
    results: list[Result] = []
    for incoming in batch:
        try:
            results.append(writer.add(incoming))
        except Refused as refusal:
            results.append(refusal)
    writer.flush()
    record_changes(actor, "review.write", agent, results)
    return results


def summarize(conversation: Conversation, reviews: Iterable[Review]) -> None:
    """Stores what the reviews that saw the most turns say together. `reviews` is all that it has."""
    reviews = list(reviews)
    turns = max((review.turns for review in reviews), default=0)
    verdicts = [review.verdict for review in reviews if review.turns == turns]
    consensus = Consensus.DISPUTED if len(set(verdicts)) > 1 else next(iter(verdicts), Consensus.UNREVIEWED)
    Conversation.objects.filter(pk=conversation.pk).update(
        consensus=consensus, reviewed_turns=turns, review_count=len(verdicts)
    )


class _Writer:
    def __init__(self, actor: Actor, agent: Agent, batch: Sequence[IncomingReview]) -> None:
        self._actor, self._agent = actor, agent
        self._may_import = actor.member_id is None or Member.objects.get(pk=actor.member_id).can_manage
        self._conversations = by_external_id(agent, (incoming.external_id for incoming in batch))
        self._reviews: dict[int, dict[tuple[str, int], Review]] = defaultdict(dict)
        for review in Review.objects.filter(conversation__in=list(self._conversations.values())):
            self._reviews[review.conversation_id][review.reviewer, review.turns] = review
        self._version = agent.current_criteria()
        self._mapped: dict[int, list[str]] = {}
        if self._version:
            prefetch_related_objects([self._version], "categories")
            by_people = self._version.mappings.filter(
                by_model=False, review__conversation__in=list(self._reviews)
            )
            self._mapped = dict(by_people.values_list("review", "keys"))
        self._to_map: dict[int, list[str]] = {}
        self._touched: set[Conversation] = set()

    def add(self, incoming: IncomingReview) -> Change:
        conversation = self._conversations.get(incoming.external_id)
        if conversation is None:
            raise no_such_conversation(incoming.external_id)
        new, keys = self._checked(conversation, incoming), self._keys(incoming)
        reviews = self._reviews[conversation.pk]
        review = reviews.setdefault((new.reviewer, new.turns), new)
        if review is new:
            review.save()
            change = Change.CREATED
        else:
            change = self._revise(review, new, is_alone=len(reviews) == 1)
        if change is not Change.UNCHANGED:
            self._touched.add(conversation)
        if keys is not None and keys != self._mapped.get(review.pk):
            self._to_map[review.pk] = self._mapped[review.pk] = keys
            return Change.UPDATED if change is Change.UNCHANGED else change
        return change

    def _checked(self, conversation: Conversation, incoming: IncomingReview) -> Review:
        reviewer = incoming.reviewer.strip() or self._actor.name
        # Members' addresses are stored in lower case.
        reviewer = reviewer.lower() if "@" in reviewer else reviewer
        is_own = reviewer == self._actor.name
        critique = incoming.critique.replace("\r\n", "\n").strip()
        codes = list(dict.fromkeys(filter(None, (" ".join(code.lower().split()) for code in incoming.codes))))
        turns = conversation.turns if incoming.turns is None else incoming.turns
        if not (is_own or self._may_import):
            raise Invalid({"reviewer": "Only owners and admins import other people's reviews."})
        if len(reviewer) > 254 or not reviewer.isprintable():
            raise Invalid({"reviewer": "Use at most 254 printable characters."})
        if incoming.verdict not in (PASS, FAIL):
            raise Invalid({"verdict": "Choose pass or fail."})
        if len(critique) > LONGEST_CRITIQUE:
            raise Invalid({"critique": f"Write at most {LONGEST_CRITIQUE:,} characters."})
        if len(codes) > MOST_CODES or any(len(code) > LONGEST_CODE for code in codes):
            raise Invalid({"codes": f"Give at most {MOST_CODES}, of up to {LONGEST_CODE} characters each."})
        if any("\0" in text for text in (critique, *codes)):
            raise Refused(HAS_NUL)
        if not 1 <= turns <= conversation.turns:
            raise Invalid({"turns": f"The conversation has turns 1 to {conversation.turns}."})
        return Review(
            agent=self._agent,
            conversation=conversation,
            turns=turns,
            reviewer=reviewer,
            member_id=self._actor.member_id if is_own else None,
            verdict=incoming.verdict,
            critique=critique,
            codes=codes,
        )

    def _keys(self, incoming: IncomingReview) -> list[str] | None:
        if not incoming.categories:
            says_none = incoming.categories is not None and self._version and incoming.verdict == FAIL
            return [] if says_none else None
        if incoming.verdict != FAIL:
            raise Invalid({"categories": "Only a fail is mapped to failure categories."})
        if self._version is None:
            raise Invalid({"categories": "The agent has no criteria yet. Approve them first."})
        return criteria.known_keys(self._version, incoming.categories)

    def _revise(self, review: Review, new: Review, is_alone: bool) -> Change:
        if (review.verdict, review.critique, review.codes) == (new.verdict, new.critique, new.codes):
            return Change.UNCHANGED
        if review.member_id and not new.member_id:
            raise Conflict(f"{review.reviewer} wrote this review in person, and only they can change it.")
        # A model's mapping was made from the old words, and a pass has no categories.
        stale = ReviewMapping.objects.filter(review=review)
        if new.verdict == FAIL:
            stale = stale.filter(by_model=True)
        else:
            self._mapped.pop(review.pk, None)
        stale.delete()
        review.blind &= is_alone or review.verdict == new.verdict
        review.verdict, review.critique, review.codes = new.verdict, new.critique, new.codes
        review.member_id, review.updated_at = new.member_id, timezone.now()
        review.save()
        return Change.UPDATED

    def flush(self) -> None:
        for conversation in self._touched:
            summarize(conversation, self._reviews[conversation.pk].values())
        if self._version and self._to_map:
            criteria.store_mappings(self._version, self._to_map, self._actor.name, by_model=False)
