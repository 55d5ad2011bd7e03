from io import StringIO

import pytest
from django.core import serializers
from django.core.management import call_command
from rest_framework.test import APIClient

from accounts import members
from accounts.models import ApiToken, AuditEntry, GatewayKey, SignInLink
from core.errors import Refused


def bearer(secret):
    return APIClient(headers={"Authorization": f"Bearer {secret}"})


def turnout(*arguments):
    printed = StringIO()
    call_command(*arguments, stdout=printed)
    return printed.getvalue()


def test_secrets_are_shown_once_and_stored_nowhere(owner_api, owner_client):
    secrets = [
        owner_api.post("/api/keys", {"name": "app"}).json()["secret"],
        owner_api.post("/api/tokens", {"name": "script"}).json()["secret"],
        owner_api.post("/api/members", {"email": "new@example.com", "role": "admin"}).json()["link"],
    ]

    rows = [row for model in (ApiToken, AuditEntry, GatewayKey, SignInLink) for row in model.objects.all()]
    paths = [f"{base}/{name}" for base in ("", "/api") for name in ("keys", "tokens", "members", "audit")]
    everything = serializers.serialize("json", rows) + "".join(owner_client.get(path).text for path in paths)
    assert [secret for secret in secrets if secret[-30:] in everything] == []


def test_a_key_works_at_once_and_stops_when_revoked(installation, admin_api):
    key = admin_api.post("/api/keys", {"name": "bot"}).json()

    def status():
        return installation.http.get("/v1/models", headers={"x-api-key": key["secret"]}).status_code

    assert status() == 200
    admin_api.delete(f"/api/keys/{key['id']}")
    assert status() == 401


def test_a_keys_name_is_free_again_once_it_is_revoked(admin_api):
    first = admin_api.post("/api/keys", {"name": "app"}).json()
    assert "already in use" in admin_api.post("/api/keys", {"name": " app "}).json()["fields"]["name"]

    admin_api.delete(f"/api/keys/{first['id']}")

    assert admin_api.post("/api/keys", {"name": "app"}).status_code == 201
    assert [key["id"] for key in admin_api.get("/api/keys?revoked=true").json()["results"]] == [first["id"]]


def test_changing_one_setting_of_a_key_leaves_the_others(admin_api):
    key = admin_api.post(
        "/api/keys", {"name": "a", "localOnly": True, "requestsPerMinute": 5, "tokensPerMinute": 9}
    )

    changed = admin_api.patch(f"/api/keys/{key.json()['id']}", {"requestsPerMinute": None}).json()

    assert (changed["localOnly"], changed["requestsPerMinute"], changed["tokensPerMinute"]) == (True, None, 9)


@pytest.mark.parametrize(
    ("field", "value"),
    [("name", " "), ("name", "a\nb"), ("requestsPerMinute", 0), ("tokensPerMinute", 10**30)],
)
def test_a_bad_key_is_refused_by_field(admin_api, field, value):
    assert list(admin_api.post("/api/keys", {"name": "app", field: value}).json()["fields"]) == [field]


def test_a_token_has_its_makers_role_of_the_moment(actor, owner, admin, admin_api):
    script = bearer(admin_api.post("/api/tokens", {"name": "x", "member": owner.email}).json()["secret"])
    assert (script.get("/api/keys").status_code, script.get("/api/members").status_code) == (200, 403)

    members.change_member(actor, admin.pk, role="read-only")

    assert (script.get("/api/me").status_code, script.get("/api/keys").status_code) == (200, 403)


def test_members_see_and_revoke_their_own_tokens_and_owners_everyones(owner_api, admin_api, reader_api):
    [token] = reader_api.get("/api/tokens").json()["results"]
    assert token["lastUsedAt"] is not None
    assert admin_api.delete(f"/api/tokens/{token['id']}").status_code == 404
    assert len(owner_api.get("/api/tokens").json()["results"]) == 3

    owner_api.delete(f"/api/tokens/{token['id']}")

    assert reader_api.get("/api/me").status_code == 401


def test_commands_print_a_working_credential_and_nothing_else(transactional_db, client):
    [link] = turnout("member", "add", "owner@example.com", "--role", "owner").splitlines()
    [token] = turnout("member", "token", "Owner@example.com").splitlines()
    [key] = turnout("key", "add", "clinic", "--local-only").splitlines()

    assert client.get(link).status_code == 200
    [listed] = bearer(token).get("/api/keys").json()["results"]
    assert (key.startswith(listed["prefix"]), listed["localOnly"], listed["createdBy"]) == (
        True,
        True,
        "command line",
    )


def test_commands_change_list_and_remove(transactional_db, client, owner, reader):
    assert client.get(turnout("member", "link", reader.email).strip()).status_code == 200
    turnout("member", "change", reader.email, "--role", "read-only", "--reviewer")
    assert turnout("member", "list") == "owner@example.com\towner\nreader@example.com\tread-only\treviewer\n"
    turnout("member", "remove", reader.email)
    with pytest.raises(Refused, match="not a member"):
        turnout("member", "token", reader.email)

    turnout("key", "add", "app")
    assert turnout("key", "list").startswith("app\t")
    turnout("key", "revoke", "app")
    assert turnout("key", "list") == ""
