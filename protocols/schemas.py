"""The subsets of JSON Schema that providers can enforce."""

from collections.abc import Iterator
from typing import Any

import orjson

from protocols.prompt import OutputFormat
from protocols.shapes import present
from protocols.wire import Json

_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_COMBINATIONS = ("anyOf", "allOf", "oneOf")
_LISTED_SCHEMAS = (*_COMBINATIONS, "prefixItems")
_NOT_ENFORCED_BY_ANTHROPIC = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties"),
    "discriminator",
)
_ANTHROPIC_FORMATS = (
    *("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"),
    None,
)


def for_anthropic(schema: Json) -> Json:
    """Closes every object, and moves the bounds that Anthropic refuses into descriptions."""
    fitted = orjson.loads(orjson.dumps(schema))
    for node in _nodes(fitted):
        if _is_object(node):
            node["additionalProperties"] = False
        if "oneOf" in node and "anyOf" not in node:
            node["anyOf"] = node.pop("oneOf")
        unknown_format = () if node.get("format") in _ANTHROPIC_FORMATS else ("format",)
        _move_to_description(node, (*_NOT_ENFORCED_BY_ANTHROPIC, *unknown_format))
    return fitted


def as_anthropic_input(schema: Json) -> Json:
    """Anthropic refuses the whole request if one tool's input is a choice between schemas."""
    if schema.keys().isdisjoint(_COMBINATIONS):
        return schema
    branches = [each for name in _COMBINATIONS if type(schema.get(name)) is list for each in schema[name]]
    variants: dict[str, list[Any]] = {}
    for branch in (schema, *branches):
        if type(branch) is dict and type(properties := branch.get("properties")) is dict:
            for name, variant in properties.items():
                if variant not in variants.setdefault(name, []):
                    variants[name].append(variant)
    fitted = schema | {
        "properties": {
            name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in variants.items()
        }
    }
    _move_to_description(fitted, _COMBINATIONS)
    return fitted


def _move_to_description(node: Json, names: tuple[str, ...]) -> None:
    if moved := [f"{name}: {orjson.dumps(node.pop(name)).decode()}" for name in names if name in node]:
        node["description"] = f"{node.get('description', '')} ({', '.join(moved)})".lstrip()


def has_free_keys(schema: Json) -> bool:
    """Whether it has an object whose keys the answer chooses. Closed, that could only be empty."""
    return any(
        node.get("additionalProperties") is not False
        and not any(node.get(name) for name in ("properties", "$ref", *_COMBINATIONS))
        for node in _nodes(schema)
        if _is_object(node)
    )


def for_openai(output: OutputFormat) -> Json:
    strict = output.strict and can_be_strict(output.schema)
    return present(name=output.name, description=output.description, schema=output.schema, strict=strict)


def can_be_strict(schema: Json | None) -> bool:
    """OpenAI enforces a schema only if each object is closed and requires all its properties."""
    return all(_is_closed(node) for node in _nodes(schema) if _is_object(node))


def _is_object(node: Json) -> bool:
    kind = node.get("type")
    return kind == "object" or "properties" in node or (type(kind) is list and "object" in kind)


def _is_closed(node: Json) -> bool:
    properties, required = node.get("properties", {}), node.get("required", [])
    return (
        node.get("additionalProperties") is False
        and isinstance(properties, dict)
        and isinstance(required, list)
        and set(properties) <= set(map(str, required))
    )


def _nodes(schema: Any) -> Iterator[Json]:
    waiting = [schema]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting.append(node.get("items"))
            for key, value in node.items():
                if key in _NAMED_SCHEMAS and isinstance(value, dict):
                    waiting += value.values()
                elif key in _LISTED_SCHEMAS and isinstance(value, list):
                    waiting += value
