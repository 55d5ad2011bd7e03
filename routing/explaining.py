"""Says in words why a request was routed as it was."""

from routing.classification.decision import Reason
from routing.classification.sentences import explain
from routing.models import Activity

# For lists, where a sentence is too long.
SHORT_REASONS = {
    Reason.SEMANTIC_MATCH: "matched",
    Reason.NO_MATCH_FALLBACK: "no match",
    Reason.AMBIGUOUS_MATCH_ESCALATION: "close match, raised",
    Reason.COMPLEXITY_ESCALATION: "complex, raised",
    Reason.COMPLEXITY_SHORT_CIRCUIT: "very complex",
    Reason.EMPTY_PROMPT: "empty prompt",
    Reason.CLASSIFIER_FAILURE: "not classified",
    Reason.MODEL_OVERRIDE: "client's choice",
    Reason.EXPLICIT_CALLOUT: "callout",
    Reason.CONVERSATION_AFFINITY: "tool results",
    Reason.CONVERSATION_FLOOR: "conversation's floor",
    Reason.RETRY_ESCALATION: "retry, raised",
    Reason.CLIENT_HOUSEKEEPING: "housekeeping",
}

_PRIVACY = {
    "Key": "Its key is local-only.",
    "Callout": "A message asked for @local.",
    "Route": "Part of a message matched the local-only route {route}, with a score of {score:.2f}.",
    "TooLong": "A message had more passages than LocalOnlyPassages, so it was not checked.",
    "Earlier": "Its conversation or session was marked by an earlier request.",
    "Quote": "Its conversation quotes a message that was marked as local-only.",
    "ClassifierFailure": "The embedder failed, so it could not be checked against the local-only routes.",
    "Outage": "Redis and the database were both down, so it could not be checked against earlier local-only text.",
}
_STRATEGIES = {"auto:best": "the strongest", "auto:fastest": "the fastest"}


def short_reason(entry: Activity) -> str:
    return SHORT_REASONS[Reason(entry.reason)] if entry.reason else "not routed"


def decision(entry: Activity) -> str:
    if not entry.reason:
        return "The request ended before it could be routed."
    return explain(entry, requested=entry.requested_model)


def privacy(entry: Activity) -> str:
    why = entry.details.get("localOnly")
    return _PRIVACY[why["cause"]].format(**why) if why else ""


def model_choice(entry: Activity) -> str:
    if not entry.model:
        return "No model was called."
    sentences = [_why_this_model(entry)]
    if skipped := entry.details.get("unreliable"):
        sentences.append(f"The router skipped {', '.join(skipped)} as unreliable for this work.")
    if entry.degraded:
        sentences.append(f"It is below tier {entry.tier}: no model of that tier could serve the request.")
    return " ".join(sentences)


def _why_this_model(entry: Activity) -> str:
    model = f"{entry.model} (tier {entry.model_tier})"
    if failed := [
        attempt["model"] for attempt in entry.details.get("failovers", ()) if attempt["model"] != entry.model
    ]:
        return f"{model} was next in line after {', '.join(failed)} could not answer."
    if entry.trial:
        return f"{model} is on trial as a cheaper model for this route."
    if entry.selection:
        return f"{model} went first ({entry.selection})."
    if entry.reason == Reason.CONVERSATION_AFFINITY and entry.sticky:
        return f"{model} made the tool calls, so it got their results."
    if entry.sticky:
        return f"{model} answered the previous turn, and the conversation stayed with it."
    if entry.requested_model.lower() == entry.model.lower():
        return f"{model} was asked for by name."
    if entry.reason in (Reason.MODEL_OVERRIDE, Reason.EXPLICIT_CALLOUT, Reason.CONVERSATION_AFFINITY):
        return f"{model} follows from that."
    quality = _STRATEGIES.get(entry.requested_model.lower(), "the cheapest")
    needs = "" if entry.degraded else f" of tier {entry.tier} or above"
    return f"{model} was {quality} available model{needs} that could do the work."
