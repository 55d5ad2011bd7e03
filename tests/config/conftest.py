import shutil
import uuid

import psycopg
import pytest

from tests.config.command import Turnout
from tests.services import PostgresServer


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


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def database_url(postgres):
    """An empty PostgreSQL database."""
    name = f"turnout_{uuid.uuid4().hex}"
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return postgres.url.removesuffix("postgres") + name


@pytest.fixture
def host(tmp_path):
    """Makes the command on another machine: with a data folder of its own, and these variables."""
    hosts = []

    def make(**variables):
        (folder := tmp_path / f"host-{len(hosts)}").mkdir()
        hosts.append(command := Turnout(folder))
        command.environment |= {f"TURNOUT_{name}": value for name, value in variables.items()}
        return command

    yield make
    for command in hosts:
        command.stop_servers()
