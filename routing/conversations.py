"""Routing by the conversation: its key, its floor, and what is remembered between turns. No text is kept."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

from core.store import Table
from routing.classification.decision import Decision, Reason
from routing.configuration.learning import ConversationSettings

CONVERSATIONS = Table("conversation", 32_768)
TOOL_CALLS = Table("tool-call", 32_768)
# The connector that keeps a Responses client's history, by a fingerprint of its id.
KEEPERS = Table("keeper", 32_768)
NAME_HEADER = "x-turnout-conversation"

_MATCHES = (Reason.SEMANTIC_MATCH, Reason.AMBIGUOUS_MATCH_ESCALATION)
_COMPLEX = (Reason.COMPLEXITY_ESCALATION, Reason.COMPLEXITY_SHORT_CIRCUIT)


class Floor(NamedTuple):
    """The hardest recent work. A peak of 0 means that there has been nothing but small talk."""

    peak: int = 0
    easier_turns: int = 0
    route: str | None = None
    capabilities: tuple[str, ...] = ()

    def tier(self, decay_turns: int) -> int:
        return max(1, self.peak - self.easier_turns // decay_turns)


class Answered(NamedTuple):
    """The latest turn that a person started, as it stood after the last answer to it."""

    id: str
    at: float
    prompt_hash: str
    # How many answers the request's history held. The same number again is the same turn again.
    position: int
    repeats: int
    by_router: bool
    route: str | None
    tier: int
    capabilities: tuple[str, ...]
    model: str
    model_tier: int
    input_tokens: int = 0


class Warm(NamedTuple):
    model: str
    tokens: int
    until: float


class Conversation(NamedTuple):
    floor: Floor = Floor()
    last: Answered | None = None
    warm: Warm | None = None

    @classmethod
    def read(cls, stored: list | None, now: float, idle_seconds: float) -> "Conversation":
        if not stored:
            return NEW
        last, warm = stored[1] and Answered(*stored[1]), stored[2] and Warm(*stored[2])
        warm = warm if warm and warm.until > now else None
        # A provider's cache can outlast the idle time-out.
        if not last or now - last.at > idle_seconds:
            return cls(warm=warm)
        return cls(Floor(*stored[0]), last, warm)

    def as_json(self) -> tuple:
        return tuple(self.floor), self.last and tuple(self.last), self.warm and tuple(self.warm)


NEW = Conversation()


def fingerprint(*parts: str) -> str:
    return blake2b("\x1f".join(parts).encode(), digest_size=16).hexdigest()


def key(client: str, session: str, system_text: str, first_typed: str) -> str:
    return fingerprint(client, session, "" if session else system_text, first_typed)


def calls_key(conversation: str, call_ids: Sequence[str]) -> str:
    return f"{conversation[:200]}:{min(call_ids)[:200]}"


def is_short(text: str, settings: ConversationSettings) -> bool:
    return len(text) <= settings.short_follow_up_length and "```" not in text


def follow(
    floor: Floor, own: Decision, *, short: bool, follows: bool, small_talk: bool, decay_turns: int
) -> tuple[Decision, Floor]:
    """The decision for a turn that on its own would get `own`, and the floor after it.

    `follows` says that it matched a route with FollowsConversation.
    """
    raised = Floor(own.tier, 0, own.route, tuple(own.capabilities))
    if not floor.peak:
        return own, floor if small_talk else raised

    tier = floor.tier(decay_turns)
    held = replace(own, tier=tier, reason=Reason.CONVERSATION_FLOOR)
    if short or follows:
        # Falling back says only that "yes" resembles nothing; a match is evidence of harder work.
        evidence = own.reason in _COMPLEX or (own.reason in _MATCHES and not follows)
        if evidence and own.tier > tier:
            return own, raised
        if evidence and own.tier == tier:
            return own, floor
        capabilities = own.capabilities | frozenset(floor.capabilities)
        if not own.local_only and own.route != floor.route:
            # The score is that of another route than the one that it is counted under.
            held = replace(held, route=floor.route, similarity=None)
        return replace(held, capabilities=capabilities), floor

    if own.tier > tier or own.tier >= floor.peak:
        return own, raised
    return own if own.tier == tier else held, floor._replace(easier_turns=floor.easier_turns + 1)
