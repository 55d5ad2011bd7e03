import pytest

from routing.configuration import versions
from tests.support.installation import CLASSIFICATION, TESTER, ladder
from tests.support.providers import ScriptedProvider

KEY = "made-up-provider-key"


@pytest.fixture
def keyed_provider():
    with ScriptedProvider(api_key=KEY) as running:
        yield running


@pytest.fixture
def configured(db):
    """Version 2: three routes, and the models t1 to t4 on the connector "cloud", which is never called."""
    return versions.apply(TESTER, CLASSIFICATION | ladder("http://127.0.0.1:9/v1"), source="api")
