"""Why a decision was made, in words."""

from typing import Any

from routing.classification.decision import Reason

_SENTENCES = {
    Reason.SEMANTIC_MATCH: "The prompt matched the route {route}{score}, which needs tier {tier}.",
    Reason.NO_MATCH_FALLBACK: "No route matched well enough{best}, so the prompt got the fallback tier, {tier}.",
    Reason.AMBIGUOUS_MATCH_ESCALATION: (
        "Several routes matched about equally well, so the most demanding one decided: {route}, at tier {tier}."
    ),
    Reason.COMPLEXITY_ESCALATION: "The prompt's complexity, {complexity:.2f} of 1, raised it to tier {tier}.",
    Reason.COMPLEXITY_SHORT_CIRCUIT: (
        "The prompt's complexity, {complexity:.2f} of 1, gave it tier {tier} without matching it to a route."
    ),
    Reason.EMPTY_PROMPT: "The request held no typed text to classify, so it got tier {tier}.",
    Reason.CLASSIFIER_FAILURE: "The embedder could not be used, so the prompt got the fallback tier, {tier}.",
    Reason.MODEL_OVERRIDE: "The client asked for {requested}, so the router did not choose the tier.",
    Reason.EXPLICIT_CALLOUT: "A callout in the conversation chose the model or tier.",
    Reason.CONVERSATION_AFFINITY: "The request returned tool results, so it kept its task's tier, {tier}.",
    Reason.CONVERSATION_FLOOR: "Earlier turns of the conversation needed tier {tier}, and this turn kept that.",
    Reason.RETRY_ESCALATION: "The same prompt came again soon after its answer, so it was raised to tier {tier}.",
    Reason.CLIENT_HOUSEKEEPING: "This is one of the client's own side tasks, which go to the cheapest model.",
}


def explain(decision: Any, requested: str = "a model") -> str:
    """Of a `Decision`, or of an activity entry, which keeps its fields under the same names."""
    similarity = decision.similarity
    sentence = _SENTENCES[Reason(decision.reason)].format(
        route=decision.route,
        tier=decision.tier,
        score="" if similarity is None else f" with a score of {similarity:.2f}",
        best="" if similarity is None else f" (the best score was {similarity:.2f})",
        complexity=decision.complexity or 0,
        requested=requested,
    )
    return (
        f"{sentence} It is local-only, so only a local model may see it." if decision.local_only else sentence
    )
