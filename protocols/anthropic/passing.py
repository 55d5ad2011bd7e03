"""A Messages request for an Anthropic provider: changed only where the model would refuse it."""

from protocols.anthropic.caching import as_blocks, mark
from protocols.anthropic.survey import is_anthropics_own
from protocols.anthropic.thinking import budgeted, may_think
from protocols.anthropic.to_provider import DEFAULT_MAX_TOKENS
from protocols.survey import Survey
from protocols.target import Fitting
from protocols.tools import UniqueIds
from protocols.wire import Json


def pass_through(request: Json, survey: Survey, fitting: Fitting) -> Json:
    target = fitting.target
    limit = fitting.output_limit(target.max_output_tokens or DEFAULT_MAX_TOKENS)
    document: Json = request | {"model": target.model, "max_tokens": limit}
    if survey.needs_repair:
        document["messages"] = _repaired(document["messages"], fitting)
    takes_effort = target.reasoning not in ("None", "Budget")
    # System messages can carry an effort of their own, and only models that know efforts take them.
    if survey.has_late_system and (target.mid_conversation_system is False or not takes_effort):
        document["messages"] = _system_as_user(document["messages"], fitting)
    if document.get("thinking"):
        _fit_thinking(document, fitting)
    if not takes_effort and "effort" in (document.get("output_config") or ()):
        fitting.drop("output_config.effort")
        if config := {
            name: value for name, value in document.pop("output_config").items() if name != "effort"
        }:
            document["output_config"] = config
    mark(document, survey.cache_ttls, fitting)
    return document


def _repaired(messages: list[Json], fitting: Fitting) -> list[Json]:
    """Takes out what other providers' turns left in the history."""
    ids = UniqueIds()
    repaired = []
    for message in messages:
        if type(message.get("content")) is list:
            blocks = (_repaired_block(block, ids, fitting) for block in message["content"])
            message = message | {"content": [block for block in blocks if block]}
        if message.get("content") or message["role"] != "assistant":
            repaired.append(message)
    return repaired or messages


def _repaired_block(block: Json, ids: UniqueIds, fitting: Fitting) -> Json | None:
    match block["type"]:
        case "thinking" | "redacted_thinking" if not is_anthropics_own(block):
            fitting.drop("reasoning_history")
            return None
        case "text" if not block["text"].strip():
            return None
        case "tool_use":
            return block | {"id": ids.for_call(block["id"]), "input": block.get("input") or {}}
        case "tool_result":
            return block | {"tool_use_id": ids.for_result(block["tool_use_id"])}
    return block


def _system_as_user(messages: list[Json], fitting: Fitting) -> list[Json]:
    fitted: list[Json] = []
    for message in messages:
        if message["role"] != "system":
            fitted.append(message)
            continue
        blocks = as_blocks(message.get("content"))
        texts = [block for block in blocks if block["type"] == "text" and block["text"].strip()]
        if len(texts) < len(blocks) or message.keys() - {"role", "content"}:
            fitting.drop("system_message_settings")
        if texts:
            fitted.append({"role": "user", "content": texts})
    return fitted or messages


def _fit_thinking(document: Json, fitting: Fitting) -> None:
    asked, style = document["thinking"], fitting.target.reasoning
    kind = asked.get("type")
    if kind == "disabled":
        return
    fitted: Json | None = asked
    if style in ("None", "Effort"):
        fitted = None
    elif style == "Adaptive" and kind == "enabled":
        fitted = {"type": "adaptive"}
        fitting.drop("thinking.budget_tokens")
    elif style == "Budget" and kind != "enabled":
        fitted = budgeted((document.get("output_config") or {}).get("effort"), None, document["max_tokens"])
        fitting.drop(f"thinking.{kind}")
    elif kind == "enabled" and document["max_tokens"] != fitting.asked_tokens:
        fitted = budgeted(None, asked.get("budget_tokens"), document["max_tokens"])
        if fitted and fitted["budget_tokens"] != asked.get("budget_tokens"):
            fitting.drop("thinking.budget_tokens")
        fitted = fitted and asked | fitted
    document["thinking"] = fitted
    if fitted is None or (fitted.get("type") == "enabled" and not may_think(document)):
        del document["thinking"]
        fitting.drop("thinking")
        _remove_thinking_edits(document)


def _remove_thinking_edits(document: Json) -> None:
    """Anthropic refuses to clear old thinking in a request that has thinking off."""
    edits = (document.get("context_management") or {}).get("edits")
    if type(edits) is list:
        kept = [
            each for each in edits if not (type(each) is dict and "clear_thinking" in str(each.get("type")))
        ]
        management = document.pop("context_management")
        if kept:
            document["context_management"] = management | {"edits": kept}
