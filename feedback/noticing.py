"""What a finished turn says about itself and about the turn before it. This runs in the gateway."""

from functools import partial

from feedback import meaning, phrases, sampling
from feedback.models import Kind
from feedback.recording import Subject, note
from routing.conversations import Answered
from routing.turns import Turn

_FAILED_TOOL_TURNS = 2


def notice(turn: Turn) -> None:
    """Makes no query, and waits for nothing."""
    settings = turn.runtime.config.middleware
    if settings.feedback.enabled:
        if turn.previous and turn.previous.by_router:
            _about_previous(turn, turn.previous)
        if turn.outcome and (turn.outcome.empty or turn.outcome.malformed_tool_calls):
            _about_itself(turn)
    if settings.judge.enabled:
        sampling.consider(turn)


def _about_previous(turn: Turn, previous: Answered) -> None:
    request, decision = turn.request, turn.decision
    if not (request and decision):
        return
    if request.is_tool_result:
        if request.tool_error_turns >= _FAILED_TOOL_TURNS:
            _blame(turn, previous, Kind.TOOL_ERRORS, "Tools returned errors on two turns in a row.")
        return
    if turn.callout:
        asked = min(decision.tier, turn.runtime.top_tier)
        _blame(turn, previous, Kind.OVERRIDDEN, f"The next message asked for tier {asked}.", asked)
    elif turn.repeats == 1:
        _blame(turn, previous, Kind.RETRIED, "The same prompt was sent again.")
    # A message that was edited or sent again replaces the previous answer, and so is not a reply to it.
    if turn.repeats or request.answers <= previous.position:
        return
    if phrases.is_correction(turn.prompt):
        _blame(turn, previous, Kind.CORRECTED, "The next message reads as a correction.")
    elif meaning.applies_to(turn):
        reason = "The next message reads as a correction (by meaning)."
        subject = _subject(turn, previous)
        needed = subject.one_tier_more(turn.runtime.top_tier)
        meaning.check_later(turn.runtime, turn.prompt, partial(note, subject, Kind.CORRECTED, reason, needed))


def _subject(turn: Turn, previous: Answered) -> Subject:
    route = previous.route or ""
    return Subject(
        previous.id, previous.id, turn.client.name, route, previous.model, previous.tier, previous.model_tier
    )


def _blame(turn: Turn, previous: Answered, kind: Kind, reason: str, needed_tier: int | None = None) -> None:
    subject = _subject(turn, previous)
    note(subject, kind, reason, needed_tier or subject.one_tier_more(turn.runtime.top_tier))


def _about_itself(turn: Turn) -> None:
    decision, offer, outcome = turn.decision, turn.offer, turn.outcome
    if not (turn.by_router and turn.answered and decision and offer and outcome):
        return
    subject = Subject(
        turn.id, turn.task_id, turn.client.name, decision.route or "", offer.name, decision.tier, offer.tier
    )
    needed = subject.one_tier_more(turn.runtime.top_tier)
    if outcome.empty:
        note(subject, Kind.EMPTY_REPLY, "The model answered with nothing.", needed)
    else:
        note(subject, Kind.TOOL_ERRORS, "The model wrote a malformed tool call.", needed)
