"""The real Claude Code and Codex finish a task with a tool call, set up as the portal says.

Each runs with an empty environment and a scratch home, and knows of no server but the local gateway.
"""

import os
import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from protocols.client_settings import client_settings
from protocols.wire import Protocol
from tests.support.providers import Answer, Call

PACKAGES = Path(os.environ["TURNOUT_TEST_CLIENTS"]).resolve() / "node_modules"
TASK = "Tell me the word that is written in note.txt"
CODEX_OFFLINE = """
[analytics]
enabled = false

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
"""


@pytest.fixture
def note(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "work").mkdir()
    note = tmp_path / "work" / "note.txt"
    note.write_text(secrets.token_hex(6))
    return note


def settings_of(client, installation):
    return next(each.settings for each in client_settings(installation.url) if each.id == client)


def run(script, installation, note):
    environment = {
        "PATH": f"{Path(shutil.which('node')).parent}:/usr/bin:/bin",
        "HOME": str(note.parents[1] / "home"),
        "TURNOUT_KEY": installation.key,
    }
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 80}
    done = subprocess.run(["sh", "-c", script], env=environment, cwd=note.parent, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def model_that_calls(call):
    def respond(request):
        if request.tool_results:
            return Answer(f"The note says: {request.tool_results[-1]}")
        if call.name in request.tool_names:
            return Answer("I will read it.", [call], reasoning="The file has the answer.")
        return Answer()

    return respond


def check(output, note, provider, installation):
    assert provider.refusals == []
    assert "The note says:" in output and note.read_text() in output
    assert "The file has the answer." in provider.requests[-1].text
    assert installation.activity()[-1].reason == "ConversationAffinity"


@pytest.mark.parametrize("upstream", Protocol)
def test_claude_code_reads_a_file(installation, serve_with, note, upstream):
    provider = serve_with(upstream)
    provider.respond = model_that_calls(Call("Read", {"file_path": str(note)}))
    claude = shlex.join(["node", str(PACKAGES / "@anthropic-ai/claude-code/cli-wrapper.cjs"), "-p", TASK])
    script = f"{settings_of('claude-code', installation)}\nCLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 exec {claude}"
    check(run(script, installation, note), note, provider, installation)


@pytest.mark.parametrize("upstream", Protocol)
def test_codex_runs_a_command(installation, serve_with, note, upstream):
    provider = serve_with(upstream)
    provider.respond = model_that_calls(Call("exec_command", {"cmd": "cat note.txt"}))
    config = note.parents[1] / "home" / ".codex" / "config.toml"
    config.parent.mkdir()
    config.write_text(
        f"check_for_update_on_startup = false\n{settings_of('codex', installation)}\n{CODEX_OFFLINE}"
    )
    codex = shlex.join([str(PACKAGES / ".bin/codex"), "exec", "--skip-git-repo-check", TASK])
    check(run(f"exec {codex}", installation, note), note, provider, installation)
