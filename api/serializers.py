"""Serializers are declared in snake case and speak camelCase. Keys inside dict and JSON fields stay as they are."""

import dataclasses
import datetime
import decimal
import enum
import types
import typing
import uuid
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from rest_framework import serializers


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


class Serializer(serializers.Serializer):
    def get_fields(self) -> dict[str, serializers.Field]:
        fields = {}
        for name, field in super().get_fields().items():
            public = camel_case(name)
            if public != name:
                field.source = field.source or name
                if isinstance(field, serializers.SerializerMethodField):
                    field.method_name = field.method_name or f"get_{name}"
                if validate := getattr(self, f"validate_{name}", None):
                    setattr(self, f"validate_{public}", validate)
            fields[public] = field
        return fields

    def to_internal_value(self, data: Any) -> Any:
        # Unknown fields are ignored, but to ignore a misspelt `local_only` would be unsafe.
        if isinstance(data, Mapping) and (unknown := data.keys() - self.fields.keys()):
            spellings = {name.lower(): name for name in map(str, self.fields)}
            meant = {name: spellings.get(name.replace("_", "").lower()) for name in unknown}
            if misspelt := {
                right: [f"Spell it {right}, not {wrong}."] for wrong, right in meant.items() if right
            }:
                raise serializers.ValidationError(misspelt)
        return super().to_internal_value(data)


class ModelSerializer(Serializer, serializers.ModelSerializer):
    """Describes a model's fields. It saves nothing: writing is an action's job."""


_PLAIN_FIELDS: dict[Any, type[serializers.Field]] = {
    str: serializers.CharField,
    bool: serializers.BooleanField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
    decimal.Decimal: serializers.FloatField,
    datetime.datetime: serializers.DateTimeField,
    datetime.date: serializers.DateField,
    datetime.timedelta: serializers.DurationField,
    uuid.UUID: serializers.UUIDField,
}


@cache
def serializer_for(shape: Any) -> type[Serializer]:
    """The output serializer of a dataclass: its public fields and properties, by their annotations."""
    hints = typing.get_type_hints(shape)
    members = {field.name: hints[field.name] for field in dataclasses.fields(shape)}
    for name, member in vars(shape).items():
        if isinstance(member, property):
            members[name] = typing.get_type_hints(member.fget).get("return", Any)
    fields = {name: _field(hint) for name, hint in members.items() if not name.startswith("_")}
    # Two apps may each have a `Report`.
    app = shape.__module__.partition(".")[0].capitalize()
    return type(f"{app}{shape.__name__}Serializer", (Serializer,), fields)


def _field(hint: Any, **options: Any) -> serializers.Field:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union) and len(arguments) == 2 and types.NoneType in arguments:
        return _field(next(one for one in arguments if one is not types.NoneType), allow_null=True)
    if origin is typing.Literal:
        return serializers.ChoiceField(arguments, **options)
    if isinstance(origin, type) and issubclass(origin, Mapping):
        return serializers.DictField(child=_field(arguments[1]), **options)
    if isinstance(origin, type) and issubclass(origin, Collection) and len(set(arguments) - {...}) == 1:
        return serializers.ListField(child=_field(arguments[0]), **options)
    if dataclasses.is_dataclass(hint):
        return serializer_for(typing.cast(type, hint))(**options)
    if isinstance(hint, type) and issubclass(hint, enum.Enum):
        return serializers.ChoiceField([member.value for member in hint], **options)
    return _PLAIN_FIELDS.get(hint, serializers.JSONField)(**options)
