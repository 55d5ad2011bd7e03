"""The subsets of JSON Schema that providers can enforce."""

from collections.abc import Iterator
from typing import Any

import orjson

from protocols.prompt import OutputFormat
from protocols.shapes import present
from protocols.wire import Json

_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_LISTED_SCHEMAS = ("anyOf", "allOf", "oneOf", "prefixItems")
_NOT_ENFORCED_BY_ANTHROPIC = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
)


def for_anthropic(schema: Json) -> Json:
    """Closes every object, and moves the bounds that Anthropic refuses into descriptions."""
    fitted = orjson.loads(orjson.dumps(schema))
    for node in _nodes(fitted):
        if _is_object(node):
            node["additionalProperties"] = False
        if bounds := [f"{name}: {node.pop(name)}" for name in _NOT_ENFORCED_BY_ANTHROPIC if name in node]:
            node["description"] = f"{node.get('description', '')} ({', '.join(bounds)})".lstrip()
    return fitted


def for_openai(output: OutputFormat) -> Json:
    strict = output.strict and can_be_strict(output.schema)
    return present(name=output.name, description=output.description, schema=output.schema, strict=strict)


def can_be_strict(schema: Json | None) -> bool:
    """OpenAI enforces a schema only if each object is closed and requires all its properties."""
    return all(_is_closed(node) for node in _nodes(schema) if _is_object(node))


def _is_object(node: Json) -> bool:
    return node.get("type") == "object" or "properties" in node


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
