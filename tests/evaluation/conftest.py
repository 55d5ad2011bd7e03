import pytest

from routing.configuration import versions
from tests.support.installation import CLASSIFICATION
from tests.support.providers import ScriptedProvider


@pytest.fixture
def configure(actor):
    """Applies the tests' routes with these sections on top, and starts with none on top."""

    def apply(**sections):
        return versions.apply(actor, CLASSIFICATION | sections, source="api")

    apply()
    return apply


@pytest.fixture
def provider():
    with ScriptedProvider() as running:
        yield running
