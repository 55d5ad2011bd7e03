"""Decides whether a request is local-only. This outranks every other rule of routing."""

import asyncio
import re

from protocols.requests import ClientRequest
from routing.choices import LOCAL, LOCAL_WORD
from routing.classification.decision import Decision, Reason
from routing.conversations import fingerprint
from routing.privacy import Marks
from routing.prompts import Typed
from routing.turns import Privacy, Turn

# Text must be this long to tell one conversation from another; what is shorter is a stock phrase.
_DISTINCTIVE = 32
_QUOTED_CALLOUT = re.compile(rf"(?<![\w.@-]){LOCAL_WORD}", re.IGNORECASE)


async def is_local_only(turn: Turn, request: ClientRequest, typed: Typed, marks: Marks) -> bool:
    """Sets `turn.privacy`, and marks what makes it so, for the requests that will follow or quote this one."""
    asked = any(callout.choice is LOCAL for callout in typed.callouts)
    if turn.client.local_only or asked or marks or turn.runtime.config.has_local_only_route:
        turn.privacy = await _privacy(turn, request, typed, marks, asked)
    # A client may ask for a message's title before it sends the message, so before that has been marked.
    if not turn.privacy and turn.choice.housekeeping and any(map(_QUOTED_CALLOUT.search, typed.all())):
        turn.privacy = Privacy("Callout")
    if not turn.privacy and marks.may_be_incomplete:
        turn.privacy = Privacy("Outage")
    return turn.privacy is not None


async def _privacy(
    turn: Turn, request: ClientRequest, typed: Typed, marks: Marks, asked: bool
) -> Privacy | None:
    shared = [f"session {turn.session}"] if turn.session else []
    shared += [history_mark(request.stored_history)] if request.stored_history else []
    openings, distinctive = _openings(turn, typed)
    continued = openings if request.has_earlier_answer else []
    earlier = marks.origins(*shared, *(f"conversation {opening}" for opening in continued))
    known = bool(turn.client.local_only or asked or earlier)
    matched, unsure = await _matched(turn, typed, known)
    if not (known or matched):
        earlier = marks.origins(*(f"quoting {opening}" for opening in continued))
        if not (earlier := earlier or await _quotes(request, typed, marks)):
            return Privacy("ClassifierFailure") if unsure else None

    own = []
    for text in matched:
        own.append(_origin(f"matched {fingerprint(text)}", turn, marks))
        marks.mark_message(text, own[-1])
    if turn.client.local_only or asked:
        own.append(_origin(f"declared {openings[-1]}", turn, marks))
    for text, callout in zip(typed.with_callouts, typed.callouts, strict=True):
        if callout.choice is LOCAL:
            marks.mark_message(text, own[-1])
            marks.mark_message(text.removeprefix(callout.spelling), own[-1], _DISTINCTIVE)
    # A conversation that only quotes a marked message marks none of its own, or marks would spread without end.
    # One that is just "@local hi" so far looks like any "hi", and has its callout to show next time.
    if distinctive or not asked:
        shared.append(f"{'conversation' if known or matched else 'quoting'} {openings[-1]}")
    for origin in own or [max(earlier) or turn.id]:
        for name in shared:
            marks.mark(name, origin)
        # A session's mark covers all its requests. Those include its client's fixed prompts, which if marked
        # would make every other session local too.
        if known and not turn.session:
            marks.mark_message(typed.newest, origin, _DISTINCTIVE)

    origins = sorted({*earlier, *own} - {""})
    if turn.client.local_only or asked:
        return Privacy("Key" if turn.client.local_only else "Callout", origins)
    if matched:
        match = next(reversed(matched.values())).private_match
        return Privacy("Route", origins, *match) if match else Privacy("TooLong", origins)
    return Privacy("Earlier" if known else "Quote", origins)


def _origin(reason: str, turn: Turn, marks: Marks) -> str:
    """The first request that was local-only for this reason. A later reason outlasts the lifting of this one."""
    origin = min(marks.origins(reason), default=turn.id)
    marks.mark(reason, origin)
    return origin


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


async def _matched(turn: Turn, typed: Typed, known: bool) -> tuple[dict[str, Decision], bool]:
    """The messages that match a local-only route, and whether the classifier failed on one."""
    matched: dict[str, Decision] = {}
    if turn.runtime.config.has_local_only_route:
        # Earlier messages too: they may date from before the route, or from before the client used Turnout.
        for text in [typed.newest] if known else typed.all():
            decision = await turn.runtime.decider.decide(text)
            if decision.reason is Reason.CLASSIFIER_FAILURE:
                return matched, True
            if decision.local_only:
                matched[text] = decision
    return matched, False


async def _quotes(request: ClientRequest, typed: Typed, marks: Marks) -> list[str]:
    def search() -> list[str]:
        return marks.quoted_in([*request.texts(), *typed.with_callouts])

    return await asyncio.to_thread(search) if request.is_large else search()
