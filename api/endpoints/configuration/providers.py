"""Testing a connector, listing its models, and first-run setup."""

from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.endpoints.configuration.entries import ConfigEditSerializer, ConfigSavedSerializer, EditingEndpoint
from api.serializers import Serializer, serializer_for
from routing.configuration import edits, providers, setup, versions
from routing.configuration.document import Connector, validate


class ConnectorTestSerializer(Serializer):
    connector = serializers.DictField(help_text="As in the document. *** is the key stored for its address.")


class ProviderModelsSerializer(Serializer):
    models = serializers.ListField(
        child=serializers.DictField(),
        help_text="Catalog entries, filled in as far as the provider's list goes.",
    )


class SetupStateSerializer(Serializer):
    needed = serializers.BooleanField(help_text="The catalog has no model but the starter.")
    presets = serializer_for(providers.Preset)(many=True)


class SetupSerializer(ConfigEditSerializer, ConnectorTestSerializer):
    models = serializers.ListField(
        child=serializers.DictField(),
        max_length=setup.MOST_MODELS_AT_ONCE,
        help_text="As in the document, without Connector. One that is not local needs its prices.",
    )


class TestConnector(Endpoint):
    access = Rule.MANAGE

    @operation(body=ConnectorTestSerializer, returns=ProviderModelsSerializer)
    def post(self, request: Request, body: dict[str, Any]) -> dict[str, Any]:
        """Ask a provider for its models, saving nothing. 502 with the cause if it does not answer."""
        connector = validate(Connector, body["connector"])
        return {"models": providers.list_models(connector, versions.current().config)}


class ConnectorModels(Endpoint):
    access = Rule.MANAGE

    @operation(returns=ProviderModelsSerializer)
    def get(self, request: Request, name: str) -> dict[str, Any]:
        """Ask a saved connector's provider for its models."""
        config = versions.current().config
        return {"models": providers.list_models(edits.CONNECTOR.find(config, name), config)}


class Setup(EditingEndpoint):
    access = {"GET": Rule.VIEW, "POST": Rule.MANAGE}

    @operation(returns=SetupStateSerializer)
    def get(self, request: Request) -> dict[str, Any]:
        """Whether a real provider is still missing, and the addresses of well-known ones."""
        return {"needed": setup.is_needed(versions.current().config), "presets": providers.PRESETS}

    @operation(body=SetupSerializer, returns=ConfigSavedSerializer, status=201)
    def post(self, request: Request, body: dict[str, Any]) -> dict[str, int | None]:
        """Add a connector with its models as one version. The first ones retire the starter model."""
        return self.save(lambda config: setup.add_provider(config, body["connector"], body["models"]), body)


urlpatterns = [
    path("connectors/test", TestConnector.as_view(), name="connector-test"),
    path("connectors/<path:name>/models", ConnectorModels.as_view(), name="connector-models"),
    path("setup", Setup.as_view(), name="setup"),
]
