"""Every address, tried as every role and as nobody. New pages and endpoints are covered as they are added."""

import re
from dataclasses import dataclass
from typing import Any

import pytest
from django.conf import settings
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from accounts.access import Rule, rule_for
from accounts.audit import Actor
from accounts.keys import create_key
from accounts.tokens import create_token
from api.base import Endpoint
from api.endpoints import openapi
from frontend.sockets import websocket_urlpatterns
from routing.configuration import versions
from tests.support.installation import CLASSIFICATION
from tests.support.members import client_for

ROLES = ["nobody", "reader", "reviewer", "admin", "owner"]
LET_IN = {
    Rule.PUBLIC: ROLES,
    Rule.VIEW: ROLES[1:],
    Rule.REVIEW: ROLES[2:],
    Rule.MANAGE: ROLES[3:],
    Rule.OWN: ROLES[4:],
}

# These list URL names. Adding one is a decision about who may do what.
PUBLIC = {"account_login", "forgot-password", "welcome", "sso", "openid_connect_callback"}
OPEN_TO_READ_ONLY_WRITES = PUBLIC | {
    # It changes nothing but the latest report.
    "evaluate-health-run",
    # Their own session, password and tokens.
    "account_logout",
    "account",
    "tokens",
    "token-revoke",
    "api:my-password",
    "api:tokens",
    "api:token",
    # These change nothing. They are posted to keep a prompt out of the address.
    "routes-try",
    "api:classify",
}
OPEN_TO_REVIEWER_WRITES = OPEN_TO_READ_ONLY_WRITES | {"conversation", "review", "api:reviews"}


@dataclass(frozen=True)
class Address:
    name: str
    path: str
    view: Any

    @property
    def is_api(self):
        return issubclass(getattr(self.view, "view_class", object), Endpoint)

    @property
    def rules(self):
        methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
        view_class = getattr(self.view, "view_class", None)
        if view_class:
            methods = [one for one in methods if one.lower() in view_class.http_method_names]
            methods = [one for one in methods if hasattr(view_class, one.lower())]
        return {method: rule_for(self.view, method) for method in methods}


def sample_path(route):
    samples = {"int": "987654", "uuid": "00000000-0000-4000-8000-000000000000"}
    return "/" + re.sub(r"<(?:(\w+):)?\w+>", lambda match: samples.get(match[1], "absent"), route)


def walk(patterns, prefix="", namespace=""):
    for one in patterns:
        route = prefix + str(one.pattern)
        if isinstance(one, URLResolver):
            yield from walk(one.url_patterns, route, f"{one.namespace}:" if one.namespace else namespace)
        else:
            yield Address(namespace + (one.name or route), sample_path(route), one.callback)


ADDRESSES = list(walk(get_resolver().url_patterns))
each_address = pytest.mark.parametrize("address", ADDRESSES, ids=lambda address: address.name)


@pytest.fixture
def team(owner, admin, reviewer, reader):
    return {"nobody": None, "reader": reader, "reviewer": reviewer, "admin": admin, "owner": owner}


def is_turned_away(response):
    if response.status_code == 302:
        return response["Location"].startswith("/sign-in")
    # The CSRF check also answers 403, but only to those whom the rule let in.
    return response.status_code == 401 or (response.status_code == 403 and " open to " in response.text)


def attempt(client, method, address, **headers):
    """Writes carry an unreadable body and no CSRF token, so that few of them get as far as doing anything."""
    with transaction.atomic():
        body = "" if method == "GET" else "{"
        response = client.generic(method, address.path, body, "application/json", headers=headers)
        transaction.set_rollback(True)
    assert response.status_code != 500
    return response


