"""From a request to a decision and a ranking of models."""

from collections.abc import Mapping
from dataclasses import replace
from random import random

from core.store import Store
from protocols.requests import ClientRequest
from routing import choices, conversations, selection
from routing.choices import Choice
from routing.classification.decision import Decision, Reason
from routing.conversations import CONVERSATIONS, TOOL_CALLS, Answered, Conversation, Floor
from routing.health import Health
from routing.local_only import is_local_only
from routing.privacy import Marks
from routing.prompts import Typed
from routing.steering import Steering
from routing.turns import Turn

_SMALL_TALK = "smalltalk"
_TOOLS, _VISION = frozenset({"tools"}), frozenset({"vision"})


def identify(turn: Turn, request: ClientRequest, headers: Mapping[str, str]) -> tuple[Typed, Reason]:
    """Sets what `is_local_only` needs. The reason is the one to give if the client's choice settles the tier."""
    runtime, settings = turn.runtime, turn.runtime.config.middleware.conversation
    typed = Typed(request, runtime.names, runtime.config.injected_tags)
    if request.is_tool_result and typed.interrupts(request):
        request.is_tool_result = False
    turn.session = session = next((headers[name] for name in settings.session_header if name in headers), "")
    turn.prompt, turn.prompt_hash = typed.newest, conversations.fingerprint(typed.newest)
    turn.conversation_key = conversations.key(turn.client.name, session, request.system_text, typed.first)
    return typed, _choose(turn, request, typed, headers)


async def decide(
    turn: Turn, request: ClientRequest, headers: Mapping[str, str], store: Store, marks: Marks
) -> None:
    """Sets `turn.decision`, and what it was made from."""
    typed, reason = identify(turn, request, headers)
    local_only = await is_local_only(turn, request, typed, marks)
    if name := headers.get(conversations.NAME_HEADER):
        # Conversations that open alike are not each other's retries, and may be in different arms of a rollout.
        turn.conversation_key = conversations.fingerprint(turn.conversation_key, name)
    if turn.choice.housekeeping:
        # A side task may open with the same words as the conversation, and must leave that one's state alone.
        turn.conversation_key = conversations.fingerprint(turn.conversation_key, "housekeeping")
    await _recall(turn, request, store)

    previous, choice = turn.previous, turn.choice
    if request.is_tool_result and previous and not (choice.model or choice.housekeeping):
        capabilities = frozenset(previous.capabilities)
        decision = Decision(
            previous.tier, previous.route, Reason.CONVERSATION_AFFINITY, capabilities=capabilities
        )
        turn.by_router = previous.by_router
    elif choice.is_explicit and not (local_only and choice.model and not _is_local(turn, choice.model)):
        decision = Decision(_tier_of(turn, choice), None, reason)
    else:
        decision = await _routed(turn, local_only)
        turn.by_router = not choice.is_explicit
    turn.decision = (
        decision if decision.local_only == local_only else replace(decision, local_only=local_only)
    )


def _choose(turn: Turn, request: ClientRequest, typed: Typed, headers: Mapping[str, str]) -> Reason:
    """Sets `turn.choice`, and returns the reason to give if that choice settles the tier."""
    turn.choice = turn.runtime.names.choice(request.model)
    if headers.get("x-claude-code-request-class") == "auxiliary" and not turn.choice.model:
        turn.choice = choices.HOUSEKEEPING
    if turn.choice.housekeeping:
        return Reason.CLIENT_HOUSEKEEPING
    if typed.callouts and (called := choices.standing(typed.callouts)).is_explicit:
        turn.choice = called
        if typed.newest_callout and typed.newest_callout.choice is called and not request.is_tool_result:
            turn.callout = called
        return Reason.EXPLICIT_CALLOUT
    return Reason.MODEL_OVERRIDE


def _is_local(turn: Turn, model: str) -> bool:
    return any(offer.name == model and offer.is_local for offer in turn.runtime.offers)


def _tier_of(turn: Turn, choice: Choice) -> int:
    if choice.model:
        return turn.runtime.tier_of(choice.model)
    return choice.tier or (turn.runtime.top_tier if choice.strategy == "auto:best" else 1)


