"""From a grader and a transcript to a verdict, the same way in alignment and in production. Pure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from graders import transcripts
from graders.asking import Question, Reply, tidy
from graders.models import RULED, Cause, State
from graders.specs import Spec
from protocols.messages import Message

_FIELDS = {"reason": {"type": "string"}, "verdict": {"type": "string", "enum": ["pass", "fail"]}}
_LONGEST_REASON = 2000


@dataclass(frozen=True)
class Ruling:
    state: str
    reason: str = ""
    cause: str = ""
    cost: float = 0
    # Whether a model replied, readably or not.
    answered: bool = False


def by_rules(spec: Spec, messages: Sequence[Message]) -> Ruling | None:
    """None if the model has to decide."""
    if breach := spec.breach(transcripts.said_by_agent(messages), transcripts.called_by_agent(messages)):
        return Ruling(State.FAIL, breach)
    return None if spec.model else Ruling(State.PASS, "The agent kept every rule.")


def question(spec: Spec, messages: Sequence[Message], *, local_only: bool) -> Question:
    assert spec.model and spec.provider_model
    material = f"<conversation>\n{transcripts.as_text(messages)}\n</conversation>\n\n{spec.closing}"
    return Question(
        spec.model, spec.provider_model, spec.instructions(), material, _FIELDS, local_only, spec.effort
    )


def from_reply(reply: Reply) -> Ruling:
    document = reply.document or {}
    verdict = tidy(document.get("verdict"), 10).lower()
    if verdict in RULED:
        return Ruling(verdict, tidy(document.get("reason"), _LONGEST_REASON), cost=reply.cost, answered=True)
    cause = reply.cause or Cause.UNREADABLE
    return Ruling(State.NO_VERDICT, reply.text, cause, reply.cost, answered=cause == Cause.UNREADABLE)


def overall(states: Collection[str]) -> str:
    """A fail if any category fails, and a pass if all pass. Otherwise what keeps it from either."""
    for state in (State.FAIL, State.PENDING, State.NO_VERDICT, State.SKIPPED):
        if state in states:
            return state
    return State.PASS if states else State.NO_VERDICT
