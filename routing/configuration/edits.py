"""Changes to one part of a configuration, as pure functions. Whatever refers to a name follows its rename."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from core.errors import Conflict, Invalid, NotFound
from routing.configuration.base import Section
from routing.configuration.document import Budget, Configuration, Connector, Model, Route, parse, validate

Document = dict[str, Any]


@dataclass(frozen=True)
class Kind:
    """One of the document's lists. An entry is known by its name or, for a budget, its position."""

    noun: str
    section: type[Section]

    @property
    def plural(self) -> str:
        return f"{self.noun}s"

    @property
    def key(self) -> str:
        return self.plural.title()

    def position(self, config: Configuration, name: str) -> int:
        for index, entry in enumerate(getattr(config, self.plural)):
            if name == (str(index) if self is BUDGET else entry.name):
                return index
        raise NotFound(f"There is no {self.noun} {name!r}.")

    def find(self, config: Configuration, name: str) -> Any:
        return getattr(config, self.plural)[self.position(config, name)]


ROUTE = Kind("route", Route)
MODEL = Kind("model", Model)
CONNECTOR = Kind("connector", Connector)
BUDGET = Kind("budget", Budget)


def put(config: Configuration, kind: Kind, fields: object, name: str | None = None) -> Configuration:
    """Adds an entry, or replaces the one called `name`. Problems in it are named by its own fields."""
    entry = validate(kind.section, fields).model_dump(mode="json")
    document = config.as_document()
    entries = document[kind.key]
    index = len(entries) if name is None else kind.position(config, name)
    others = entries[:index] + entries[index + 1 :]
    if kind is not BUDGET and any(other["Name"].lower() == entry["Name"].lower() for other in others):
        raise Invalid({"Name": f"there is already a {kind.noun} named {entry['Name']!r}"})
    entries[index : index + 1] = [entry]
    for holder, key in _references(document, kind):
        if name is not None and holder[key] == name:
            holder[key] = entry["Name"]
    try:
        return parse(document)
    except Invalid as error:
        raise relative(error, f"{kind.key}[{index}]") from None


def remove(config: Configuration, kind: Kind, name: str) -> Configuration:
    """A connector takes its models along, and both take their budgets and routes' preferences.

    An alias or a running judge holds a model back: dropping either would quietly send text elsewhere.
    """
    index = kind.position(config, name)
    served = [model.name for model in config.models if model.connector == name]
    models = {name} if kind is MODEL else set(served if kind is CONNECTOR else ())
    judge = config.middleware.judge
    users = [f"the alias {pattern}" for pattern, target in config.model_aliases.items() if target in models]
    users += ["the judge"] if judge.enabled and judge.model in models else []
    if users:
        raise Conflict(f"The {kind.noun} {name} is used by {' and '.join(users)}. Change that first.")
    document = config.as_document()
    del document[kind.key][index]
    return _without(document, models, name if kind is CONNECTOR else None)


def retire_connector(config: Configuration, name: str) -> Configuration:
    """Removes a connector, if it is there, with everything that depends on it."""
    document = config.as_document()
    document["Connectors"] = [entry for entry in document["Connectors"] if entry["Name"] != name]
    return _without(document, {model.name for model in config.models if model.connector == name}, name)


def set_fields(config: Configuration, path: tuple[str, ...], fields: Mapping[str, Any]) -> Configuration:
    """Sets some fields of the section at `path`, such as ("Middleware", "Judge"), and leaves the others."""
    section = document = config.as_document()
    for step in path:
        section = section[step]
    section.update(fields)
    try:
        return parse(document)
    except Invalid as error:
        raise relative(error, ".".join(path)) from None


def relative(error: Invalid, prefix: str) -> Invalid:
    """The same problems, with the places under `prefix` named from there."""
    return _renamed(error, lambda place: "" if place == prefix else place.removeprefix(f"{prefix}."))


def under(error: Invalid, prefix: str) -> Invalid:
    return _renamed(error, lambda place: f"{prefix}.{place}" if place else prefix)


def _renamed(error: Invalid, rename: Callable[[str], str]) -> Invalid:
    return Invalid({rename(place): why for place, why in error.problems.items()})


def _references(document: Document, kind: Kind) -> Iterator[tuple[Document, str]]:
    """Each place that may hold the name of an entry of this kind, as an object and its key."""
    if kind is CONNECTOR:
        yield from ((model, "Connector") for model in document["Models"])
    if kind is MODEL:
        yield from ((route, "PreferredModel") for route in document["Routes"])
        yield from ((document["ModelAliases"], pattern) for pattern in document["ModelAliases"])
        yield document["Middleware"]["Judge"], "Model"
    yield from ((budget, "Name") for budget in document["Budgets"] if budget["Scope"].lower() == kind.noun)


def _without(document: Document, models: Collection[str], connector: str | None) -> Configuration:
    gone = {("Model", name) for name in models} | {("Connector", connector)}
    document["Models"] = [model for model in document["Models"] if model["Name"] not in models]
    document["Budgets"] = [each for each in document["Budgets"] if (each["Scope"], each["Name"]) not in gone]
    aliases = document["ModelAliases"].items()
    document["ModelAliases"] = {pattern: target for pattern, target in aliases if target not in models}
    for route in document["Routes"]:
        if route["PreferredModel"] in models:
            route["PreferredModel"] = None
    if document["Middleware"]["Judge"]["Model"] in models:
        document["Middleware"]["Judge"].update(Enabled=False, Model=None)
    return parse(document)
