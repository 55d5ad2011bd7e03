import html
from urllib.parse import parse_qs, urlsplit

import httpx2 as httpx
import pytest
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from django.test import Client

from accounts import members
from accounts.models import AuditEntry, Member
from accounts.settings import oidc_providers
from tests.support.identity import CLIENT_ID, CLIENT_SECRET

pytestmark = pytest.mark.usefixtures("fresh_throttles")


@pytest.fixture
def provider(identity_provider, settings):
    registry.register(OpenIDConnectProvider)
    settings.OIDC_ISSUER = identity_provider.url
    settings.SOCIALACCOUNT_PROVIDERS = oidc_providers(identity_provider.url, CLIENT_ID, CLIENT_SECRET)
    return identity_provider


def way_back(client, start="/sso"):
    return httpx.get(client.get(start)["Location"], trust_env=False, verify=False).headers["location"]


def sign_in():
    """The role that the browser then has, or else the page that it is shown."""
    client = Client()
    landed = client.get(way_back(client))
    me = client.get("/api/me")
    return me.json()["role"] if me.status_code == 200 else html.unescape(client.get(landed["Location"]).text)


def test_an_invited_member_gets_the_role_they_were_given_whatever_the_provider_claims(provider, actor):
    link = members.invite(actor, "new@example.com", "read-only")
    provider.is_used_by("New@Example.com", role="owner", roles=["owner"], groups=["admin"], is_superuser=True)

    assert sign_in() == "read-only"
    assert Client().get(link.path).status_code == 404
    trail = AuditEntry.objects.filter(actor="new@example.com").order_by("id")
    assert [entry.action for entry in trail] == ["member.link-sso", "member.sign-in"]


def test_nobody_becomes_a_member_by_signing_in_not_even_the_first(provider):
    provider.is_used_by("stranger@example.com")
    assert "stranger@example.com is not a member" in sign_in()
    assert not Member.objects.exists()


@pytest.mark.parametrize("verified", [False, None, "false"])
def test_an_unverified_address_opens_no_account(provider, owner, verified):
    provider.is_used_by(owner.email, email_verified=verified)
    assert "has not verified" in sign_in()


def test_a_member_is_known_by_their_id_and_not_by_an_address_that_changed_hands(provider, actor, admin):
    provider.is_used_by(admin.email, sub="first")
    assert sign_in() == "admin"
    provider.is_used_by(actor.name, sub="first")
    assert sign_in() == "admin"

    provider.is_used_by(admin.email, sub="second")
    assert "belongs to another account" in sign_in()
    members.renew_link(actor, admin.pk)
    assert sign_in() == "admin"

    members.remove_member(actor, admin.pk)
    assert "is not a member" in sign_in()


@pytest.mark.parametrize(
    "claims", [{"aud": "another"}, {"iss": "another"}, {"exp": 1}, {"sub": "another"}], ids=str
)
def test_a_token_for_someone_else_or_too_old_is_refused(provider, owner, claims):
    provider.is_used_by(owner.email)
    provider.token_claims = claims
    assert "did not complete" in sign_in()


def test_the_way_back_works_only_in_the_browser_that_set_out_and_stays_on_this_site(provider, owner):
    provider.is_used_by(owner.email)
    client, other = Client(), Client()
    address = way_back(client, "/sso?next=/audit")
    assert other.get(address)["Location"] == "/sign-in"
    assert client.get(address)["Location"] == "/audit"
    assert other.get(way_back(other, "/sso?next=//elsewhere.example"))["Location"] == "/"


def test_a_provider_that_declines_or_is_down_leads_back_to_the_password_form(provider, client, caplog):
    assert parse_qs(urlsplit(client.get("/sso")["Location"]).query)["code_challenge_method"] == ["S256"]
    assert "did not complete" in sign_in()
    assert "access_denied" in caplog.text
    provider.shutdown()
    provider.server_close()
    assert "did not complete" in client.get(client.get("/sso")["Location"]).text


def test_without_a_provider_there_is_no_way_in(client):
    assert "/sso" not in client.get("/sign-in").text
    assert [client.get(path).status_code for path in ("/sso", "/sso/callback?code=1&state=1")] == [404, 404]
