"""Decides whether a request is local-only. This outranks every other rule of routing."""

import asyncio
import re

from protocols.requests import ClientRequest
from routing.choices import LOCAL
from routing.classification.decision import Reason
from routing.conversations import fingerprint
from routing.privacy import Marks
from routing.prompts import Typed
from routing.turns import Turn

# Text must be this long to tell one conversation from another; what is shorter is a stock phrase.
_DISTINCTIVE = 32
_QUOTED_CALLOUT = re.compile(r"(?<![\w.@-])@local(?![\w/-]|\.\w)", re.IGNORECASE)


async def is_local_only(turn: Turn, request: ClientRequest, typed: Typed, marks: Marks) -> bool:
    """Also marks what makes it so, for the requests that will follow or quote this one."""
    # A client may ask for a message's title before it sends the message, so before that has been marked.
    quotes_callout = turn.choice.housekeeping and any(map(_QUOTED_CALLOUT.search, typed.all()))
    asked = any(callout.choice is LOCAL for callout in typed.callouts)
    if not (turn.client.local_only or asked or marks or turn.runtime.config.has_local_only_route):
        return quotes_callout

    session = turn.session and f"session {turn.session}"
    openings, distinctive = _openings(turn, typed)
    continued = openings if request.has_earlier_answer else []
    known = (
        turn.client.local_only
        or asked
        or bool(session and marks.has(session))
        or bool(request.stored_history and marks.has(history_mark(request.stored_history)))
        or any(marks.has(f"conversation {opening}") for opening in continued)
    )
    matched, unsure = await _matched(turn, typed, known)
    if not (
        known
        or matched
        or any(marks.has(f"quoting {opening}") for opening in continued)
        or await _quotes(request, typed, marks)
    ):
        return unsure or quotes_callout

    # A conversation that only quotes a marked message marks none of its own, or marks would spread without end.
    # One that is just "@local hi" so far looks like any "hi", and has its callout to show next time.
    if distinctive or not asked:
        marks.mark(f"{'conversation' if known or matched else 'quoting'} {openings[-1]}")
    if session:
        marks.mark(session)
    if request.stored_history:
        marks.mark(history_mark(request.stored_history))
    for text in matched:
        marks.mark_message(text)
    for text, callout in zip(typed.with_callouts, typed.callouts, strict=True):
        if callout.choice is LOCAL:
            marks.mark_message(text)
            marks.mark_message(text.removeprefix(callout.spelling), _DISTINCTIVE)
    # A session's mark covers all its requests. Those include its client's fixed prompts, which if marked
    # would make every other session local too.
    if known and not session:
        marks.mark_message(typed.newest, _DISTINCTIVE)
    return True


def history_mark(stored_history: str) -> str:
    return f"history {stored_history}"


def _openings(turn: Turn, typed: Typed) -> tuple[list[str], bool]:
    """The conversation's key, extended message by message until it is distinctive, and whether it got there.

    Many conversations open with "hi", and one of them turning private must not take the others with it.
    """
    openings, length = [turn.conversation_key], len(typed.first)
    if turn.session or length >= _DISTINCTIVE:
        return openings, True
    for text in typed.all()[1:]:
        openings.append(fingerprint(openings[-1], text))
        if (length := length + len(text)) >= _DISTINCTIVE:
            return openings, True
    return openings, False


async def _matched(turn: Turn, typed: Typed, known: bool) -> tuple[list[str], bool]:
    """The messages that match a local-only route, and whether the classifier failed on one."""
    matched: list[str] = []
    if turn.runtime.config.has_local_only_route:
        # Earlier messages too: they may date from before the route, or from before the client used Turnout.
        for text in [typed.newest] if known else typed.all():
            decision = await turn.runtime.decider.decide(text)
            if decision.reason is Reason.CLASSIFIER_FAILURE:
                return matched, True
            if decision.local_only:
                matched.append(text)
    return matched, False


async def _quotes(request: ClientRequest, typed: Typed, marks: Marks) -> bool:
    def search() -> bool:
        return marks.quoted_in([*request.texts(), *typed.with_callouts])

    return await asyncio.to_thread(search) if request.is_large else search()
