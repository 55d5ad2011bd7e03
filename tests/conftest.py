import os
import pkgutil
import time

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.db.models.signals import post_migrate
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


@pytest.fixture(scope="session", autouse=True)
def no_permission_rows():
    """Turnout's roles use none, and Django would write them all again after each test that commits."""
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)


@pytest.fixture(autouse=True)
def one_day():
    """Budgets, daily limits and usage start again at midnight UTC, so a test just before it waits for it."""
    if (left := -time.time() % 86400) < 30:
        time.sleep(left + 0.1)


def pytest_collection_modifyitems(items):
    """Team mode changes only the database and the store, so it leaves out the tests that are about neither."""
    if os.environ.get("TURNOUT_TEST_MODE") == "team":
        items[:] = [
            item
            for item in items
            if ("django_db_setup" in item.fixturenames or item.get_closest_marker("django_db"))
            and not item.get_closest_marker("wire_format")
            and ("browse" not in item.fixturenames or "worker" in item.fixturenames)
        ]
