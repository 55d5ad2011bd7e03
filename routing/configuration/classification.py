"""The settings that decide which tier a prompt needs."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from routing.configuration.base import HIGHEST_TIER, Address, Name, Section, Share, Tag, Tier, Trimmed

Utterance = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]


class Route(Section):
    name: Name
    description: str = ""
    """What the route is for. It has no effect on routing."""
    tier: Tier
    """The tier of model that prompts like these need."""
    utterances: tuple[Utterance, ...] = ()
    """Example prompts. Varied wording matters more than number."""
    local_only: bool = False
    """Matching prompts, and the rest of their conversations, go to local models only."""
    required_capabilities: tuple[Tag, ...] = ()
    """Tags that a model must have to serve this route."""
    similarity_threshold: Share | None = None
    """The score a prompt must reach. Empty follows the default threshold."""
    follows_conversation: bool = False
    """Inside a conversation, a match keeps the conversation's tier."""
    preferred_model: Name | None = None
    """A model that gets this route's plain matches first, even below the route's tier."""


class Embeddings(Section):
    provider: Literal["Onnx", "SentenceTransformers", "OpenAICompatible", "Hashing"] = "Onnx"
    model: Trimmed | None = None
    """A Hugging Face name, a folder, or the endpoint's model id. Empty takes the provider's default."""
    model_file: Trimmed = "onnx/model_quantized.onnx"
    """For Onnx: the file within the model's repository or folder."""
    base_url: Address | None = None
    """For OpenAICompatible: the address that /embeddings is under."""
    api_key: Trimmed = ""
    """For OpenAICompatible: the key, or a ${env:NAME} or ${secret:name} reference."""
    is_local: bool = False
    """For OpenAICompatible: the endpoint runs on your own hardware and may see local-only text."""

    @model_validator(mode="after")
    def _endpoint_is_named(self) -> Self:
        if self.provider == "OpenAICompatible" and not (self.base_url and self.model):
            raise ValueError("the OpenAICompatible provider needs a BaseUrl and a Model")
        return self

    @property
    def is_remote(self) -> bool:
        return self.provider == "OpenAICompatible" and not self.is_local


class ClassificationSettings(Section):
    routes: tuple[Route, ...] = ()
    unrouted_utterances: tuple[Utterance, ...] = ()
    """Example prompts that should match no route."""
    embeddings: Embeddings = Embeddings()
    scorer: Literal["MaxSimilarity", "Learned"] = "Learned"
    """How a prompt is scored against a route's utterances."""
    fallback_tier: Tier = 3
    """The tier of a prompt that matches no route."""
    default_similarity_threshold: Share | None = None
    """The score a prompt must reach to match. Empty takes the value measured for the embedder and scorer."""
    ambiguity_margin: Share = 0.02
    """Routes that score within this of the best one join in: the highest tier among them wins."""
    embed_prose_only: bool = True
    """Leave pasted code, logs and texts to be reworded out of the text that is matched."""
    embedded_tokens: Annotated[int, Field(ge=16, le=100)] = 24
    """Tokens kept, from both ends, of a prompt over 2.5 times as long. More is slower."""
    local_only_passages: Annotated[int, Field(ge=1, le=10_000)] = 500
    """While a route is local-only, each sentence is checked. A prompt with more than this stays local."""
    complexity_tiers: Annotated[tuple[Share, ...], Field(max_length=HIGHEST_TIER - 1)] = (0.45, 0.65, 0.85)
    """The complexity from which a prompt needs tier 2, 3, 4 and so on."""
    complexity_short_circuit_threshold: Share = 0.9
    """From this complexity on, a prompt is not embedded, unless a route is local-only."""
    injected_tags: tuple[Tag, ...] = ("system-reminder", "environment_context")
    """Blocks in these tags come from the client program, not the person, and are not classified."""

    @field_validator("complexity_tiers")
    @classmethod
    def _rise_with_the_tier(cls, steps: tuple[float, ...]) -> tuple[float, ...]:
        if list(steps) != sorted(steps):
            raise ValueError("list them from the lowest to the highest")
        return steps

    @model_validator(mode="before")
    @classmethod
    def _start_with_the_starting_routes(cls, data: Any) -> Any:
        """The starting no-route examples come only with these: they would fight a team's own routes."""
        if not isinstance(data, dict):
            return data
        given = {str(key).replace("_", "").lower() for key in data}
        if "routes" in given:
            return data
        from routing.starter import starting_routes, starting_unrouted  # It builds this module's Route.

        unrouted = {} if "unroutedutterances" in given else {"UnroutedUtterances": starting_unrouted()}
        return {"Routes": starting_routes(), **unrouted, **data}
