"""The Overview, Activity and Usage, as pages and through the API."""

import csv
import html
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from feedback import recording
from feedback.models import Kind
from routing.classification.decision import Reason
from routing.configuration import versions
from tests.support.installation import CLASSIFICATION, GREETING, OFF_TOPIC, SNIPPET, TESTER, ladder
from tests.support.providers import Answer, Tokens
from tests.support.traffic import id_of, store_turns

DAY = 86400


@pytest.fixture
def catalog(db):
    versions.apply(TESTER, CLASSIFICATION | ladder("http://127.0.0.1:9/v1"), source="api")


def ids(api, query):
    return [entry["id"] for entry in api.get(f"/api/activity?{query}").json()["results"]]


def test_a_request_appears_live_in_an_open_page(installation, cloud, browse, owner):
    page = browse(owner, url=installation.url)
    page.goto("/activity?route=snippets")
    page.get_by_text("Live", exact=True).wait_for()
    installation.chat(GREETING)
    installation.chat(f"{SNIPPET} <b>now</b>")
    # Sooner than the page would fetch its rows unprompted.
    page.get_by_text("<b>now</b>").wait_for(timeout=15_000)
    assert page.locator("tbody tr").count() == 1
    page.get_by_text("<b>now</b>").click()
    page.get_by_text("The prompt matched the route snippets").wait_for()
    page.goto("/usage")
    page.locator(".chart .bars .point").first.wait_for(state="attached")


def test_a_click_is_not_lost_to_a_request_that_arrives_meanwhile(installation, cloud, browse, reader):
    [pressed] = store_turns()
    page = browse(reader, url=installation.url)
    page.goto("/activity")
    page.locator(f"#open-{pressed}").hover()
    page.mouse.down()
    arrived = id_of(installation.chat(GREETING))
    while arrived not in page.wait_for_event("response", lambda one: one.url == page.url).text():
        pass
    page.mouse.up()
    page.wait_for_url(f"**/activity/{pressed}")


def test_a_long_right_to_left_prompt_is_listed_by_its_start(installation, browse, reader):
    store_turns(preview="שלום עולם " * 16)
    page = browse(reader, url=installation.url)
    page.goto("/activity")
    # In one step, since the page replaces its rows as soon as it is live.
    measure = "all => all.map(one => document.querySelector(one).getBoundingClientRect().toJSON())"
    cell, text = page.evaluate(measure, ["td.truncate", "td.truncate a"])
    assert text["width"] > cell["width"] and text["x"] + text["width"] <= cell["x"] + cell["width"]


def test_callers_see_their_own_requests_at_once(installation, cloud, reader_api):
    cloud.script(Answer(usage=Tokens(1000, 200)), Answer(usage=Tokens(100, 10)))
    first, second = installation.chat(SNIPPET), installation.chat(OFF_TOPIC)
    listing = reader_api.get("/api/activity").json()
    assert listing["next"] is None
    assert [(e["id"], e["route"], e["tier"], e["reason"], e["model"]) for e in listing["results"]] == [
        (id_of(second), None, 3, "NoMatchFallback", "t3"),
        (id_of(first), "snippets", 2, "SemanticMatch", "t2"),
    ]
    usage = reader_api.get("/api/usage").json()
    assert (usage["requests"], usage["inputTokens"], usage["outputTokens"]) == (2, 1100, 210)
    assert usage["cost"] == pytest.approx(0.004 + 0.00045)
    assert [(row["name"], row["requests"]) for row in usage["byRoute"]] == [("snippets", 1), ("none", 1)]


def test_an_entry_explains_its_failover_and_its_cost(installation, cloud, reader_client):
    cloud.script(Answer(status=503, error="Out to lunch."), Answer(usage=Tokens(1000, 200)))
    page = reader_client.get(f"/activity/{id_of(installation.chat(SNIPPET))}").text
    for words in ("t3 (tier 3) was next in line after t2", "Out to lunch.", "$0.0060", "Closest routes"):
        assert words in page


def test_every_reason_is_put_into_words(catalog, reader_api):
    for reason in [*Reason.__members__.values(), ""]:
        store_turns(reason=str(reason))
    sentences = {entry["why"] for entry in reader_api.get("/api/activity").json()["results"]}
    assert len(sentences) == len(Reason) + 1


@pytest.mark.parametrize(
    ("query", "columns"),
    [
        ("route=none", {"route": ""}),
        ("model=retired", {"model": "retired"}),
        ("key=bot", {"client": "bot"}),
        ("tier=4", {"tier": 4}),
        ("reason=EmptyPrompt", {"reason": "EmptyPrompt"}),
        ("outcome=failed", {"outcome": "failed"}),
        ("flag=local-only", {"local_only": True}),
        ("conversation=abc", {"conversation": "abc"}),
        ("q=Quince", {"preview": "a quince tart"}),
        ("feedback=any", {"failed": 1}),
        ("feedback=Corrected&route=snippets", {"failed": 1, "kind": Kind.CORRECTED}),
        ("until=2020-01-01T00:00", {"ago": 40 * 365 * DAY}),
    ],
)
def test_page_and_api_take_the_same_filters(catalog, reader_api, reader_client, query, columns):
    [other], [wanted] = store_turns(), store_turns(**columns)
    page = reader_client.get(f"/activity?{query}").text
    assert wanted in page and other not in page
    assert ids(reader_api, query) == ids(reader_api, f"q={wanted}") == [wanted]


