"""An installation whose models are behind a scripted provider of any protocol."""

import pytest

from tests.support.installation import ladder
from tests.support.providers import ScriptedProvider

_TYPES = {"chat": "OpenAICompatible", "messages": "Anthropic", "responses": "Responses"}


@pytest.fixture
def serve_with(installation):
    """`serve_with(protocol, **model_settings)` configures the models t1 to t4, and gives their provider."""

    def configure(protocol, **model_settings):
        url = provider.anthropic_url if protocol == "messages" else provider.openai_url
        sections = ladder(url, Type=_TYPES[protocol], ApiKey=provider.api_key)
        installation.configure(
            **sections | {"Models": [each | model_settings for each in sections["Models"]]}
        )
        return provider

    with ScriptedProvider(api_key="made-up-provider-key") as provider:
        yield configure
