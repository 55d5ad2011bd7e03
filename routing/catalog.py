"""The catalog's models, each joined with its connector and ready to be called."""

from dataclasses import dataclass

from yarl import URL

from core.errors import Refused
from protocols.exchange import Target
from protocols.wire import Protocol, auth_headers, endpoint
from routing.configuration.credentials import key_for
from routing.configuration.document import Configuration, Connector, Model
from routing.pricing import Prices

PROTOCOLS = {
    "OpenAICompatible": Protocol.CHAT,
    "Anthropic": Protocol.MESSAGES,
    "Responses": Protocol.RESPONSES,
}


@dataclass(frozen=True, slots=True, eq=False)
class Offer:
    """What choosing needs to know of a model."""

    name: str
    connector: str
    tier: int
    is_local: bool
    serves_remote_clients: bool
    capabilities: frozenset[str]
    context_window: int | None
    prices: Prices


@dataclass(frozen=True, slots=True, repr=False)
class Line:
    """What calling needs to know of a model."""

    url: URL
    headers: dict[str, str]
    api_key: str
    # Why it cannot be called, when its key could not be found.
    fault: str
    target: Target
    silence_seconds: float
    answer_seconds: float


def _enabled(config: Configuration) -> list[tuple[Model, Connector]]:
    connectors = {connector.name: connector for connector in config.connectors if connector.enabled}
    return [(m, connectors[m.connector]) for m in config.models if m.enabled and m.connector in connectors]


def offers(config: Configuration) -> tuple[Offer, ...]:
    """The enabled models, in the catalog's order."""
    return tuple(
        Offer(
            name=model.name,
            connector=connector.name,
            tier=model.tier,
            is_local=model.is_local,
            serves_remote_clients=connector.allow_remote_clients,
            capabilities=frozenset(model.capabilities),
            context_window=model.context_window,
            prices=Prices.of(model),
        )
        for model, connector in _enabled(config)
    )


def lines(config: Configuration) -> dict[str, Line]:
    return {model.name: _line(model, connector, config) for model, connector in _enabled(config)}


def _line(model: Model, connector: Connector, config: Configuration) -> Line:
    protocol = PROTOCOLS[connector.type]
    try:
        api_key, fault = key_for(connector, config), ""
    except Refused as error:
        api_key, fault = "", f"has no key: {error}"
    return Line(
        url=URL(endpoint(protocol, connector.base_url)),
        headers=auth_headers(protocol, api_key),
        api_key=api_key,
        fault=fault,
        target=Target(
            protocol=protocol,
            model=model.model,
            max_output_tokens=model.max_output_tokens,
            context_window=model.context_window,
            reasoning=model.reasoning,
            max_tokens_field=model.max_tokens_field,
            unsupported_parameters=frozenset(model.unsupported_parameters),
            cache_ttl=connector.cache_ttl if protocol is Protocol.MESSAGES else None,
            mid_conversation_system=model.mid_conversation_system,
        ),
        silence_seconds=connector.timeout.total_seconds(),
        answer_seconds=connector.max_duration.total_seconds(),
    )
