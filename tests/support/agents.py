"""An agent, and short ways to give it conversations and reviews."""

import pytest

from accounts.audit import Actor
from graders.agents import create_agent
from graders.conversations import Change, Incoming, store_conversations
from graders.reviews import IncomingReview, write_review
from protocols.transcripts import read_transcript


def exchange(question="Where is my parcel?", answer="It left the depot today."):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


def add_conversation(agent, external_id, messages=None, **fields):
    """`messages` are in OpenAI's or Anthropic's form. `fields` are `metadata`, `outcomes`, `local_only`."""
    incoming = Incoming(external_id, read_transcript(messages or exchange()), **fields)
    [result] = store_conversations(Actor.command_line(), agent, [incoming])
    assert isinstance(result, Change), result
    return agent.conversations.get(external_id=external_id)


def add_review(agent, external_id, verdict, reviewer="reviewer-1", **fields):
    write_review(
        Actor.command_line(), agent, IncomingReview(external_id, verdict, reviewer=reviewer, **fields)
    )
    return agent.reviews.filter(conversation__external_id=external_id, reviewer=reviewer).latest("turns")


@pytest.fixture
def agent(db):
    outcomes = [{"key": "resolved", "good": True}, {"key": "refunded", "good": False}]
    return create_agent(Actor.command_line(), "helpdesk", outcomes=outcomes)
