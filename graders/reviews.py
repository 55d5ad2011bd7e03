"""Writing reviews, and who may see whose."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, prefetch_related_objects
from django.utils import timezone

from accounts.audit import Actor
from accounts.models import Member
from core.errors import Conflict, Invalid, Refused
from core.uploads import HAS_NUL
from graders import criteria
from graders.conversations import Change, Result, no_such_conversation, record_changes, referred_to
from graders.models import FAIL, PASS, Agent, Consensus, Conversation, Review, ReviewMapping

LONGEST_CRITIQUE = 20_000
MOST_CODES = 30
LONGEST_CODE = 100


@dataclass(frozen=True)
class IncomingReview:
    """With no `reviewer` it is the actor's own, and with no `turns` it is of the whole conversation.

    `categories` maps it under the current criteria; None says nothing about its mapping.
    `mapping_model` and `blind` restore an export: the model that chose the categories, and an unrevised verdict.
    """

    external_id: str
    verdict: str
    critique: str = ""
    codes: Sequence[str] = ()
    categories: Sequence[str] | None = None
    reviewer: str = ""
    turns: int | None = None
    mapping_model: str = ""
    blind: bool = True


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


def _words(review: Review) -> tuple[str, str, list[str]]:
    return review.verdict, review.critique, review.codes


class _Mapping(NamedTuple):
    keys: list[str]
    # Empty for a person's.
    model: str


class _Writer:
    def __init__(self, actor: Actor, agent: Agent, batch: Sequence[IncomingReview]) -> None:
        self._actor, self._agent = actor, agent
        self._may_import = actor.member_id is None or Member.objects.get(pk=actor.member_id).can_manage
        self._conversations = referred_to(agent, (incoming.external_id for incoming in batch))
        self._reviews: dict[int, dict[tuple[str, int], Review]] = defaultdict(dict)
        for review in Review.objects.filter(conversation__in=list(self._conversations.values())):
            self._reviews[review.conversation_id][review.reviewer, review.turns] = review
        self._version = agent.current_criteria()
        self._mapped: dict[int, _Mapping] = {}
        if self._version:
            prefetch_related_objects([self._version], "categories")
            mappings = self._version.mappings.filter(review__conversation__in=list(self._reviews))
            for pk, keys, by_model, name in mappings.values_list("review", "keys", "by_model", "mapped_by"):
                self._mapped[pk] = _Mapping(keys, name if by_model else "")
        self._to_map: set[int] = set()
        self._touched: set[Conversation] = set()

    def add(self, incoming: IncomingReview) -> Change:
        conversation = self._conversations.get(incoming.external_id)
        if conversation is None:
            raise no_such_conversation(incoming.external_id)
        new, keys = self._checked(conversation, incoming), self._keys(incoming)
        reviews = self._reviews[conversation.pk]
        if incoming.turns is None and (new.critique or not new.member_id):
            # A file that is imported again says nothing about the turns that were added since.
            repeated = (
                one for one in reviews.values() if one.reviewer == new.reviewer and _words(one) == _words(new)
            )
            new.turns = max((one.turns for one in repeated), default=new.turns)
        review = reviews.setdefault((new.reviewer, new.turns), new)
        if review is new:
            review.save()
            change = Change.CREATED
        else:
            change = self._revise(review, new, is_alone=len(reviews) == 1)
        if change is not Change.UNCHANGED:
            self._touched.add(conversation)
        if keys is not None and self._map(review, _Mapping(keys, incoming.mapping_model)):
            return Change.UPDATED if change is Change.UNCHANGED else change
        return change

    def _map(self, review: Review, new: _Mapping) -> bool:
        old = self._mapped.get(review.pk)
        if old and (new == old or (new.model and not old.model)):
            return False
        self._mapped[review.pk] = new
        self._to_map.add(review.pk)
        return True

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
        if len(incoming.mapping_model) > 200 or not incoming.mapping_model.isprintable():
            raise Invalid({"mappingModel": "Use at most 200 printable characters."})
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
            blind=incoming.blind,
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
        if _words(review) == _words(new):
            return Change.UNCHANGED
        if review.member_id and not new.member_id:
            raise Conflict(f"{review.reviewer} wrote this review in person, and only they can change it.")
        # A model's mapping was made from the old words, and a pass has no categories.
        stale = ReviewMapping.objects.filter(review=review)
        (stale.filter(by_model=True) if new.verdict == FAIL else stale).delete()
        if (mapping := self._mapped.get(review.pk)) and (mapping.model or new.verdict != FAIL):
            del self._mapped[review.pk]
        review.blind &= is_alone or review.verdict == new.verdict
        review.verdict, review.critique, review.codes = new.verdict, new.critique, new.codes
        review.member_id, review.updated_at = new.member_id, timezone.now()
        review.save()
        return Change.UPDATED

    def flush(self) -> None:
        for conversation in self._touched:
            summarize(conversation, self._reviews[conversation.pk].values())
        by_model: dict[str, dict[int, list[str]]] = defaultdict(dict)
        for pk in self._to_map & self._mapped.keys():
            by_model[self._mapped[pk].model][pk] = self._mapped[pk].keys
        for model, keys in by_model.items():
            assert self._version
            criteria.store_mappings(self._version, keys, model or self._actor.name, by_model=bool(model))
