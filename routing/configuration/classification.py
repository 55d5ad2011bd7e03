"""The settings that decide which tier a prompt needs."""

from typing import Annotated, Literal

from pydantic import StringConstraints

from routing.configuration.base import Address, Name, Section, Share, Tag, Tier, Trimmed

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
    base_url: Address | None = None
    """For OpenAICompatible: the address that /embeddings is under."""
    api_key: Trimmed = ""
    """For OpenAICompatible: the key, or a ${env:NAME} or ${secret:name} reference."""
    is_local: bool = False
    """For OpenAICompatible: the endpoint runs on your own hardware and may see local-only text."""

    @property
    def is_remote(self) -> bool:
        return self.provider == "OpenAICompatible" and not self.is_local


class ClassificationSettings(Section):
    routes: tuple[Route, ...] = ()
    unrouted_utterances: tuple[Utterance, ...] = ()
    """Example prompts that should match no route."""
    embeddings: Embeddings = Embeddings()
    scorer: Literal["MaxSimilarity", "Learned"] = "MaxSimilarity"
    """How a prompt is scored against a route's utterances."""
    fallback_tier: Tier = 3
    """The tier of a prompt that matches no route."""
    default_similarity_threshold: Share | None = None
    """The score a prompt must reach to match. Empty takes the value measured for the embedder and scorer."""
    ambiguity_margin: Share = 0.02
    """Routes that score within this of the best one join in: the highest tier among them wins."""
    embed_prose_only: bool = True
    """Leave pasted code and logs out of the text that is matched."""
    complexity_tiers: tuple[Share, ...] = (0.45, 0.65, 0.85)
    """The complexity from which a prompt needs tier 2, 3, 4 and so on."""
    complexity_short_circuit_threshold: Share = 0.9
    """From this complexity on, a prompt is not embedded, unless a route is local-only."""
    injected_tags: tuple[Tag, ...] = ("system-reminder", "environment_context")
    """Blocks in these tags come from the client program, not the person, and are not classified."""
