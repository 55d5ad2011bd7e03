"""First-run setup: a real provider's models take over from the starter model."""

from collections.abc import Mapping, Sequence
from typing import Any

from core.errors import Invalid
from routing.configuration import edits
from routing.configuration.document import Configuration, Model, validate
from routing.configuration.starter_model import STARTER, without_starter_model

MOST_MODELS_AT_ONCE = 50


def is_needed(config: Configuration) -> bool:
    return all(model.connector == STARTER for model in config.models)


def unused_name(name: str, taken: Sequence[str]) -> str:
    lowered = {each.lower() for each in taken}
    candidates = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate.lower() not in lowered)


def put(config: Configuration, kind: edits.Kind, fields: object, name: str | None = None) -> Configuration:
    """As `edits.put`, but a new model needs prices, and the first real one retires the free starter."""
    if kind is not edits.MODEL or name is not None:
        return edits.put(config, kind, fields, name)
    changed = edits.put(config, kind, _priced(validate(Model, fields)))
    return without_starter_model(changed) if is_needed(config) and not is_needed(changed) else changed


def add_models(config: Configuration, connector: str, models: Sequence[Mapping[str, Any]]) -> Configuration:
    """Problems are named as in `models[0].Tier`."""
    if not models:
        raise Invalid({"models": "choose at least one model"})
    problems: dict[str, str] = {}
    for index, fields in enumerate(models):
        try:
            own = {key: value for key, value in fields.items() if key.lower() != "connector"}
            config = put(config, edits.MODEL, own | {"Connector": connector})
        except Invalid as error:
            problems |= edits.under(error, f"models[{index}]").problems
    if problems:
        raise Invalid(problems)
    return config


def add_provider(
    config: Configuration, connector: object, models: Sequence[Mapping[str, Any]]
) -> Configuration:
    try:
        config = edits.put(config, edits.CONNECTOR, connector)
    except Invalid as error:
        raise edits.under(error, "connector") from None
    return add_models(config, config.connectors[-1].name, models)


def _priced(model: Model) -> Model:
    """A forgotten price would make a model the cheapest of all, and its budgets boundless."""
    missing = {"input_price", "output_price"} - model.model_fields_set
    if missing and not model.is_local:
        why = "give the price per million tokens, or 0 if it is free"
        raise Invalid({str(Model.model_fields[name].alias): why for name in sorted(missing)})
    return model
