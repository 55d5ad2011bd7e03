import os
import pkgutil

import pytest
from hypothesis import HealthCheck, settings

from tests import support

pytest_plugins = [f"tests.support.{module.name}" for module in pkgutil.iter_modules(support.__path__)]
# They import each other, which would otherwise come before pytest has prepared them.
pytest.register_assert_rewrite(*pytest_plugins)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """Each xdist worker already has a database of its own, under the name that its subprocesses expect."""


def pytest_collection_modifyitems(items):
    """Team mode changes only the database and the store, so it leaves out the tests that use neither."""
    if os.environ.get("TURNOUT_TEST_MODE") == "team":
        items[:] = [
            item
            for item in items
            if "django_db_setup" in item.fixturenames or item.get_closest_marker("django_db")
        ]
