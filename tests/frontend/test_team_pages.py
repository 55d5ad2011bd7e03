from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from accounts import keys, links, members, tokens
from accounts.models import GatewayKey, Member
from tests.support.agents import add_conversation
from tests.support.browser import follow
from tests.support.members import PASSWORD


def join(page):
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Repeat the password").fill(PASSWORD)
    follow(page.get_by_role("button", name="Save and sign in"))
    page.get_by_role("navigation", name="Main", include_hidden=True).wait_for(state="attached")


def test_a_team_forms_from_the_first_link(browse, fresh_throttles):
    page = browse(permissions=["clipboard-read", "clipboard-write"])
    page.goto(links.first_owner_link())
    page.get_by_label("Email").fill("owner@example.com")
    join(page)

    follow(page.get_by_role("link", name="Members", exact=True))
    page.get_by_role("button", name="Invite member").click()
    page.get_by_label("Email").fill("reviewer-1@example.com")
    page.get_by_label("Reviewer").check()
    follow(page.get_by_role("button", name="Create invitation link"))
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()

    phone = browse(viewport={"width": 390, "height": 800})
    phone.goto(page.evaluate("navigator.clipboard.readText()"))
    expect(phone.get_by_text("You are invited as a reviewer")).to_be_visible()
    join(phone)
    assert Member.objects.get(email="reviewer-1@example.com").can_review
    phone.get_by_role("button", name="Menu").click()
    phone.get_by_role("button", name="Sign out").click()
    expect(phone.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_key_is_shown_once_and_revoked_only_after_confirming(browse, admin):
    name = '<img src=x> "bot"'
    page = browse(admin)
    page.goto("/keys")
    page.get_by_role("button", name="Create the first key").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("Local only").check()
    follow(page.get_by_role("button", name="Create key"))
    assert (
        keys.digest(page.locator(".copyable pre").inner_text())
        == GatewayKey.objects.get(local_only=True).digest
    )
    page.reload()
    expect(page.locator(".copyable, dialog[open]")).to_have_count(0)

    follow(page.get_by_role("link", name=name))
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("dialog")).to_contain_text(name)
    page.get_by_role("button", name="Cancel").click()
    assert keys.live_keys().exists()
    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("status")).to_contain_text(f"Revoked “{name}”")
    assert not keys.live_keys().exists()


def test_lists_take_no_more_queries_as_they_grow(actor, owner, owner_client):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            for base in ("", "/api"):
                for name in ("keys", "tokens", "members", "audit"):
                    assert owner_client.get(f"{base}/{name}").status_code == 200
        return len(captured)

    def grow(numbers):
        for n in numbers:
            keys.create_key(actor, f"key-{n}")
            tokens.create_token(actor, members.invite(actor, f"m{n}@example.com", "admin").member, "script")

    grow([0])
    queries()
    before = queries()
    grow(range(1, 8))

    assert queries() == before


def test_the_audit_log_can_hide_arriving_conversations(admin_client, agent):
    def actions(query=""):
        return {entry.action for entry, _ in admin_client.get(f"/audit{query}").context["rows"]}

    add_conversation(agent, "a")
    assert actions() - actions("?hide_arrivals=on") == {"conversation.import"}
