import json
import subprocess

import psycopg
import pytest


def test_help_lists_our_commands_and_makes_no_data_folder(fresh):
    shown = fresh("help").stdout
    assert "turnout serve" in shown
    assert "makemigrations" not in shown
    assert fresh("--version").stdout.startswith("turnout ")
    assert not fresh.data.exists()


def test_a_mistyped_command_gets_a_suggestion(fresh):
    done = fresh("server")
    assert (done.returncode, done.stdout) == (1, "")
    assert "Did you mean serve?" in done.stderr


def test_a_command_before_init_says_what_to_run(fresh):
    done = fresh("config", "export")
    assert done.returncode == 1
    assert "turnout init" in done.stderr
    assert not (fresh.data / "turnout.sqlite3").exists()


def test_a_data_folder_that_cannot_be_made_is_named(fresh):
    fresh.data.write_text("a file")
    done = fresh("init")
    assert done.returncode == 1
    assert done.stderr.startswith(f"Turnout cannot use {fresh.data}")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SECRET_KEY", "..."),
        ("TRUSTED_PROXIES", "127.0.0.1,nginx"),
        ("ALLOWED_HOSTS", "turnout.example.com:8000"),
        ("PUBLIC_URL", "https://"),
        ("REDIS_URL", "redis://127.0.0.1:1/turnout"),
    ],
)
def test_a_variable_that_cannot_work_is_named(host, name, value):
    done = host(**{name: value})("init")
    assert done.returncode == 1
    assert done.stderr.startswith(f"TURNOUT_{name} ")


@pytest.mark.parametrize(
    ("user", "encoding", "message"),
    [("turnout", "SQL_ASCII", "needs UTF8"), ("guest", "UTF8", "may not create tables")],
)
def test_init_refuses_a_database_that_cannot_hold_the_tables(host, postgres, user, encoding, message):
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE for_{user} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
        if user != "turnout":
            connection.execute(f"CREATE ROLE {user} LOGIN")
    done = host(DATABASE_URL=f"postgres://{user}@127.0.0.1:{postgres.port}/for_{user}")("init")
    assert done.returncode == 1
    assert message in done.stderr


def test_two_inits_at_once_store_one_starting_configuration(fresh):
    both = [fresh.start("init", stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert fresh.python("print(ConfigVersion.objects.count())") == "1"


def test_an_exported_configuration_applies_again_and_init_leaves_it_alone(turnout):
    document = json.loads(turnout("config", "export").stdout)
    document["Connectors"] = [
        {"Name": "own", "BaseUrl": "http://127.0.0.1:9/v1", "ApiKey": "made-up-key-123"}
    ]
    # With the byte order mark that Windows editors add.
    (turnout.folder / "edited.json").write_text(json.dumps(document), encoding="utf-8-sig")

    assert "Version 2" in turnout("config", "apply", "edited.json").stdout
    assert turnout("init").returncode == 0

    exported = turnout("config", "export").stdout
    assert json.loads(exported)["Connectors"][0]["Name"] == "own"
    assert json.loads(exported)["Routes"] == document["Routes"]
    assert "made-up-key-123" not in exported


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n  "FallbackTier": 3,\n  "Models": [}', "line 3, column 14"),
        ('{"Routes": [{"Name": "a", "Tier": "top", "Utterances": ["b"]}]}', "Routes[0].Tier: "),
    ],
)
def test_a_bad_configuration_is_refused_with_its_place(turnout, text, message):
    done = turnout("config", "apply", "-", stdin=text)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr
