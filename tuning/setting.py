"""The one place in a configuration that a learned change touches."""

from dataclasses import dataclass
from typing import Any

from django.db.models import TextChoices

from evaluation.utterances import with_utterances
from routing.configuration.document import Configuration, Route


class Kind(TextChoices):
    THRESHOLD = "threshold"
    UTTERANCE = "utterance"
    MODEL = "model"


def route_named(config: Configuration, name: str) -> Route | None:
    return next((route for route in config.routes if route.name == name), None)


@dataclass(frozen=True, slots=True)
class Setting:
    """An utterance's value is its text while the route has it, and None otherwise."""

    kind: str
    route: str = ""
    """Empty for the default threshold."""
    utterance: str = ""

    @property
    def name(self) -> str:
        if not self.route:
            return "DefaultSimilarityThreshold"
        return {"threshold": "SimilarityThreshold", "utterance": "Utterances", "model": "PreferredModel"}[
            self.kind
        ]

    def has(self, config: Configuration, value: Any) -> bool:
        """False whatever the value once the route is gone."""
        if not self.route:
            return config.default_similarity_threshold == value
        if not (route := route_named(config, self.route)):
            return False
        if self.kind == Kind.UTTERANCE:
            return (self.utterance in route.utterances) == (value is not None)
        return (route.preferred_model if self.kind == Kind.MODEL else route.similarity_threshold) == value

    def write(self, config: Configuration, value: Any) -> Configuration:
        if not self.route:
            return config.replace(default_similarity_threshold=value)
        if self.kind == Kind.UTTERANCE and value is not None:
            return with_utterances(config, {self.route: [value]})

        def changed(route: Route) -> dict[str, Any]:
            if self.kind == Kind.UTTERANCE:
                return {"utterances": tuple(text for text in route.utterances if text != self.utterance)}
            if self.kind == Kind.MODEL:
                # The model that an undo goes back to may have left the catalog.
                return {"preferred_model": value if any(m.name == value for m in config.models) else None}
            return {"similarity_threshold": value}

        return config.replace(
            routes=[r.model_copy(update=changed(r)) if r.name == self.route else r for r in config.routes]
        )


DEFAULT_THRESHOLD = Setting(Kind.THRESHOLD)
