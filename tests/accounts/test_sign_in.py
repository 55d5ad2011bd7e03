import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from accounts import links, members
from accounts.audit import Actor
from accounts.models import AuditEntry, Member, SignInLink
from tests.support.installation import run_jobs
from tests.support.members import PASSWORD, client_for

pytestmark = pytest.mark.usefixtures("fresh_throttles")
NEW = "a longer line of track"


def signs_in(email, password):
    return Client().post("/sign-in", {"login": email, "password": password}).status_code == 302


def is_signed_in(client):
    return client.get("/account").status_code == 200


def choose(client, link, password=NEW, **fields):
    return client.post(link, {"password": password, "password_again": password, **fields})


def test_a_member_signs_in_by_email_in_any_case_and_it_is_audited(admin):
    assert not signs_in("admin@example.com", "wrong")
    assert signs_in("Admin@Example.com", PASSWORD)
    assert AuditEntry.objects.get(action="member.sign-in").actor == admin.email


def test_signing_in_returns_to_the_page_asked_for_but_never_to_another_site(admin, settings):
    settings.ALLOWED_HOSTS = ["*"]

    def lands_on(target):
        return Client().post("/sign-in", {"login": admin.email, "password": PASSWORD, "next": target})[
            "Location"
        ]

    assert lands_on("/audit?actor=x") == "/audit?actor=x"
    assert lands_on("https://elsewhere.example/") == "/"


def test_five_wrong_passwords_pause_that_account_from_every_address(admin, owner):
    for n in range(5):
        Client(REMOTE_ADDR=f"192.0.2.{n}").post("/sign-in", {"login": admin.email, "password": "wrong"})

    assert "Too many" in Client().post("/sign-in", {"login": admin.email, "password": PASSWORD}).text
    assert signs_in(owner.email, PASSWORD)


def test_ten_wrong_passwords_pause_that_address_whatever_it_claims_to_be(owner):
    for n in range(10):
        forwarded = {"X-Forwarded-For": f"192.0.2.{n}"}
        Client().post("/sign-in", {"login": f"n{n}@example.com", "password": "wrong"}, headers=forwarded)

    assert not signs_in(owner.email, PASSWORD)


def test_the_first_owners_link_works_once_and_looking_at_it_does_not_use_it(client):
    link = links.first_owner_link()
    assert [Client().get(link).status_code for _ in range(2)] == [200, 200]

    choose(client, link, email="First@Example.com")

    assert client.get("/members").status_code == 200
    assert signs_in("first@example.com", NEW)
    assert choose(Client(), link, email="second@example.com").status_code == 404
    assert links.first_owner_link() is None


def test_the_first_owners_link_ends_at_a_restart_or_once_any_owner_has_signed_in(client):
    earlier, later = links.first_owner_link(), links.first_owner_link()
    assert (client.get(earlier).status_code, client.get(later).status_code) == (404, 200)

    choose(Client(), members.invite(Actor.command_line(), "owner@example.com", "owner").path)

    assert choose(client, later, email="late@example.com").status_code == 404


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"password": "short"}, "too short"),
        ({"password": "password123"}, "too common"),
        ({"password_again": "x"}, "differ"),
    ],
)
def test_a_refused_password_leaves_the_link_usable(client, fields, cause):
    link = links.first_owner_link()

    assert cause in choose(client, link, email="first@example.com", **fields).text
    assert not Member.objects.exists()
    assert choose(client, link, email="first@example.com").status_code == 302


def test_an_invitation_gives_only_the_invited_address_and_role(client, actor, owner):
    link = members.invite(actor, "new@example.com", "read-only").path

    choose(client, link, email=owner.email, role="owner")

    me = client.get("/api/me").json()
    assert (me["email"], me["role"]) == ("new@example.com", "read-only")
    assert signs_in(owner.email, PASSWORD)


def test_an_expired_link_says_so(client, actor):
    link = members.invite(actor, "new@example.com", "admin").path
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))

    assert "expired" in choose(client, link).text
    assert not is_signed_in(client)


def test_an_owners_reset_link_replaces_the_password_and_ends_old_sessions(owner_api, admin, admin_client):
    replaced, link = (owner_api.post(f"/api/members/{admin.pk}/link").json()["link"] for _ in range(2))
    assert is_signed_in(admin_client)
    assert Client().get(replaced).status_code == 404

    choose(Client(), link)

    assert not is_signed_in(admin_client)
    assert (signs_in(admin.email, PASSWORD), signs_in(admin.email, NEW)) == (False, True)


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions_and_links(
    actor, reader, reader_client
):
    elsewhere, link = client_for(reader), members.renew_link(actor, reader.pk).path
    assert "not your current" in choose(reader_client, "/account", current_password="wrong").text

    choose(reader_client, "/account", current_password=PASSWORD)

    assert (is_signed_in(reader_client), is_signed_in(elsewhere)) == (True, False)
    assert Client().get(link).status_code == 404
    assert signs_in(reader.email, NEW)


def test_a_token_can_change_its_members_password_but_cannot_guess_at_it(reader, reader_api):
    def change(current):
        return reader_api.post("/api/me/password", {"currentPassword": current, "password": NEW}).status_code

    assert [change(PASSWORD), *(change("wrong") for _ in range(5))] == [204, 400, 400, 400, 400, 429]
    assert signs_in(reader.email, NEW)


def test_without_a_mail_server_the_reset_page_says_whom_to_ask(client, admin, mailoutbox):
    assert "Ask an owner" in client.get("/forgot-password").text
    client.post("/forgot-password", {"email": admin.email})
    run_jobs()

    assert mailoutbox == []


def test_a_reset_is_mailed_to_members_only_and_the_page_does_not_tell_who_is_one(admin, settings, mailoutbox):
    import accounts.tasks  # noqa: F401

    settings.EMAIL_HOST, settings.PUBLIC_URL, settings.ALLOWED_HOSTS = (
        "localhost",
        "https://turnout.example",
        ["*"],
    )
    client = Client(headers={"Host": "elsewhere.example"})
    answers = [client.post("/forgot-password", {"email": email}) for email in (admin.email, "no@example.com")]
    run_jobs()

    assert [(answer.status_code, answer["Location"]) for answer in answers] == [(302, "/sign-in")] * 2
    [mail] = mailoutbox
    assert mail.to == [admin.email]
    choose(Client(), re.search(r"https://turnout\.example(/\S+)", mail.body)[1])
    assert signs_in(admin.email, NEW)