@each_address
def test_an_address_lets_in_exactly_those_its_rule_names(address, team, fresh_throttles):
    assert resolve(address.path).func is address.view, "another address hides this one"
    assert None not in address.rules.values(), "it declares no rule"
    versions.apply(Actor.system("tests"), CLASSIFICATION, source="api")
    for role, member in team.items():
        session, script = Client(enforce_csrf_checks=True), Client(enforce_csrf_checks=True)
        bearer = {}
        if member:
            session.force_login(member)
            bearer = {"Authorization": f"Bearer {create_token(Actor.of(member), member, 'walk')[1]}"}
        for method, rule in address.rules.items():
            by_session = attempt(session, method, address)
            by_token = attempt(script, method, address, **bearer)
            token_counts_as = role if address.is_api else "nobody"
            assert is_turned_away(by_token) == (token_counts_as not in LET_IN[rule]), (role, method)
            if method == "GET" or not address.is_api:
                assert is_turned_away(by_session) == (role not in LET_IN[rule]), (role, method)
            if method != "GET" and member:
                assert by_session.status_code == 403, "a session can write without a CSRF token"


def test_only_the_listed_addresses_are_public():
    assert {address.name for address in ADDRESSES if Rule.PUBLIC in address.rules.values()} == PUBLIC


@pytest.mark.parametrize(
    ("role", "listed"), [("reader", OPEN_TO_READ_ONLY_WRITES), ("reviewer", OPEN_TO_REVIEWER_WRITES)]
)
def test_read_only_members_can_write_only_to_the_listed_addresses(role, listed):
    writable = {
        address.name
        for address in ADDRESSES
        for method, rule in address.rules.items()
        if method != "GET" and role in LET_IN.get(rule, [])
    }
    assert writable - listed == set()


def test_a_gateway_key_opens_no_page_and_no_admin_endpoint(db, client):
    _, key = create_key(Actor.command_line(), "app")
    for address in ADDRESSES:
        for method, rule in address.rules.items():
            if rule is not Rule.PUBLIC:
                assert is_turned_away(attempt(client, method, address, Authorization=f"Bearer {key}")), (
                    address
                )


def test_model_endpoints_take_neither_a_session_nor_an_api_token(installation, owner):
    from config.asgi import application

    token = create_token(Actor.of(owner), owner, "script")[1]
    paths = set(application._endpoints) - {"/healthz", "/readyz"}
    assert "/v1/chat/completions" in paths
    for path in paths:
        for headers in ({}, {"Authorization": f"Bearer {token}"}, {"x-api-key": token}, cookie_of(owner)):
            method = "GET" if path == "/v1/models" else "POST"
            assert installation.http.request(method, path, headers=headers).status_code == 401, path


def cookie_of(member):
    cookie = member and client_for(member).cookies[settings.SESSION_COOKIE_NAME]
    return {"Cookie": f"{cookie.key}={cookie.value}"} if member else {}


def opens(installation, path, member, origin):
    url = installation.url.replace("http", "ws") + path
    try:
        with connect(url, origin=origin, additional_headers=cookie_of(member), proxy=None):
            return True
    except InvalidStatus as refusal:
        assert refusal.response.status_code == 403
        return False


def test_a_websocket_lets_in_exactly_those_its_rule_names(installation, team):
    assert not opens(installation, "/no-such-socket", team["owner"], installation.url)
    for address in walk(websocket_urlpatterns):
        rule = rule_for(address.view)
        assert rule not in (None, Rule.PUBLIC), address
        let_in = [role for role in ROLES if opens(installation, address.path, team[role], installation.url)]
        assert let_in == LET_IN[rule], address
        assert not opens(installation, address.path, team["owner"], "https://elsewhere.example")


def test_the_openapi_document_describes_every_endpoint_without_a_warning(reader_api):
    GENERATOR_STATS.reset()
    openapi.document.cache_clear()
    document = reader_api.get("/api/schema").json()

    assert [*GENERATOR_STATS._warn_cache, *GENERATOR_STATS._error_cache] == []
    validate_schema(document)
    endpoints = [address for address in ADDRESSES if address.is_api and address.name != "api:schema"]
    assert sum(map(len, document["paths"].values())) == sum(len(address.rules) for address in endpoints)