def test_next_leads_through_the_whole_log(catalog, reader_api):
    stored, seen, address = store_turns(5), [], "/api/activity?limit=2"
    while address:
        page = reader_api.get(address).json()
        seen, address = seen + [entry["id"] for entry in page["results"]], page["next"]
    assert seen == stored[::-1]


@pytest.mark.parametrize(
    "address",
    [
        "activity?tier=x",
        "activity?cursor=%00",
        "activity?q=%00",
        "activity?since=soon",
        "usage?period=1h",
        "usage?start=2020-01-01&end=2019-01-01",
        "usage?start=0001-01-01",
        "usage?start=9999-12-31&end=9999-12-31",
    ],
)
def test_a_bad_filter_is_refused(catalog, reader_client, address):
    assert [reader_client.get(f"{root}/{address}").status_code for root in ("", "/api")] == [400, 400]


def test_a_whole_stored_prompt_is_for_those_who_may_read_transcripts(catalog, reader_client, reviewer_client):
    [entry] = store_turns(preview="password=hunter2222 " + "filler " * 40 + "the private end")
    for address in ("/", "/activity", f"/activity/{entry}", "/api/activity", f"/api/activity/{entry}"):
        text = reader_client.get(address).text
        assert "filler" in text and "private end" not in text and "hunter" not in text
    assert ids(reader_client, "q=private") == ids(reader_client, "q=hunter") == []
    for root in ("", "/api"):
        assert "private end" in reviewer_client.get(f"{root}/activity/{entry}").text


def test_usage_covers_the_chosen_period(catalog, reader_api):
    for days in (0, 3, 20, 200):
        store_turns(ago=days * DAY, cost=1)
    day = (timezone.now() - timedelta(days=3)).date()
    queries = ("period=24h", "period=7d", "", "period=365d", f"start={day}&end={day}", "key=other")
    assert [reader_api.get(f"/api/usage?{query}").json()["requests"] for query in queries] == [
        1,
        2,
        3,
        4,
        1,
        0,
    ]
    assert reader_api.get("/api/usage/series?period=7d").json()["series"] == {"t2": [0, 0, 0, 1, 0, 0, 1]}


def test_the_saving_is_against_the_strongest_model_and_net_of_the_judge(catalog, reader_api, reader_client):
    store_turns(input_tokens=10**6, output_tokens=10**5, cost=3)
    store_turns(client="(judge)", by_router=False, input_tokens=10**5, cost=0.4)
    saving = reader_api.get("/api/usage").json()["saving"]
    assert (saving["model"], saving["baseline"], saving["amount"]) == ("t4", 6, pytest.approx(2.6))
    assert "$2.60" in reader_client.get("/").text


def test_the_feedback_share_counts_decisions_not_items(catalog, reader_api, reader_client):
    first, *_ = store_turns(4, failed=1)
    recording.record(first, Kind.CORRECTED, "")
    store_turns(3, task=first)
    store_turns(3, by_router=False)
    usage = reader_api.get("/api/usage").json()
    expected = {"decisions": 4, "withFeedback": 1, "share": 0.25, "kinds": {"Retried": 1, "Corrected": 1}}
    assert usage["feedbackByRoute"] == [{"name": "snippets", **expected}]
    assert usage["feedbackByModel"] == [{"name": "t2", **expected}]
    assert "1 corrected, 1 retried" in reader_client.get("/usage").text


def test_the_export_is_safe_in_a_spreadsheet(catalog, reader_client):
    store_turns(2, client="=1+1", cost=0.25)
    [row] = csv.DictReader(reader_client.get("/api/usage/export").getvalue().decode("utf-8-sig").splitlines())
    assert (row["key"], row["requests"], row["cost"]) == ("'=1+1", "2", "0.5")


def test_every_figure_leads_to_rows(catalog, reader_client):
    store_turns(failed=1, route="", client="a&b")
    store_turns(outcome="failed", model="", status=503)
    for address in ("/", "/usage"):
        links = set(re.findall(r'href="(/activity\?[^"]+)"', reader_client.get(address).text))
        assert len(links) > 3
        for link in links:
            assert "a stored prompt" in reader_client.get(html.unescape(link)).text, link


def test_empty_pages_say_what_to_do(catalog, owner_client):
    assert "Send your first request" in owner_client.get("/").text
    assert "No requests yet" in owner_client.get("/activity").text
    assert "Nothing was used" in owner_client.get("/usage").text


def test_more_rows_take_no_more_queries(catalog, owner_client):
    def counts():
        for address in ("/", "/activity", "/usage", "/api/activity", "/api/usage"):
            with CaptureQueriesContext(connection) as queries:
                owner_client.get(address)
            yield len(queries)

    store_turns(failed=1)
    list(counts())
    few = list(counts())
    for number in range(12):
        store_turns(2, failed=1, model=f"m{number}", route=f"r{number}", client=f"k{number}")
    assert list(counts()) == few
