"""Storing conversations and their outcomes. Sending one again changes nothing, and more turns extend it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any
from unicodedata import normalize

from django.db import transaction
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core import tables
from core.errors import Invalid, NotFound, Refused
from graders import backlog, grades, transcripts
from graders.models import Agent, Consensus, Conversation, Outcome, Transcript
from graders.rollouts import assignments
from graders.splits import is_held_out
from protocols.messages import Message

MOST_METADATA_KEYS = 100
PREVIEW_LENGTH = 120


class Change(StrEnum):
    CREATED = "created"
    EXTENDED = "extended"
    UPDATED = "updated"
    UNCHANGED = "unchanged"


# What became of one item of a batch. A refusal does not stop the others.
Result = Change | Refused


@dataclass(frozen=True)
class Incoming:
    """`metadata` is JSON without U+0000. It and `outcomes` are merged into what is stored."""

    external_id: str
    messages: Sequence[Message]
    metadata: Mapping[str, Any] = field(default_factory=dict)
    outcomes: Mapping[str, bool] = field(default_factory=dict)
    local_only: bool = False


@dataclass(frozen=True)
class IncomingOutcomes:
    external_id: str
    outcomes: Mapping[str, bool]


def find_conversation(agent: Agent, external_id: str) -> Conversation:
    conversation = agent.conversations.filter(external_id=external_id).first()
    if conversation is None:
        raise no_such_conversation(external_id)
    return conversation


def no_such_conversation(external_id: str) -> NotFound:
    return NotFound(f'This agent has no conversation with the id "{external_id[:80]}".')


def by_external_id(agent: Agent, external_ids: Iterable[str]) -> dict[str, Conversation]:
    return {one.external_id: one for one in agent.conversations.filter(external_id__in=set(external_ids))}


def referred_to(agent: Agent, references: Iterable[str]) -> dict[str, Conversation]:
    """By reference. An exact id comes first, but a spreadsheet may have encoded its accents in the other way."""
    spellings = {one: (one, normalize("NFC", one), normalize("NFD", one)) for one in references}
    known = by_external_id(agent, (name for names in spellings.values() for name in names))
    return {one: known[name] for one, names in spellings.items() for name in reversed(names) if name in known}


def declared_outcomes(agent: Agent, reported: Mapping[str, Any]) -> dict[str, bool]:
    """Reads yes and no in their usual spellings. An empty value reports nothing."""
    declared = {tables.column_key(key): key for key in agent.outcome_keys}
    outcomes = {}
    for name, value in reported.items():
        place = f"outcomes.{name[:80]}"
        if tables.column_key(name) not in declared:
            raise Invalid({place: "The agent does not declare this outcome. Add it in the agent's settings."})
        try:
            if (said := tables.yes_no(value)) is not None:
                outcomes[declared[tables.column_key(name)]] = said
        except ValueError as error:
            raise Invalid({place: f"{error}."}) from None
    return outcomes


def store_conversations(actor: Actor, agent: Agent, batch: Sequence[Incoming]) -> list[Result]:
    """One transaction, and one result for each item. Send some hundreds at a time."""
    # Compressing comes first, so that the database is locked for less long.
    packed = [transcripts.stored(incoming.messages) for incoming in batch]
    with transaction.atomic():
        agent.lock()
        writer = _Writer(agent, by_external_id(agent, (incoming.external_id for incoming in batch)))
        results = [writer.add(incoming, *stored) for incoming, stored in zip(batch, packed, strict=True)]
        writer.flush()
        record_changes(actor, "conversation.import", agent, results)
    return results


@transaction.atomic
def store_outcomes(actor: Actor, agent: Agent, batch: Sequence[IncomingOutcomes]) -> list[Result]:
    agent.lock()
    known = referred_to(agent, (incoming.external_id for incoming in batch))
    outcomes = _Outcomes(agent, known.values())
    results: list[Result] = [
        outcomes.report(known[one.external_id], one.outcomes)
        if one.external_id in known
        else no_such_conversation(one.external_id)
        for one in batch
    ]
    outcomes.flush()
    record_changes(actor, "outcome.report", agent, results)
    return results


def record_changes(actor: Actor, action: str, agent: Agent, results: Sequence[Result]) -> None:
    counts = {change.value: results.count(change) for change in Change if change is not Change.UNCHANGED}
    if any(counts.values()):
        audit.record(actor, action, agent.name, **{name: count for name, count in counts.items() if count})


class _Outcomes:
    def __init__(self, agent: Agent, conversations: Iterable[Conversation]) -> None:
        self._agent = agent
        stored = Outcome.objects.filter(conversation__in=list(conversations))
        rows = stored.values_list("conversation__external_id", "key", "value")
        self._values = {(external_id, key): value for external_id, key, value in rows}
        self._changed: dict[tuple[str, str], Outcome] = {}

    def report(self, conversation: Conversation, outcomes: Mapping[str, bool]) -> Change:
        change = Change.UNCHANGED
        for key, value in outcomes.items():
            place = conversation.external_id, key
            if self._values.get(place) != value:
                is_update = place in self._values or change is Change.UPDATED
                change = Change.UPDATED if is_update else Change.CREATED
                self._values[place] = value
                self._changed[place] = Outcome(
                    agent=self._agent, conversation=conversation, key=key, value=value
                )
        return change

    def flush(self) -> None:
        Outcome.objects.bulk_create(
            self._changed.values(),
            update_conflicts=True,
            unique_fields=["conversation", "key"],
            update_fields=["value", "reported_at"],
        )
        grades.copy_outcomes({outcome.conversation_id for outcome in self._changed.values()})


class _Writer:
    """Applies a batch in memory, where one id may come more than once, and then writes it in bulk."""

    def __init__(self, agent: Agent, known: dict[str, Conversation]) -> None:
        self._agent = agent
        self._known = known
        self._outcomes = _Outcomes(agent, known.values())
        self._changed: set[str] = set()
        self._transcripts: dict[str, tuple[Transcript, Sequence[Message]]] = {}
        self._now = timezone.now()

    def add(self, incoming: Incoming, transcript: Transcript, digest: str) -> Result:
        name, change = incoming.external_id, Change.UNCHANGED
        conversation = self._known.get(name)
        if conversation is None:
            conversation = Conversation(agent=self._agent, external_id=name, turns=0, arrived_at=self._now)
            self._known[name] = conversation
        elif digest != conversation.digest and (turn := self._first_difference(conversation, incoming)):
            return Refused(
                f"Turn {turn} differs from that of the conversation already stored under this id. "
                "A conversation can only be extended: give this one an id of its own."
            )
        if len(incoming.messages) > conversation.turns:
            change = Change.EXTENDED if conversation.turns else Change.CREATED
            conversation.turns, conversation.digest = len(incoming.messages), digest
            conversation.extended_at = self._now
            conversation.preview = _preview(incoming.messages)
            self._transcripts[name] = transcript, incoming.messages
        described = self._describe(conversation, incoming)
        if described or change is not Change.UNCHANGED:
            self._changed.add(name)
        reported = self._outcomes.report(conversation, incoming.outcomes) is not Change.UNCHANGED
        return Change.UPDATED if change is Change.UNCHANGED and (described or reported) else change

    def _first_difference(self, conversation: Conversation, incoming: Incoming) -> int:
        if transcripts.digest(incoming.messages[: conversation.turns]) == conversation.digest:
            return 0
        pending = self._transcripts.get(conversation.external_id)
        pairs = zip(
            pending[1] if pending else transcripts.load(conversation), incoming.messages, strict=False
        )
        for turn, (old, new) in enumerate(pairs, 1):
            if transcripts.encode([old]) != transcripts.encode([new]):
                return turn
        return 0

    def _describe(self, conversation: Conversation, incoming: Incoming) -> bool:
        before = conversation.metadata, conversation.local_only
        conversation.metadata = {**conversation.metadata, **incoming.metadata}
        conversation.local_only |= incoming.local_only
        if conversation.consensus == Consensus.UNREVIEWED:
            conversation.held_out = is_held_out(
                conversation.external_id,
                conversation.metadata,
                self._agent.held_out_share,
                self._agent.split_key,
            )
        return before != (conversation.metadata, conversation.local_only)

    def flush(self) -> None:
        changed = [one for name, one in self._known.items() if name in self._changed]
        for conversation in changed:
            if conversation.pk:
                conversation.save()
        Conversation.objects.bulk_create([one for one in changed if not one.pk])
        for name, (transcript, _) in self._transcripts.items():
            transcript.conversation = self._known[name]
        Transcript.objects.bulk_create(
            [transcript for transcript, _ in self._transcripts.values()],
            update_conflicts=True,
            unique_fields=["conversation"],
            update_fields=["search_text", "packed"],
        )
        self._outcomes.flush()
        backlog.arrived(self._agent, [self._known[name] for name in self._transcripts])
        assignments.enrol_sent(self._agent, changed)
        seen = [*self._agent.metadata_keys, *(key for one in changed for key in one.metadata)]
        if (keys := list(dict.fromkeys(seen))[:MOST_METADATA_KEYS]) != self._agent.metadata_keys:
            self._agent.metadata_keys = keys
            self._agent.save(update_fields=["metadata_keys"])


def _preview(messages: Sequence[Message]) -> str:
    opening = next((message.text for message in messages if message.role == "user" and message.text), "")
    return " ".join(opening[:1000].replace("\0", "").split())[:PREVIEW_LENGTH]