async def _recall(turn: Turn, request: ClientRequest, store: Store) -> None:
    """Finds the conversation, and the turn that this one follows, repeats or returns tool results for."""
    config = turn.runtime.config.middleware
    stored = await store.get(CONVERSATIONS, turn.conversation_key)
    conversation = Conversation.read(stored, turn.began, turn.runtime.idle_seconds)
    last, turn.first_turn = conversation.last, not request.has_earlier_answer
    if not turn.first_turn:
        turn.conversation, turn.floor, turn.previous = conversation, conversation.floor, last

    if request.stored_history:
        turn.keeper = await store.get(
            conversations.KEEPERS, conversations.fingerprint(request.stored_history)
        )
    if request.is_tool_result:
        # Two conversations that opened alike share a key, but not the ids of their tool calls.
        key = conversations.calls_key(
            request.stored_history or turn.conversation_key, request.tool_result_ids
        )
        if issuer := await store.get(TOOL_CALLS, key):
            turn.previous = Answered(*issuer)
    elif (
        last
        and last.prompt_hash == turn.asked_hash
        and turn.began - last.at <= config.retry_escalation.window.total_seconds()
        and (
            last.position == 0
            if turn.first_turn
            else not conversations.is_short(turn.prompt, config.conversation)
        )
    ):
        turn.previous, turn.repeats = last, last.repeats + 1


async def _routed(turn: Turn, local_only: bool) -> Decision:
    runtime = turn.runtime
    config, previous = runtime.config, turn.previous
    if local_only and config.embeddings.is_remote:
        # The embedder may not see it, so it matches nothing.
        decision = Decision(config.fallback_tier, None, Reason.NO_MATCH_FALLBACK)
    else:
        decision = await runtime.decider.decide(turn.prompt)

    settings = config.middleware.conversation
    if settings.enabled:
        route = runtime.routes.get(decision.route or "")
        short = conversations.is_short(turn.prompt, settings)
        named_small_talk = decision.route == _SMALL_TALK if _SMALL_TALK in runtime.routes else short
        decision, floor = conversations.follow(
            turn.floor,
            decision,
            short=short,
            follows=bool(route and route.follows_conversation),
            small_talk=decision.tier == 1 and named_small_talk,
            decay_turns=settings.decay_turns,
        )
        # The same turn sent again is not one more easy turn.
        turn.floor = _at_least(floor, turn.floor) if turn.repeats else floor

    if turn.repeats and previous and config.middleware.retry_escalation.enabled:
        # A prompt that the strongest model answered stays up there.
        tier = min(previous.model_tier + 1, runtime.top_tier)
        if tier > decision.tier and (tier > previous.model_tier or previous.repeats):
            return replace(decision, tier=tier, reason=Reason.RETRY_ESCALATION)
    return decision


def _at_least(floor: Floor, before: Floor) -> Floor:
    return floor._replace(easier_turns=min(floor.easier_turns, before.easier_turns))


def rank(turn: Turn, request: ClientRequest, decision: Decision, steering: Steering, health: Health) -> None:
    """Sets `turn.ranking`. Raises `ApiError` if no model may serve."""
    runtime, choice = turn.runtime, turn.choice
    config, settings = runtime.config, runtime.config.middleware.conversation
    need = selection.Need(
        tier=decision.tier,
        strategy=choice.strategy,
        named=choice.model,
        capabilities=decision.capabilities,
        input_tokens=request.estimated_tokens,
        local_only=decision.local_only,
        remote_client=turn.remote,
        allow_below_tier=config.allow_below_required_tier,
    )
    if request.stored_history:
        speakers = [one.name for one in config.connectors if one.type == "Responses"]
        need.keepers = [turn.keeper] if turn.keeper else speakers
    if request.has_tools:
        need.capabilities |= _TOOLS
    if request.has_images:
        need.capabilities |= _VISION
    if request.is_tool_result and turn.previous:
        need.calling_tools = turn.previous.model
    if settings.enabled and settings.stick_to_model and choice.strategy != "auto:cheapest":
        last = turn.conversation.last
        need.last_model, need.warm = last.model if last else None, turn.conversation.warm
    if decision.reason is Reason.SEMANTIC_MATCH and decision.route and choice == choices.AUTO:
        # A retry must not go back to the preferred model whose answer it found wanting.
        if not (turn.repeats and config.middleware.retry_escalation.enabled):
            need.preferred = runtime.routes[decision.route].preferred_model
        trying = config.tuning.mode == "Apply" and config.tuning.model_trial_rate
        if trying and turn.first_turn and not turn.repeats and not request.is_tool_result:
            drawn = (t for t in steering.trials if t.route == decision.route and random() < t.share)
            if trial := next(drawn, None):
                turn.trial, need.trial = trial, trial.model

    left_out = [
        exclusion.model
        for exclusion in (
            steering.exclusions if turn.by_router and config.middleware.reliability.enabled else ()
        )
        if exclusion.until > turn.began
        and (request.has_tools if exclusion.route is None else exclusion.route == decision.route)
    ]
    turn.passed_over = health.cooling(turn.began)
    conditions = selection.Conditions(
        cooling=turn.passed_over,
        left_out=left_out,
        cached_share=health.cached_share.get(decision.route, 0),
        seconds_to_answer=health.seconds_to_answer,
    )
    turn.ranking = selection.rank(runtime.offers, need, conditions)
