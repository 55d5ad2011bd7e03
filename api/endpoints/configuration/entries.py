"""One route, model or connector at a time."""

from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.endpoints.configuration.documents import ConfigNoteSerializer
from api.serializers import Serializer
from routing.configuration import credentials, editing, edits, setup, versions


class ConfigEditSerializer(ConfigNoteSerializer):
    base_version = serializers.IntegerField(
        default=None, help_text="The version that you loaded. Later changes are kept, or it is a 409."
    )
    draft = serializers.BooleanField(default=False, help_text="Save to the draft instead of applying.")


class ConfigEntryEditSerializer(ConfigEditSerializer):
    entry = serializers.DictField(help_text="As in the document. What refers to its Name follows a rename.")


class ConfigEntrySerializer(Serializer):
    version = serializers.IntegerField()
    entry = serializers.DictField()


class ConfigSavedSerializer(Serializer):
    version = serializers.IntegerField(allow_null=True, help_text="Null if the change went to the draft.")


class EditingEndpoint(Endpoint):
    def save(self, change: versions.Edit, options: dict[str, Any]) -> dict[str, int | None]:
        base = editing.Base.latest(options["base_version"], options["draft"])
        version = editing.save(
            self.actor, base, change, source="api", note=options["note"], to_draft=options["draft"]
        )
        return {"version": version.number if version else None}


class Entries(EditingEndpoint):
    access = Rule.MANAGE
    kind = edits.ROUTE

    @operation(body=ConfigEntryEditSerializer, returns=ConfigSavedSerializer, status=201)
    def post(self, request: Request, body: dict[str, Any]) -> dict[str, int | None]:
        """Add an entry."""
        return self.save(lambda config: setup.put(config, self.kind, body["entry"]), body)


class Entry(EditingEndpoint):
    access = {"GET": Rule.VIEW, "PUT": Rule.MANAGE, "DELETE": Rule.MANAGE}
    kind = edits.ROUTE

    @operation(returns=ConfigEntrySerializer)
    def get(self, request: Request, name: str) -> dict[str, Any]:
        """An entry of the configuration in force."""
        version = versions.current()
        entry = self.kind.find(version.config, name).model_dump(mode="json")
        return {"version": version.number, "entry": credentials.mask(entry)}

    @operation(body=ConfigEntryEditSerializer, returns=ConfigSavedSerializer)
    def put(self, request: Request, name: str, body: dict[str, Any]) -> dict[str, int | None]:
        """Replace or rename an entry."""
        return self.save(lambda config: edits.put(config, self.kind, body["entry"], name), body)

    @operation(query=ConfigEditSerializer, returns=ConfigSavedSerializer)
    def delete(self, request: Request, name: str, query: dict[str, Any]) -> dict[str, int | None]:
        """Delete an entry with its budgets, and a connector with its models."""
        return self.save(lambda config: edits.remove(config, self.kind, name), query)


urlpatterns = [
    pattern
    for kind in (edits.ROUTE, edits.MODEL, edits.CONNECTOR)
    for pattern in (
        path(f"config/{kind.plural}", Entries.as_view(kind=kind), name=f"config-{kind.plural}"),
        path(f"config/{kind.plural}/<path:name>", Entry.as_view(kind=kind), name=f"config-{kind.noun}"),
    )
]
