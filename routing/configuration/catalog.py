"""Providers, their models, and what may be spent on them."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from routing.configuration.base import Address, Name, Positive, Section, Tag, Tier, TimeSpan, Trimmed

Price = Annotated[float, Field(ge=0, le=10**9)]


class Connector(Section):
    name: Name
    """What models and budgets call it."""
    type: Literal["OpenAICompatible", "Anthropic", "Responses"] = "OpenAICompatible"
    """The protocol that the provider speaks."""
    base_url: Address
    """Such as https://api.openai.com/v1 or https://api.anthropic.com."""
    api_key: Trimmed = ""
    """The key, which is stored encrypted, or a ${env:NAME} or ${secret:name} reference."""
    enabled: bool = True
    """When off, none of its models is used."""
    allow_remote_clients: bool = True
    """When off, only clients on the gateway's own machine are served or judged through this connector."""
    cache_ttl: Literal["5m", "1h"] | None = "5m"
    """For Anthropic: the lifetime of the cache markers that Turnout adds. Empty adds none."""
    timeout: TimeSpan = timedelta(minutes=10)
    """How long the provider may stay silent."""
    max_duration: TimeSpan = timedelta(hours=1)
    """How long one answer may take in all."""


class Model(Section):
    name: Name
    """What clients and callouts call it."""
    connector: Name
    """The connector that it is reached through."""
    model: Annotated[Trimmed, Field(min_length=1, max_length=300)]
    """The provider's own id for it."""
    tier: Tier
    """How capable it is: 1 for small talk, 4 for the hardest work."""
    enabled: bool = True
    """When off, it stays in the catalog and gets no requests."""
    is_local: bool = False
    """It runs on your own hardware and may see local-only text."""
    capabilities: tuple[Tag, ...] = ("chat", "code", "tools")
    """Free-form tags. Requests with tools need "tools", and requests with images need "vision"."""
    context_window: Positive | None = None
    """Tokens in and out together. Empty means that any request is tried."""
    max_output_tokens: Positive | None = None
    """A client that asks for more gets this many."""
    input_price: Price = 0
    """Per million tokens."""
    output_price: Price = 0
    """Per million tokens."""
    cache_read_price: Price | None = None
    """Per million tokens. Empty takes the input price."""
    cache_write_price: Price | None = None
    """Per million tokens. Empty takes the input price."""
    hour_cache_write_price: Price | None = None
    """For Anthropic: per million tokens that are cached for an hour. Empty takes twice the input price."""
    reasoning: Literal["None", "Effort", "Budget", "Adaptive"] | None = None
    """How the model is asked to reason. Empty passes on what the client sent, where the protocol can."""
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """For OpenAICompatible: the only name under which the model takes an output limit."""
    unsupported_parameters: tuple[Trimmed, ...] = ()
    """Request fields that the model rejects, such as temperature. They are left out."""
    mid_conversation_system: bool | None = None
    """Whether it takes system messages after the first turn. If not, they are sent as user text."""
    grading_concurrency: Annotated[int, Field(ge=1, le=256)] = 8
    """How many calls graders and grouping make to it at once, from each worker process."""


class Budget(Section):
    scope: Literal["Key", "Model", "Connector"]
    name: Annotated[Trimmed, Field(min_length=1, max_length=100)]
    """The name of the key, model or connector."""
    period: Literal["Day", "Week", "Month"] = "Month"
    """In UTC. A week starts on Monday."""
    money: Price | None = None
    """The most that may be spent, in the currency of the prices."""
    tokens: Annotated[int, Field(ge=0, le=10**15)] | None = None
    """The most tokens that may be used, in and out together."""

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.money is None) == (self.tokens is None):
            raise ValueError("give either Money or Tokens; for both, add two budgets")
        return self
