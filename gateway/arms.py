"""Gives a captured conversation its rollout's arm, and keeps it there."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from django.db import Error, connection

from core.store import Table
from gateway.capturing import Tape
from graders.models import Capture
from graders.rollouts import assignments
from protocols.errors import ApiError
from protocols.requests import ClientRequest, read_request
from routing import conversations, planning
from routing.arms import draws_candidate
from routing.local_only import is_local_only
from routing.prompts import Typed
from routing.router import Router
from routing.steering import Split
from routing.turns import Turn

# Whether a conversation is in the rollout. Its arm follows from its name.
_TAKES_PART = Table("rollout", 65_536)
# The conversation's name, by the id of one of its answers.
_ANSWERED_IN = Table("rollout-answer", 65_536)
_REMEMBERED_SECONDS = 24 * 3600
_LOOKUP_SECONDS = 1


async def choose(router: Router, turn: Turn, tape: Tape, headers: Mapping[str, str]) -> ClientRequest:
    """Reads the request, and replaces `turn.runtime` if its agent has a rollout."""
    request = read_request(turn.protocol, tape.request, headers)
    arms = turn.client.captured and router.live.arms.get(turn.client.captured.agent)
    if not arms:
        return request
    typed, _ = planning.identify(turn, request, headers)
    await router.catch_up(turn)
    # The configuration in force says what is local-only, and serves it.
    if not await is_local_only(turn, request, typed, router.marks):
        name, opens = await _identify(router, arms.split, turn, tape, request, typed)
        if await _takes_part(router, arms.split, name, turn, tape, opens):
            is_candidate = draws_candidate(arms.split.salt, name, arms.split.share)
            turn.runtime, tape.assignment = arms.candidate if is_candidate else arms.control, name
        elif arms.split.pins_control:
            turn.runtime = arms.control
    turn.callout = None
    # Reading callouts takes them out of the request, and planning has to see them.
    return read_request(turn.protocol, tape.request, headers) if typed.callouts else request


async def _identify(
    router: Router, split: Split, turn: Turn, tape: Tape, request: ClientRequest, typed: Typed
) -> tuple[str, bool]:
    """The conversation's name in the rollout, and whether this request looks like its first."""
    # Not by the system prompt, which many applications write anew for each turn.
    signs = tape.name, turn.session, request.stored_history, typed.first
    known_by = next((f"{kind} {sign}" for kind, sign in enumerate(signs) if sign), "")
    name = conversations.fingerprint(split.salt, turn.client.name, known_by)
    if request.stored_history and request.document.get("previous_response_id"):
        answered = conversations.fingerprint(turn.client.name, request.stored_history)
        return await router.store.get(_ANSWERED_IN, answered) or name, False
    # An application's greeting may come before the first thing typed.
    return name, not request.has_earlier_answer or (len(typed.all()) == 1 and not request.is_tool_result)


async def remember(router: Router, turn: Turn, tape: Tape) -> None:
    """A Responses client may go on with nothing but this answer's id."""
    if turn.outcome and turn.outcome.response_id:
        answered = conversations.fingerprint(turn.client.name, turn.outcome.response_id)
        # The answer is paid for.
        with suppress(ApiError):
            await router.store.set(_ANSWERED_IN, answered, tape.assignment, _REMEMBERED_SECONDS)


async def _takes_part(router: Router, split: Split, name: str, turn: Turn, tape: Tape, opens: bool) -> bool:
    if split.withdrawn:
        return False
    if (known := await router.store.get(_TAKES_PART, name)) is not None:
        return bool(known)
    takes_part = False
    if not opens:
        # It began before the rollout, or before this process did. Only the database can tell which.
        try:
            found = asyncio.to_thread(_past, split, name, turn.client.name, tape.name)
            takes_part, is_captured = await asyncio.wait_for(found, _LOOKUP_SECONDS)
        except (TimeoutError, Error):
            return False
        # Or its history is one that it opens with, such as examples. Only a name can show that.
        if tape.name and not (takes_part or is_captured):
            state = conversations.fingerprint(turn.conversation_key, tape.name)
            opens = not await router.store.get(conversations.CONVERSATIONS, state)
    if opens and turn.choice.housekeeping:
        return False
    if opens and (takes_part := turn.began < split.draws_until):
        assignments.note(split, name, turn.began)
    await router.store.set(_TAKES_PART, name, takes_part, _REMEMBERED_SECONDS)
    return takes_part


def _past(split: Split, name: str, client: str, given_name: str) -> tuple[bool, bool]:
    """Whether it has been assigned, and whether something has been captured under the name that it was given."""
    try:
        namesakes = Capture.objects.filter(agent=split.agent, client=client, name=given_name)
        return assignments.exists(split.rollout, name), bool(given_name) and namesakes.exists()
    finally:
        connection.close()
