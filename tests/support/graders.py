"""Short ways to a published grader, and a scripted model that grades by a marker."""

import json

from graders import aligning, drafts, publishing
from graders.conversations import Incoming, store_conversations
from graders.criteria import approve_criteria
from graders.reviews import IncomingReview, store_reviews
from graders.splits import is_held_out
from protocols.transcripts import read_transcript
from tests.support.agents import exchange
from tests.support.installation import TESTER, run_jobs

RUDE = {"key": "rude", "name": "Rudeness", "definition": "The agent is curt or insulting."}
WRONG = {"key": "wrong", "name": "Wrong facts", "definition": "The agent states something untrue."}
# What the agent says in a conversation that fails.
INSULT = "Look it up yourself."
POLITE = "It left the depot today."
NO_INSULT = {"kind": "neverSays", "value": INSULT}


def verdict(said, reason="Scripted."):
    return json.dumps({"reason": reason, "verdict": said})


def scripted_grader(request):
    """For `provider.respond`."""
    return verdict("fail", "It was curt.") if INSULT in request.last_user_text else verdict("pass")


def ids_in(split, count, prefix):
    """Conversation ids that fall in the split "build" or "held out"."""
    names = (f"{prefix}-{number}" for number in range(10 * count + 50))
    return [name for name in names if is_held_out(name, {}, 0.5) == (split == "held out")][:count]


def add_answers(agent, answers, **fields):
    """A conversation for each id, in which the agent gives that answer to a question of its own."""
    batch = [
        Incoming(name, read_transcript(exchange(f"Where is parcel {name}?", answer)), **fields)
        for name, answer in answers.items()
    ]
    store_conversations(TESTER, agent, batch)
    return list(agent.conversations.filter(external_id__in=answers))


def add_labels(
    agent, fails=20, passes=40, split="held out", prefix="label", key="rude", answer=None, **fields
):
    """Reviewed conversations. Unless `answer` is given, the agent says `INSULT` in exactly those that fail."""
    names = ids_in(split, fails + passes, prefix)
    failing = set(names[:fails])
    add_answers(agent, {name: answer or (INSULT if name in failing else POLITE) for name in names}, **fields)
    reviews = [
        IncomingReview(name, "fail", f"Brushed off {name}.", categories=key and [key], reviewer="reviewer-1")
        if name in failing
        else IncomingReview(name, "pass", f"Helped {name}.", reviewer="reviewer-1")
        for name in names
    ]
    store_reviews(TESTER, agent, reviews)
    return names


def published_grader(agent, key="rude", **draft):
    """Drafts, aligns and publishes, after adding criteria and labels if there are none.

    The default draft is the rule `NO_INSULT`. For `model="t1"`, set `provider.respond = scripted_grader` first.
    """
    if agent.current_criteria() is None:
        approve_criteria(TESTER, agent, [RUDE])
        add_labels(agent)
    drafts.save_draft(TESTER, agent, key, **draft or {"rules": [NO_INSULT]})
    aligning.start_alignment(TESTER, agent)
    run_jobs()
    return publishing.publish(TESTER, agent, key)
