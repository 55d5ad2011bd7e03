"""Well-known providers' addresses, and asking a provider which models it has."""

import asyncio
import re
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from core.errors import Invalid, Refused, Unavailable
from core.outbound import Client
from protocols.errors import ApiError, read_provider_error
from protocols.listing import ListedModel, read_models
from protocols.outcome import tokens
from protocols.wire import auth_headers, models_endpoint
from routing.catalog import PROTOCOLS
from routing.configuration.credentials import MASK, key_for
from routing.configuration.document import STRATEGIES, Configuration, Connector, Model

_SECONDS = 15
_LONGEST_LIST = 16 * 2**20
# OpenRouter's names, each for the price of one token.
_PRICES = {
    "InputPrice": "prompt",
    "OutputPrice": "completion",
    "CacheReadPrice": "input_cache_read",
    "CacheWritePrice": "input_cache_write",
}


@dataclass(frozen=True)
class Preset:
    name: str
    title: str
    base_url: str
    hint: str
    type: str = "OpenAICompatible"
    model_settings: dict[str, Any] = field(default_factory=dict)


_LOCAL = {"IsLocal": True}
PRESETS = (
    Preset(
        "ollama", "Ollama", "http://127.0.0.1:11434/v1", "On your hardware. No key.", model_settings=_LOCAL
    ),
    Preset(
        "lm-studio", "LM Studio", "http://127.0.0.1:1234/v1", "Start its server first.", model_settings=_LOCAL
    ),
    Preset(
        "vllm", "vLLM", "http://127.0.0.1:8000/v1", "Give the port that it serves on.", model_settings=_LOCAL
    ),
    Preset(
        "openai",
        "OpenAI",
        "https://api.openai.com/v1",
        "Needs an API key.",
        model_settings={"MaxTokensField": "max_completion_tokens"},
    ),
    Preset("anthropic", "Anthropic", "https://api.anthropic.com", "Needs an API key.", type="Anthropic"),
    Preset("openrouter", "OpenRouter", "https://openrouter.ai/api/v1", "Needs an API key. Lists its prices."),
    Preset("provider", "Other", "", "Any server that speaks OpenAI's or Anthropic's protocol."),
)


def list_models(connector: Connector, known: Configuration) -> list[dict[str, Any]]:
    """Each model as a catalog entry, as far as the provider states it. `connector` need not be saved."""
    try:
        key = key_for(connector, known)
    except Refused as error:
        raise Invalid({"ApiKey": str(error)}) from None
    try:
        listed = read_models(asyncio.run(_fetch(connector, key)))
    except TimeoutError:
        problem = f"{connector.base_url} did not answer in time."
    except ApiError as error:
        problem = error.message
    except aiohttp.ClientConnectorError as error:
        problem = f"Nothing answers at {connector.base_url}: {error}. Is it running?"
    except (aiohttp.ClientError, OSError, ValueError) as error:
        problem = f"{connector.base_url} gave no usable answer ({type(error).__name__})."
    else:
        return [suggested(connector, model) for model in listed]
    # Some providers repeat the key that they refuse.
    raise Unavailable((problem.replace(key, MASK) if key else problem)[:500])


async def _fetch(connector: Connector, key: str) -> bytes:
    protocol = PROTOCOLS[connector.type]
    url, headers = models_endpoint(protocol, connector.base_url), auth_headers(protocol, key)
    body = bytearray()
    async with Client(_SECONDS) as client, client.request("GET", url, headers=headers) as response:
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > _LONGEST_LIST:
                raise Unavailable(f"The list at {url} is longer than {_LONGEST_LIST // 2**20} MiB.")
    if response.status == 200:
        return bytes(body)
    error = read_provider_error(protocol, response.status, bytes(body))
    if response.status in (401, 403):
        # Their wording is left out: it often quotes a part of the key.
        advice = "It refused the key." if key else "It needs a key."
    elif response.status == 404:
        advice = "Check the address: most end in /v1."
    elif response.status < 400:
        advice = "Redirects are not followed, so give the final address."
    else:
        advice = error.message
    error.message = f"{url} answered with status {response.status}. {advice}"
    raise error


def suggested(connector: Connector, listed: ListedModel) -> dict[str, Any]:
    entry = listed.entry
    preset = next((each for each in PRESETS if _is_of(connector, each)), PRESETS[-1])
    settings = {
        "Name": _name_for(listed.id),
        "Model": listed.id,
        "IsLocal": False,
        **preset.model_settings,
        "Capabilities": _capabilities(entry),
        "ContextWindow": listed.context_window,
        "MaxOutputTokens": listed.max_output_tokens
        or tokens(entry.get("top_provider"), "max_completion_tokens")
        or None,
        "Reasoning": _reasoning(entry),
        **{name: _per_million(_at(entry, "pricing", theirs)) for name, theirs in _PRICES.items()},
    }
    # A local Ollama also lists the models that it forwards to its cloud.
    if listed.id.endswith((":cloud", "-cloud")):
        settings["IsLocal"] = False
    return {name: value for name, value in settings.items() if value is not None}


def _is_of(connector: Connector, preset: Preset) -> bool:
    if preset.model_settings.get("IsLocal"):
        # An address alone does not say whose hardware is behind it, but the person's choice of preset does.
        return re.fullmatch(rf"{preset.name}(-\d+)?", connector.name) is not None
    return connector.base_url == preset.base_url


def _name_for(model_id: str) -> str:
    """Without the publisher or spaces, so that it is short enough to type as a callout."""
    name = re.sub(r"[^\w.:@+-]+", "-", model_id[-300:].rpartition("/")[2]).lstrip(".:@+-")[:100]
    return name if name and name.lower() not in STRATEGIES else f"model-{name}"


def _at(value: Any, *path: str) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _per_million(price: Any) -> float | None:
    """Prices come as decimal strings, and one that varies is -1. Providers that send numbers use other units."""
    if isinstance(price, str) and re.fullmatch(r"\d{1,3}(\.\d{1,30})?", price):
        return round(float(price) * 1e6, 6)
    return None


def _capabilities(entry: dict[str, Any]) -> list[str]:
    tags = list(Model.model_fields["capabilities"].default)
    parameters, inputs = entry.get("supported_parameters"), _at(entry, "architecture", "input_modalities")
    if isinstance(parameters, list) and "tools" not in parameters:
        tags.remove("tools")
    if _at(entry, "capabilities", "image_input", "supported") or (
        isinstance(inputs, list) and "image" in inputs
    ):
        tags.append("vision")
    return tags


def _reasoning(entry: dict[str, Any]) -> str | None:
    kinds = _at(entry, "capabilities", "thinking", "types")
    if _at(kinds, "adaptive", "supported"):
        return "Adaptive"
    return "Budget" if _at(kinds, "enabled", "supported") else None
