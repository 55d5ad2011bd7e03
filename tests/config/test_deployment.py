"""Turnout as it is deployed: a web process behind nginx with TLS, and the files in docker/."""

import json
import signal
import sys
import threading
from contextlib import ExitStack

import httpx2 as httpx
import pytest
import yaml
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.core.management import get_commands, load_command_class
from websockets.sync.client import connect

from accounts import members
from accounts.models import AuditEntry
from tests.config.command import streamed_text
from tests.config.proxy import PROXY_ADDRESS, Nginx
from tests.services import free_port
from tests.support.installation import ROOT, TESTER, dialogue, eventually
from tests.support.members import PASSWORD
from tests.support.providers import Answer

PROMPT = "the quince orchard floods in march"


@pytest.fixture
def deployed(installation, cloud, identity_provider, tmp_path):
    """The web process, with `.proxy` and `.log`."""
    port, log = free_port(), tmp_path / "web.log"
    with Nginx(port) as proxy, log.open("w") as stderr:
        variables = identity_provider.variables | {
            "TURNOUT_PUBLIC_URL": proxy.url,
            "TURNOUT_TRUSTED_PROXIES": PROXY_ADDRESS,
            "TURNOUT_LOG_FORMAT": "json",
            "TURNOUT_LOG_LEVEL": "DEBUG",
        }
        with installation.web_process(port, stderr=stderr, **variables) as web:
            web.proxy, web.log = proxy, log
            yield web


def client_at(address, url, tls):
    transport = httpx.HTTPTransport(local_address=address, verify=tls)
    return httpx.Client(base_url=url, transport=transport, timeout=60, trust_env=False)


def sign_in(client, member, **headers):
    """Returns the address that the audit log has for it."""
    token = client.get("/sign-in").cookies["csrftoken"]
    form = {"login": member.email, "password": PASSWORD, "csrfmiddlewaretoken": token}
    headers |= {"Cookie": f"csrftoken={token}", "Origin": str(client.base_url).rstrip("/")}
    assert client.post("/sign-in", data=form, headers=headers).status_code == 302
    return AuditEntry.objects.filter(action="member.sign-in").latest("id").detail["address"]


def check_cookies_and_addresses(web, client, owner):
    # The tests' quick hasher is unknown to a real process.
    owner.password = PBKDF2PasswordHasher().encode(PASSWORD, "salt", iterations=1)
    owner.save()
    claim = {"X-Forwarded-For": "192.0.2.7"}
    assert sign_in(client, owner, **claim) == "127.0.0.3"
    assert {cookie.name: cookie.secure for cookie in client.cookies.jar} == {
        "csrftoken": True,
        "sessionid": True,
    }
    headers = client.get("/status").headers
    assert "max-age" in headers["strict-transport-security"]
    assert "default-src 'self'" in headers["content-security-policy"]
    with client_at("127.0.0.4", web.url, False) as past_the_proxy:
        assert sign_in(past_the_proxy, owner, **claim) == "127.0.0.4"
    plain = client.get(f"http://127.0.0.1:{web.proxy.plain_port}/keys")
    assert plain.headers["location"].startswith("https://")


def check_single_sign_on_in_a_browser(page, identity_provider):
    link = members.invite(TESTER, "new@example.com", "admin")
    identity_provider.is_used_by("new@example.com")
    page.goto(link.path)
    page.get_by_role("link", name="Continue with Company ID").click()
    page.get_by_role("link", name="Status").click()
    page.get_by_role("heading", name="Processes").wait_for()
    page.close()
    return link


def check_logs(web, secrets):
    text = web.log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    requests = [(line["client"], line["status"]) for line in lines if line["message"] == "Request"]
    assert ("app", 200) in requests
    assert "Not Found: /welcome/***" in [line["message"] for line in lines]
    text += "".join(path.read_text() for path in web.proxy.folder.glob("*.log"))
    assert [secret for secret in secrets if secret in text] == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs several loopback addresses")
def test_behind_nginx_from_sign_in_to_sigterm(
    deployed, installation, cloud, identity_provider, owner, browse
):
    # Otherwise this process could be the one that stores, and so logs, a request.
    installation.stop()
    proxy = deployed.proxy
    link = check_single_sign_on_in_a_browser(
        browse(url=proxy.url, ignore_https_errors=True), identity_provider
    )

    with ExitStack() as stack:
        client = stack.enter_context(client_at("127.0.0.3", proxy.url, proxy.tls))
        check_cookies_and_addresses(deployed, client, owner)
        assert client.get(link.path).status_code == 404
        assert client.get("/activity", params={"q": PROMPT}).status_code == 200

        session = {"Cookie": f"sessionid={client.cookies['sessionid']}"}
        address = f"wss{proxy.url.removeprefix('https')}/ws/activity"
        live = stack.enter_context(
            connect(address, ssl=proxy.tls, origin=proxy.url, additional_headers=session, proxy=None)
        )
        request = {"model": "auto", "messages": dialogue(PROMPT)}
        key = {"Authorization": f"Bearer {installation.key}"}
        cloud.script(Answer(status=400, error=f"Cannot read {PROMPT}"))
        refused = client.post("/v1/chat/completions", json=request, headers=key)
        assert json.loads(live.recv(20))["ids"] == [refused.headers["x-prompt-route-id"]]

        # The provider holds the rest back until the first words have come through nginx, and after SIGTERM.
        cloud.script(Answer("Before and after SIGTERM", hold=(go_on := threading.Event())))
        streaming = client.stream(
            "POST", "/v1/chat/completions", json=request | {"stream": True}, headers=key
        )
        lines = stack.enter_context(streaming).iter_lines()
        first = next(line for line in lines if "Before" in line)
        deployed.process.send_signal(signal.SIGTERM)
        eventually(lambda: client.get(link.path).status_code == 502)
        go_on.set()
        assert streamed_text("\n".join([first, *lines])) == "Before and after SIGTERM"
        deployed.process.wait(30)
        cookie = client.cookies["sessionid"]

    assert [entry.outcome for entry in installation.activity()] == ["failed", "answered"]
    credentials = [link.path[-20:], installation.key, cookie, PASSWORD, "made-up"]
    check_logs(deployed, ["quince", "SIGTERM", *credentials])


def test_djangos_deployment_check_passes_with_an_https_address(host):
    done = host(PUBLIC_URL="https://turnout.example.com")("check", "--deploy", "--fail-level=WARNING")
    assert done.returncode == 0, done.stderr


def test_the_compose_file_gives_commands_that_exist():
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    commands = {name: service["command"] for name, service in services.items() if "build" in service}
    assert set(commands) == {"init", "web", "worker", "beat"}
    for program, name, *arguments in commands.values():
        load_command_class(get_commands()[name], name).create_parser(program, name).parse_args(arguments)
