"""A synthetic agent: conversations with reviews, published graders, verdicts, outcomes and a rollout."""

import random
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from accounts.audit import Actor
from benchmarks import importing
from core import jobs
from graders import aligning, drafts, grades, publishing, transcripts
from graders.agents import create_agent
from graders.criteria import approve_criteria
from graders.models import Agent, Arm, Assignment, Conversation, Outcome, State, Transcript, Verdict
from graders.models.conversations import SHUFFLE_RANGE
from graders.reviews import IncomingReview, store_reviews
from graders.rollouts import actions as rollouts
from protocols.transcripts import read_transcript

AGENT = "helpdesk"
CONVERSATIONS = 100_000
GRADED = ("rude", "wrong", "gave-up")
# Published too, but it has seen no conversation yet.
NEW_GRADER = "off-topic"
_KEYS = (*GRADED, NEW_GRADER)
_ACTOR = Actor.command_line()
_BATCH = 2000
# This many different transcripts are used in turn. One in five has a fault.
_DIFFERENT = 499


def _fault(number: int) -> str | None:
    place = number % _DIFFERENT % (5 * len(_KEYS))
    return _KEYS[place] if place < len(_KEYS) else None


def fill(size: float) -> None:
    draw = random.Random(3)
    outcomes = [{"key": "resolved", "good": True}, {"key": "refunded", "good": False}]
    agent = create_agent(_ACTOR, AGENT, outcomes=outcomes)
    approve_criteria(_ACTOR, agent, [{"key": key, "name": key, "definition": "Synthetic."} for key in _KEYS])
    conversations = _add_conversations(agent, round(CONVERSATIONS * size), draw)
    _add_reviews(agent, conversations, draw)
    for key in _KEYS:
        drafts.save_draft(_ACTOR, agent, key, rules=[{"kind": "neverSays", "value": f"[{key}]"}])
    jobs.execute(aligning.start_alignment(_ACTOR, agent).pk)
    for key in _KEYS:
        publishing.publish(_ACTOR, agent, key)
    # Half of the reviews count as written since the drafts, so that they measure the graders anew.
    agent.reviews.filter(conversation__shuffle__lt=SHUFFLE_RANGE // 2).update(created_at=timezone.now())
    _add_verdicts(agent, conversations)
    _add_rollout(agent, conversations, draw)


def _add_conversations(agent: Agent, count: int, draw: random.Random) -> list[Conversation]:
    kinds = []
    for number, given in enumerate(importing.conversations(_DIFFERENT)):
        given["messages"][-1]["content"] += f" [{_fault(number) or 'fine'}]"
        messages = read_transcript(given["messages"])
        kinds.append((*transcripts.stored(messages), len(messages), messages[1].text[:120]))
    step, now, conversations = timedelta(days=30) / count, timezone.now(), []
    for start in range(0, count, _BATCH):
        batch, texts = [], []
        for number in range(start, min(start + _BATCH, count)):
            transcript, digest, turns, preview = kinds[number % _DIFFERENT]
            at = now - (count - number) * step
            one = Conversation(agent=agent, external_id=f"c-{number}", held_out=draw.random() < 0.5)
            one.turns, one.digest, one.preview, one.arrived_at, one.extended_at = (
                turns,
                digest,
                preview,
                at,
                at,
            )
            one.metadata = {
                "plan": draw.choice(["free", "team"]),
                "customer": f"u-{draw.randrange(count // 20)}",
            }
            batch.append(one)
            texts.append(
                Transcript(conversation=one, search_text=transcript.search_text, packed=transcript.packed)
            )
        with transaction.atomic():
            conversations += Conversation.objects.bulk_create(batch)
            Transcript.objects.bulk_create(texts)
            Outcome.objects.bulk_create(
                Outcome(agent=agent, conversation=one, key=key, value=draw.random() < rate)
                for one in batch
                for key, rate, reported in (("resolved", 0.7, 1), ("refunded", 0.1, 0.5))
                if draw.random() < reported
            )
    agent.metadata_keys = ["plan", "customer"]
    agent.save()
    return conversations


def _add_reviews(agent: Agent, conversations: Sequence[Conversation], draw: random.Random) -> None:
    """Two reviewers, on one conversation in twenty, and no fewer than a grader needs. Now and then they err."""
    reviews = []
    for number in draw.sample(range(len(conversations)), max(1600, len(conversations) // 20)):
        for reviewer in ("reviewer-1", "reviewer-2"):
            fault = _fault(number) if draw.random() > 0.03 else draw.choice([None, *_KEYS])
            verdict, keys = ("fail", [fault]) if fault else ("pass", None)
            reviews.append(IncomingReview(f"c-{number}", verdict, f"Synthetic {number}.", (), keys, reviewer))
    for start in range(0, len(reviews), 500):
        store_reviews(_ACTOR, agent, reviews[start : start + 500])


def _add_verdicts(agent: Agent, conversations: Sequence[Conversation]) -> None:
    graders = list(agent.graders.filter(key__in=GRADED))
    for start in range(0, len(conversations), _BATCH):
        batch = conversations[start : start + _BATCH]
        with transaction.atomic():
            Verdict.objects.bulk_create(
                Verdict(
                    agent_id=agent.pk,
                    grader_id=grader.pk,
                    conversation_id=one.pk,
                    turns=one.turns,
                    day=one.arrived_at.date(),
                    state=State.FAIL if _fault(number) == grader.key else State.PASS,
                    judged_at=one.arrived_at,
                    reason="A synthetic reason, of about the length that a model gives for its verdict. " * 2,
                )
                for number, one in enumerate(batch, start)
                for grader in graders
            )
            grades.sum_up(agent, {one.pk for one in batch})


def _add_rollout(agent: Agent, conversations: Sequence[Conversation], draw: random.Random) -> None:
    """Over the newer half, with a margin so narrow that it goes on running."""
    rollout = rollouts.start(_ACTOR, agent, "old", "new", 0.5, 0.001, [{"key": "resolved"}])
    half = len(conversations) // 2
    Assignment.objects.bulk_create(
        (
            Assignment(
                rollout=rollout,
                name=one.external_id,
                arm=draw.choice(Arm.values),
                assigned_at=one.arrived_at,
                conversation=one,
                seconds_to_arrive=draw.uniform(5, 100),
                state=State.FAIL if _fault(number) else State.PASS,
                cost=draw.uniform(0.001, 0.1),
            )
            for number, one in enumerate(conversations[half:], half)
        ),
        _BATCH,
    )
    rollouts.look_at_all()
