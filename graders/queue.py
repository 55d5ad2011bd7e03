"""Which conversation a reviewer gets next. The draw is random, so that the labels are a fair sample."""

from collections import Counter

from accounts.models import Member
from graders.models import FAIL, PASS, Agent, Consensus, Conversation
from graders.models.conversations import random_position
from graders.reviews import has_reviewed, visible_reviews


def next_to_review(
    agent: Agent, member: Member, *, second_opinion: bool = False, held_out_only: bool = False, skip: int = 0
) -> Conversation | None:
    """One that no one has reviewed or, for a `second_opinion`, one that lacks only this member's review."""
    waiting = agent.conversations.exclude(pk=skip)
    if held_out_only:
        waiting = waiting.filter(held_out=True)
    if second_opinion:
        reviewed = waiting.filter(consensus__in=[PASS, FAIL, Consensus.DISPUTED])
        return reviewed.exclude(has_reviewed(member)).order_by("?").first()
    waiting = waiting.filter(consensus=Consensus.UNREVIEWED).order_by("shuffle")
    # Each draw starts at a place of its own, so that people who review at once get different ones.
    return waiting.filter(shuffle__gte=random_position()).first() or waiting.first()


def usual_codes(agent: Agent, member: Member) -> list[str]:
    """The codes of recent reviews that this member may see, commonest first, to keep spellings alike."""
    recent = visible_reviews(agent, member).order_by("-pk").values_list("codes", flat=True)[:1000]
    return [code for code, _ in Counter(code for codes in recent for code in codes).most_common(50)]
