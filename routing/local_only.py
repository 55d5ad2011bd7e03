"""Decides whether a request is local-only. This outranks every other rule of routing."""

from protocols.requests import ClientRequest
from routing.choices import LOCAL
from routing.classification.decision import Reason
from routing.privacy import Marks
from routing.prompts import Typed
from routing.turns import Turn

# A message that is private only by its company must be this long to be marked; shorter ones are stock phrases.
_DISTINCTIVE = 32


async def is_local_only(turn: Turn, request: ClientRequest, typed: Typed, session: str, marks: Marks) -> bool:
    """Also marks what makes it so, for the requests that will follow or quote this one."""
    config = turn.runtime.config
    asked = any(callout.choice is LOCAL for callout in typed.callouts)
    if not (turn.client.local_only or asked or marks or config.has_local_only_route):
        return False

    conversation, session = f"conversation {turn.conversation_key}", session and f"session {session}"
    known = (
        turn.client.local_only
        or asked
        or bool(session and marks.has(session))
        or (request.has_earlier_answer and marks.has(conversation))
    )
    matched, unsure = [], False
    if config.has_local_only_route:
        # Earlier messages too: they may date from before the route, or from before the client used Turnout.
        for text in [typed.newest] if known else typed.all():
            decision = await turn.runtime.decider.decide(text)
            if decision.reason is Reason.CLASSIFIER_FAILURE:
                unsure = True
                break
            if decision.local_only:
                matched.append(text)
    if not (known or matched or marks.quoted_in([*request.texts(), *typed.with_callouts])):
        return unsure

    marks.mark(conversation)
    if session:
        marks.mark(session)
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
