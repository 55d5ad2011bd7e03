"""What holds for every page."""

import re
from pathlib import Path

import pytest
from django.utils import timezone
from playwright.sync_api import expect

import frontend
from core.models import Job
from frontend.templatetags import figures
from tests.frontend.samples import MARKUP

pytestmark = pytest.mark.urls("tests.frontend.samples")
TEMPLATES = sorted((Path(frontend.__file__).parent / "templates").rglob("*.html"))


@pytest.mark.parametrize("path", ["/unruled", "/unruled-function"])
def test_a_page_without_a_rule_is_denied_even_to_an_owner(owner_client, path):
    assert owner_client.get(path).status_code == 403


def test_the_sidebar_lists_only_what_the_role_may_open(owner_client, admin_client, reader_client):
    def offered(client):
        return [
            path
            for path in ("/members", "/keys", "/tokens")
            if f'href="{path}"' in client.get("/account").text
        ]

    assert offered(owner_client) == ["/members", "/keys", "/tokens"]
    assert offered(admin_client) == ["/keys", "/tokens"]
    assert offered(reader_client) == ["/tokens"]


def test_htmx_is_sent_to_sign_in_as_a_whole_page(client, db):
    assert client.get("/keys", headers={"HX-Request": "true"})["HX-Redirect"] == "/sign-in"


def test_u0000_in_a_form_or_filter_is_a_400(owner_client):
    assert owner_client.post("/keys", {"name": "a\0"}).status_code == 400
    assert owner_client.get("/audit?target=%00").status_code == 400


def test_an_action_goes_back_only_to_a_page_of_ours(owner_client):
    def lands_on(referer):
        return owner_client.post("/tokens/987654/revoke", headers={"Referer": referer})["Location"]

    assert lands_on("http://testserver/tokens?x=1") == "http://testserver/tokens?x=1"
    assert lands_on("https://elsewhere.example/") == "/"


def test_no_template_has_what_the_security_policy_would_block(client, db):
    policy = client.get("/sign-in")["Content-Security-Policy"]
    inline = re.compile(
        r"""\s(style|on[a-z]+|hx-on[\w:-]*)=["']|<style|<script(?![^>]*\b(src=|type="application/json"))"""
    )
    markup = {
        path.name + str(n): re.sub(r"{%.*?%}", "", path.read_text()) for n, path in enumerate(TEMPLATES)
    }

    assert "default-src 'self'" in policy
    assert "unsafe" not in policy
    assert [name for name, text in markup.items() if inline.search(text)] == []


def test_every_icon_in_use_exists():
    package = Path(frontend.__file__).parent
    drawn = set(re.findall(r'id="([\w-]+)"', (package / "static/portal/icons.svg").read_text()))
    naming = re.compile(r'(?:{% icon |{% empty_state "[^"]*" |\bicon=)"([\w-]+)"')

    assert {
        name for path in [*TEMPLATES, *package.rglob("*.py")] for name in naming.findall(path.read_text())
    } <= drawn


@pytest.mark.parametrize(
    ("show", "value", "text"),
    [
        (figures.money, 1234.5, "$1,234.50"),
        (figures.money, 0.000432, "$0.00043"),
        (figures.money, 0, "$0.00"),
        (figures.money, -2, "−$2.00"),
        (figures.money, None, "–"),
        (figures.percent, 0.925, "92.5%"),
        (figures.percent, 1, "100%"),
        (figures.percent, float("nan"), "–"),
        (figures.tokens, 9_999, "9,999"),
        (figures.tokens, 12_340, "12.3k"),
        (figures.tokens, 999_990, "1M"),
        (figures.milliseconds, 1500, "1.5 s"),
    ],
)
def test_figures_read_as_people_write_them(show, value, text):
    assert show(value) == text


def test_a_chart_keeps_labels_as_text_follows_the_theme_and_leads_to_its_rows(browse, owner):
    page = browse(owner)
    page.goto("/sample")
    label = page.locator(".legendtext").first
    expect(label).to_have_text(MARKUP, timeout=30_000)
    light = label.evaluate("label => label.style.fill")

    page.get_by_label("Switch between light and dark").click()
    expect(label).not_to_have_css("fill", light)

    page.locator(".bars .point").first.hover(force=True)
    expect(page.locator(".hoverlayer")).to_contain_text(MARKUP)
    page.locator(".bars .point").first.click(force=True)
    page.wait_for_url("**/audit?a=1&b=2")


def test_a_jobs_progress_is_followed_to_its_end(browse, owner):
    job = Job.objects.filter(pk=Job.objects.create(kind="sample", expires_at=timezone.now()).pk)
    page = browse(owner)
    page.goto("/sample")
    expect(page.locator(".job")).to_contain_text("Waiting")

    job.update(state="running", done=1200, total=5000)
    expect(page.locator(".job")).to_contain_text("1,200 of 5,000", timeout=30_000)

    job.update(state="failed", error="Line 7 has no prompt.")
    expect(page.locator(".notice")).to_contain_text("Line 7 has no prompt.", timeout=30_000)


def test_the_api_reference_can_call_the_api(browse, reader):
    page = browse(reader)
    page.goto("/api/docs")
    page.locator('.opblock-tag[data-tag="me"]').click()
    page.locator('.opblock-summary-path[data-path="/api/me"]').click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()

    expect(page.locator(".live-responses-table")).to_contain_text("reader@example.com", timeout=30_000)
