import json
import re
import signal
import socket
import threading
import urllib.error

import pytest

from config.web import further_allowed_host
from tests.config.command import all_ended, streamed_text
from tests.support.installation import CLASSIFICATION, eventually, ladder
from tests.support.providers import Answer, ScriptedProvider

# A job whose message was lost: only beat's sweep can bring it to the worker.
LOSE_A_JOB = """
from time import sleep
from django.utils import timezone
job = Job.objects.create(kind="no such kind", actor="tests", expires_at=timezone.now())
while job.state in Job.UNFINISHED:
    sleep(0.1)
    job.refresh_from_db()
print(job.attempt)
"""
SIGN_IN_AS_OWNER = """
from django.utils import timezone
Member.objects.create(email="owner@example.com", role="owner", last_login=timezone.now())
"""


@pytest.fixture
def provider():
    with ScriptedProvider() as running:
        yield running


def connect(turnout, provider):
    document = CLASSIFICATION | ladder(provider.openai_url)
    done = turnout("config", "apply", "-", stdin=json.dumps(document))
    assert done.returncode == 0, done.stderr


def test_serve_runs_every_part_restarts_a_dead_one_and_lets_a_stream_finish_on_ctrl_c(turnout, provider):
    connect(turnout, provider)
    server = turnout.serve()
    assert server.address.startswith("http://127.0.0.1:")
    assert "<form" in server.get(server.owner_link)
    with pytest.raises(urllib.error.HTTPError, match="400"):
        server.get(server.owner_link, Host="elsewhere.example")

    second = turnout("serve", "--port=0")
    assert second.returncode == 1
    assert f"already running on {turnout.data}, at {server.address}" in second.stderr

    assert turnout.python(LOSE_A_JOB) == "1"
    eventually(lambda: not list((turnout.data / "broker").iterdir()))

    server.child("web").kill()
    server.wait_for(r"The web process stopped \(signal 9\)")
    go_on = threading.Event()
    provider.script(Answer("Sent before and after Ctrl-C", hold=go_on))
    curl = server.curl()
    beginning = curl.stdout.readline()

    children = server.children()
    background = [server.child("worker"), server.child("beat")]
    server.press_ctrl_c()
    eventually(lambda: all_ended(background))
    go_on.set()
    assert streamed_text(beginning + curl.stdout.read()) == "Sent before and after Ctrl-C"
    assert server.process.wait(30) == 0
    assert len(children) == 3
    assert all_ended(children)
    assert turnout.python("print(Activity.objects.get().outcome)") == "answered"


def test_a_stream_that_outlasts_the_time_to_stop_ends_with_an_error(turnout, provider):
    connect(turnout, provider)
    turnout.environment["TURNOUT_STOP_SECONDS"] = "1"
    server = turnout.serve()
    provider.script(Answer("Never sent in full", hold=threading.Event()))
    curl = server.curl()
    curl.stdout.readline()
    server.press_ctrl_c()
    assert "Turnout is stopping" in curl.stdout.read()
    assert (curl.wait(30), server.process.wait(30)) == (0, 0)
    assert turnout.python("print(Activity.objects.get().outcome)") == "cancelled"


def test_restarts_keep_one_quickstart_key_and_print_no_secret_once_there_is_an_owner(turnout, provider):
    connect(turnout, provider)
    first = turnout.serve()
    children = first.children()
    first.process.kill()
    eventually(lambda: all_ended(children))
    port = f"--port={first.address.rpartition(':')[2]}"

    second = turnout.serve(port)
    assert '"error"' in first.curl().communicate()[0]
    assert streamed_text(second.curl().communicate()[0])
    turnout.python(SIGN_IN_AS_OWNER)
    second.process.send_signal(signal.SIGTERM)
    assert second.process.wait(30) == 0

    # Real providers are there, so the starter is not wanted.
    third = turnout.serve(port, "--starter")
    assert not re.search("sk-turnout|/welcome/|starter", third.output)
    assert "Bearer $TURNOUT_KEY" in third.output
    assert streamed_text(second.curl().communicate()[0])
    assert len(third.children()) == 3


def test_a_taken_port_is_reported_before_anything_starts(fresh):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        done = fresh("serve", "--port", port)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"Port {port} on 127.0.0.1 is taken")
    assert not (fresh.data / "turnout.sqlite3").exists()


@pytest.mark.parametrize(
    ("bound", "named", "allowed"),
    [
        ("127.0.0.2", False, "127.0.0.2"),
        ("::1", False, "[::1]"),
        ("0.0.0.0", False, "*"),
        ("192.0.2.7", False, "*"),
        ("192.0.2.7", True, "192.0.2.7"),
    ],
)
def test_an_open_address_takes_any_host_name_unless_the_operator_named_some(bound, named, allowed):
    assert further_allowed_host(bound, named) == allowed
