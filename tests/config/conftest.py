import shutil

import pytest

from tests.config.command import Turnout


@pytest.fixture
def fresh(tmp_path):
    """The command, with no installation yet."""
    command = Turnout(tmp_path)
    yield command
    command.stop_servers()


@pytest.fixture(scope="session")
def initialised_data(tmp_path_factory):
    command = Turnout(tmp_path_factory.mktemp("initialised"))
    done = command("init")
    assert done.returncode == 0, done.stderr
    return command.data


@pytest.fixture
def turnout(fresh, initialised_data):
    """The command, after `turnout init`."""
    shutil.copytree(initialised_data, fresh.data)
    return fresh
