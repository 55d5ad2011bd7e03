import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.utils import timezone

from accounts.models import AuditEntry
from core import webhook
from core.models import Notice, Webhook
from core.notices import Kind, notify
from tests.support.installation import run_jobs


@pytest.fixture
def receiver():
    """Answers with its `statuses` and then with 200, and keeps the `bodies`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.send_header("location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.bodies, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hooks/made-up-token"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def let_time_pass():
    Notice.objects.update(next_attempt_at=timezone.now())
    webhook.wake()
    run_jobs()


def test_an_event_is_told_once_even_after_it_was_dismissed(admin_api, reader_api, reader_client):
    notify(Kind.BUDGET, "march", "First <b>words</b>.", "/budgets")
    notify(Kind.BUDGET, "march", "Second words.")
    [notice] = reader_api.get("/api/notices").json()["results"]
    assert (notice["kind"], notice["link"], notice["delivery"]) == ("budget", "/budgets", "none")
    assert "First &lt;b&gt;words" in reader_client.get("/notices").text

    notify(Kind.LEARNED, "march", "Came later.")
    assert admin_api.post(f"/api/notices/{notice['id']}/dismiss", {"andEarlier": True}).status_code == 204
    notify(Kind.BUDGET, "march", "Third words.")
    still_open = reader_api.get("/api/notices?dismissed=false").json()["results"]
    assert [one["text"] for one in still_open] == ["Came later."]


def test_links_follow_a_public_address_that_is_set_later(admin_api, receiver, settings):
    admin_api.put("/api/notices/webhook", {"url": receiver.url})
    settings.PUBLIC_URL = "https://turnout.example.com"
    notify(Kind.BUDGET, "march", "Nothing is left.", "/budgets")
    run_jobs()
    assert receiver.bodies[0]["url"] == "https://turnout.example.com/budgets"


def test_the_address_is_a_secret_and_slack_gets_text_as_text(admin_api, admin_client, receiver):
    saved = admin_api.put("/api/notices/webhook", {"url": receiver.url, "format": "slack"})
    assert saved.json() == {"host": "127.0.0.1", "format": "slack"}
    notify(Kind.MODEL_LEFT_OUT, "one", "The model <!channel> & co is left out.", "/usage")
    run_jobs()
    text = "Model left out: The model &lt;!channel&gt; &amp; co is left out."
    assert receiver.bodies == [{"text": f"{text}\n<http://testserver/usage|Open in Turnout>"}]
    kept = [*Webhook.objects.values(), *AuditEntry.objects.values(), admin_client.get("/notices").text]
    assert "made-up-token" not in str(kept)


@pytest.mark.parametrize(
    ("statuses", "calls", "delivery"),
    [([503, 429], 3, "delivered"), ([404], 1, "failed"), ([307], 1, "failed"), ([500] * 9, 6, "failed")],
)
def test_delivery_is_retried_while_the_fault_may_pass(admin_api, receiver, statuses, calls, delivery):
    receiver.statuses = list(statuses)
    admin_api.put("/api/notices/webhook", {"url": receiver.url})
    admin_api.post("/api/notices/webhook/test")
    run_jobs()
    assert len(receiver.bodies) == 1
    for _ in range(8):
        let_time_pass()
    notice = Notice.objects.get()
    assert ([body["id"] for body in receiver.bodies], notice.delivery) == ([notice.pk] * calls, delivery)


def test_what_is_not_a_web_address_is_refused(admin_api):
    for url in ("hooks.example.com/x", "ftp://example.com", "https://example.com:port/", "https://a b"):
        assert admin_api.put("/api/notices/webhook", {"url": url}).status_code == 400
    assert admin_api.post("/api/notices/webhook/test").status_code == 409
