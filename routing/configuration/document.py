"""The configuration: one validated JSON document."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import ValidationError

from core.errors import Invalid
from routing.configuration.base import Days, Section, Trimmed
from routing.configuration.catalog import Budget, Connector, Model
from routing.configuration.classification import ClassificationSettings, Embeddings, Route
from routing.configuration.learning import Middleware, TuningSettings

__all__ = [
    "STRATEGIES",
    "Budget",
    "Configuration",
    "Connector",
    "Embeddings",
    "Model",
    "Route",
    "parse",
    "validate",
]

STRATEGIES = ("auto", "auto:cheapest", "auto:best", "auto:fastest")

S = TypeVar("S", bound=Section)


class StateSettings(Section):
    store_prompts: Literal["Redacted", "On", "Off"] = "Redacted"
    """What Activity keeps of a prompt: 160 characters with credentials masked, all of it, or nothing."""


class RetentionSettings(Section):
    activity_days: Days = 400
    """Older activity entries are deleted for good, with their feedback. Usage totals stay. 0 keeps them all."""
    job_days: Days = 30
    """Finished jobs and their results are deleted after this, except the latest of each. 0 keeps them all."""
    vector_days: Days = 90
    """A stored embedding that goes unused for this long is deleted, and made again if needed. 0 keeps them all."""


class Configuration(ClassificationSettings):
    connectors: tuple[Connector, ...] = ()
    models: tuple[Model, ...] = ()
    model_aliases: dict[Trimmed, Trimmed] = {"*haiku*": "auto:cheapest"}
    """Maps the model names that clients send, by glob, to a strategy or a catalog model."""
    allow_below_required_tier: bool = False
    """When every model of the needed tier is down or over budget, answer from a weaker one."""
    budgets: tuple[Budget, ...] = ()
    state: StateSettings = StateSettings()
    retention: RetentionSettings = RetentionSettings()
    middleware: Middleware = Middleware()
    tuning: TuningSettings = TuningSettings()

    @cached_property
    def has_local_only_route(self) -> bool:
        return any(route.local_only for route in self.routes)

    def as_document(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def replace(self, **sections: Any) -> "Configuration":
        """A validated copy with these top-level attributes changed."""
        return parse({name: getattr(self, name) for name in type(self).model_fields} | sections)


def validate(section: type[S], data: object) -> S:
    """Raises `Invalid` with paths such as `Routes[2].Tier`."""
    try:
        return section.model_validate(data)
    except ValidationError as error:
        raise Invalid(
            {_path(item["loc"]): _wording(item["type"], item["msg"]) for item in error.errors()}
        ) from None


def parse(document: object) -> Configuration:
    config = validate(Configuration, document)
    if problems := dict(_broken_references(config)):
        raise Invalid(problems)
    return config


def _path(location: Sequence[int | str]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")


def _wording(kind: str, message: str) -> str:
    plainer = {
        "extra_forbidden": "there is no such setting",
        "missing": "this is required",
        "model_type": "this must be a JSON object",
        "tuple_type": "this must be a list",
    }
    return plainer.get(kind, message.removeprefix("Value error, "))


def _repeated_names(section: str, items: Sequence[Connector | Model | Route]) -> Iterator[tuple[str, str]]:
    seen = set()
    for index, item in enumerate(items):
        if item.name.lower() in seen:
            yield f"{section}[{index}].Name", f"the name {item.name!r} is used twice"
        seen.add(item.name.lower())


def _broken_references(config: Configuration) -> Iterator[tuple[str, str]]:
    yield from _repeated_names("Connectors", config.connectors)
    yield from _repeated_names("Models", config.models)
    yield from _repeated_names("Routes", config.routes)
    connectors = {connector.name for connector in config.connectors}
    models = {model.name for model in config.models}

    for index, model in enumerate(config.models):
        if model.connector not in connectors:
            yield f"Models[{index}].Connector", f"there is no connector named {model.connector!r}"
        if model.name.lower() in STRATEGIES:
            yield f"Models[{index}].Name", f"{model.name!r} is the name of a strategy"
    for index, route in enumerate(config.routes):
        if route.name.lower() == "none":
            yield f"Routes[{index}].Name", "'none' stands for a prompt that matched no route"
        if route.preferred_model and route.preferred_model not in models:
            yield f"Routes[{index}].PreferredModel", f"there is no model named {route.preferred_model!r}"
    for pattern, target in config.model_aliases.items():
        if target not in models and target not in STRATEGIES:
            yield (
                f"ModelAliases.{pattern}",
                f"{target!r} is neither a model nor one of {', '.join(STRATEGIES)}",
            )
    for index, budget in enumerate(config.budgets):
        if budget.scope != "Key" and budget.name not in (models if budget.scope == "Model" else connectors):
            yield f"Budgets[{index}].Name", f"there is no {budget.scope.lower()} named {budget.name!r}"

    judge = config.middleware.judge
    if judge.enabled and judge.model not in models:
        yield "Middleware.Judge.Model", "the judge needs the name of a model in the catalog"
    if config.has_local_only_route and config.embeddings.is_remote:
        yield (
            "Embeddings",
            "a remote embedder would see local-only text: use another, or set IsLocal if it is your own",
        )
