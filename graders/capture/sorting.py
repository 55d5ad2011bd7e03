"""Sorts recorded requests into captures. A capture only grows: whatever does not continue it starts another."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import orjson
import zstandard
from django.db import transaction

from core.errors import Refused
from graders import transcripts
from graders.capture import batches, lineage
from graders.capture.batches import AGENT_SPAN, SPAN, Recorded
from graders.capture.masking import masked_json, masked_messages
from graders.conversations import MOST_METADATA_KEYS
from graders.models import Agent, Capture, CaptureBatch, CapturedTurn
from protocols import messages as neutral
from protocols.dialects import DIALECTS
from protocols.messages import Message, Text
from protocols.relays import read_answer
from protocols.responses.survey import survey_request
from protocols.wire import Protocol
from routing.configuration import versions
from routing.conversations import fingerprint

logger = logging.getLogger(__name__)

# How many of a request's answers may be ones that were not recorded, such as cancelled ones.
_MOST_MISSED = 8
_MOST_BATCHES, _MOST_BYTES = 100, 64 * 2**20
_TRACE_ID_LENGTH = 32


@dataclass(frozen=True)
class _Read:
    record: Recorded
    # The request's messages, then the answer.
    messages: list[Message]
    answers: list[lineage.Answered]
    opening: str
    system_prompt: str
    # Where the provider keeps the history: the `stored_as` of the turn before, and of this one.
    follows: str
    stored_as: str


def sort_batches(stored_before: datetime) -> int:
    """Works through the oldest batches, and returns how many. Only one worker may do so at a time."""
    waiting = CaptureBatch.objects.filter(created_at__lte=stored_before).order_by("created_at")
    records: list[Recorded] = []
    taken, size = [], 0
    for pk in waiting.values_list("pk", flat=True)[:_MOST_BATCHES]:
        taken.append(pk)
        try:
            found = [record for batch in waiting.filter(pk=pk) for record in batches.opened(batch)]
        except Refused:
            logger.error("Captured requests were dropped: they were encrypted under another secret key")
            continue
        records += found
        if (size := size + sum(len(one.request) + len(one.answer) for one in found)) > _MOST_BYTES:
            break
    injected_tags = versions.current().config.injected_tags if records else ()
    for record in sorted(records, key=lambda one: one.ended):
        try:
            read = _read(record, injected_tags)
        except Exception as error:
            # One request must not hold up the queue. The error's words could quote it.
            logger.error("Request %s could not be captured: %s", record.id, type(error).__name__)
        else:
            _add(read)
    CaptureBatch.objects.filter(pk__in=taken).delete()
    return len(taken)


def _read(record: Recorded, injected_tags: Sequence[str]) -> _Read:
    request, follows, stored_as = orjson.loads(record.request), "", record.response_id
    if record.form in (SPAN, AGENT_SPAN):
        messages = neutral.from_json([*request, *orjson.loads(record.answer)])
    else:
        protocol = Protocol(record.form)
        answer = read_answer(protocol, record.answer, streamed=record.streamed)
        messages = [*DIALECTS[protocol].read_messages(request), answer]
        if protocol is Protocol.RESPONSES:
            follows = survey_request(request).stored_history
            stored_as = follows if request.get("conversation") else stored_as
    scope = fingerprint(str(record.agent), record.client, record.name or record.session)
    return _Read(
        record,
        messages,
        lineage.answers(scope, messages, injected_tags),
        lineage.opening(messages, injected_tags),
        lineage.system_prompt(messages),
        *(id and fingerprint(str(record.agent), record.client, id) for id in (follows, stored_as)),
    )


@transaction.atomic
def _add(read: _Read) -> None:
    record, last = read.record, read.answers[-1]
    agent = Agent.objects.select_for_update(no_key=True).filter(pk=record.agent).first()
    if agent is None or _is_known(record):
        return
    ended = datetime.fromtimestamp(record.ended, UTC)
    place = _place_for(read)
    capture = place.capture
    capture.began_at = capture.began_at or ended
    # Retrieved facts often come in the system prompt, and a grader needs them to judge the answer.
    changed, capture.system_lines = lineage.new_lines(read.system_prompt, bytes(capture.system_lines))
    notes = [Message("system", (Text(changed),))] if place.start and changed else []
    added = [*place.messages, *masked_messages([*notes, *read.messages[place.start :]])]

    capture.message_count += len(added)
    capture.request_count += 1
    capture.history, capture.last_answer = last.history, last.answer
    capture.local_only |= record.local_only
    capture.assignment = capture.assignment or record.assignment
    metadata = capture.metadata | masked_json(record.metadata)
    capture.metadata = dict(list(metadata.items())[:MOST_METADATA_KEYS])
    capture.active_at = ended
    # From now, not from `ended`: after a backlog, the turns that follow may still be in the queue.
    capture.closes_at = datetime.now(UTC) + timedelta(seconds=record.idle_seconds)
    capture.save()
    for turn in place.turns:
        turn.pk, turn.capture, turn.inherited, turn.added = None, capture, True, None
    own = CapturedTurn(
        capture=capture,
        request_id=record.id,
        position=capture.message_count,
        is_agent_span=record.form == AGENT_SPAN,
        config_version=record.config_version,
        route=record.route,
        model=record.model,
        cost=record.cost,
        history=last.history,
        stored_as=read.stored_as,
        added=zstandard.compress(transcripts.encode(added), 1),
    )
    CapturedTurn.objects.bulk_create([*place.turns, own])


def _is_known(record: Recorded) -> bool:
    turns = CapturedTurn.objects.filter(capture__agent=record.agent)
    if record.form == AGENT_SPAN:
        trace = record.id[:_TRACE_ID_LENGTH]
        if turns.filter(request_id__range=(trace + "0" * 16, trace + "f" * 16), is_agent_span=False).exists():
            return True
    return turns.filter(request_id=record.id).exists()


@dataclass(frozen=True)
class _Place:
    """Where a request goes. Its first `start` messages are there already."""

    capture: Capture
    start: int = 0
    # What a new branch takes over.
    messages: Sequence[Message] = ()
    turns: Sequence[CapturedTurn] = ()


def _place_for(read: _Read) -> _Place:
    record = read.record
    fresh = Capture(agent_id=record.agent, client=record.client, name=record.name, opening=read.opening)
    if read.follows and (
        before := CapturedTurn.objects.filter(stored_as=read.follows, inherited=False).last()
    ):
        start = next(index for index, message in enumerate(read.messages) if message.role != "system")
        is_last = before.position == before.capture.message_count
        return _Place(before.capture, start) if is_last else _branch(fresh, before, start)
    for answered in reversed(read.answers[-_MOST_MISSED - 1 : -1]):
        ending_here = Capture.objects.filter(history=answered.history)
        if capture := ending_here.filter(opening=read.opening).last():
            return _Place(capture, answered.position)
        # A sibling with the same system prompt is a likelier parent than a stranger that ends here.
        passed_here = CapturedTurn.objects.filter(history=answered.history).select_related("capture")
        turn = passed_here.filter(capture__opening=read.opening).last()
        if not turn and (capture := ending_here.first()):
            return _Place(capture, answered.position)
        if turn := turn or passed_here.last():
            return _branch(fresh, turn, answered.position)
        # A client that trims or rewrites its history can be followed only if it names the conversation.
        namesakes = Capture.objects.filter(agent=record.agent, client=record.client, name=record.name)
        if record.name and (capture := namesakes.filter(last_answer=answered.answer).last()):
            return _Place(capture, answered.position)
    return _Place(fresh)


def _branch(branch: Capture, at: CapturedTurn, start: int) -> _Place:
    parent = at.capture
    turns = list(parent.requests.filter(position__lte=at.position).defer("added").order_by("position"))
    branch.opening, branch.began_at, branch.request_count = parent.opening, parent.began_at, len(turns)
    branch.local_only, branch.metadata = parent.local_only, parent.metadata
    branch.system_lines, branch.assignment = parent.system_lines, parent.assignment
    return _Place(branch, start, messages_of(parent)[: at.position], turns)


def messages_of(capture: Capture) -> list[Message]:
    unstored: list[Message] = []
    for added in capture.requests.exclude(added=None).order_by("position").values_list("added", flat=True):
        unstored += neutral.from_json(orjson.loads(zstandard.decompress(added or b"")))
    stored = transcripts.load(capture.conversation) if capture.conversation else []
    # An import may have extended the conversation past the turns that came from this capture.
    return stored[: capture.message_count - len(unstored)] + unstored
