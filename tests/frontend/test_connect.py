"""The settings on the "Connect a client" page work as they are pasted."""

import pytest

from protocols.client_settings import client_settings
from tests.support.providers import DEFAULT_TEXT


def test_the_page_and_the_api_give_each_client_this_installations_address(reader_client, reader_api):
    clients = reader_api.get("/api/clients").json()["results"]
    assert [each["id"] for each in clients] == ["claude-code", "codex", "openai", "anthropic", "open-webui"]
    for each in clients:
        page = reader_client.get("/connect", {"client": each["id"]})
        assert "http://testserver" in each["settings"] and page.context["chosen"].settings == each["settings"]
    assert reader_client.get("/connect", {"client": "other"}).status_code == 404


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_the_sdk_examples_run(installation, serve_with, sdk, monkeypatch, capsys):
    serve_with("chat")
    monkeypatch.setenv("TURNOUT_KEY", installation.key)
    exec(next(each.settings for each in client_settings(installation.url) if each.id == sdk), {})
    assert capsys.readouterr().out == f"{DEFAULT_TEXT}\n"
