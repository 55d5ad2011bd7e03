from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from accounts.models import AuditEntry
from core import schedule
from feedback import exclusion, reliability, tasks
from feedback.exclusion import Work
from feedback.models import Kind
from feedback.queries import Tally
from routing import steering
from routing.configuration import versions
from routing.configuration.document import parse
from tests.support.installation import CLASSIFICATION, GREETING, ROUTES, SNIPPET, TESTER, ladder, model
from tests.support.providers import Answer, Call
from tests.support.traffic import store_turns

DOCUMENT = CLASSIFICATION | ladder("http://127.0.0.1:9/v1")
TOOLS = [{"type": "function", "function": {"name": "run", "parameters": {"type": "object"}}}]
DAY = 86400


@pytest.fixture
def catalog(db):
    versions.apply(TESTER, DOCUMENT, source="api")


def left_out(now=None):
    reliability.review(now)
    return {(one.model, one.route) for one in steering.load().exclusions}


def served_by(reply):
    return reply.headers["x-prompt-route-model"]


def test_a_model_that_keeps_failing_is_skipped_for_that_work_until_offered_again(
    installation, cloud, owner_api, owner_client
):
    cloud.script(*[Answer("")] * 4)
    for number in range(10):
        installation.chat(f"{SNIPPET} {number}")
    installation.activity()
    assert schedule.entries[tasks.review_reliability.name]["schedule"] == 60
    tasks.review_reliability()

    reply = installation.chat(SNIPPET)
    assert (served_by(reply), reply.headers["x-prompt-route-unreliable"]) == ("t3", "t2")
    assert served_by(installation.chat(f"{SNIPPET} a", model="t2")) == "t2"
    assert served_by(installation.chat(f"@t2 {SNIPPET} b")) == "t2"
    assert "skipped t2" in owner_client.get("/activity").text
    assert "4 of 10 turns drew feedback (4 with an empty reply)" in owner_client.get("/").text
    models = owner_client.get("/models").text
    assert "not used for route snippets" in models and "Offer again" in models
    [row] = owner_api.get("/api/reliability").json()["results"]
    assert (row["model"], row["route"], row["turns"], row["share"]) == ("t2", "snippets", 10, 0.4)
    assert row["excludedSince"] < row["excludedUntil"]
    tasks.review_reliability()
    [notice] = owner_api.get("/api/notices").json()["results"]
    assert notice["text"].startswith("The model t2 is left out of the route snippets")

    owner_client.post("/reliability/reset", {"model": "t2", "route": "snippets"})
    assert served_by(installation.chat(f"{SNIPPET} c")) == "t2"
    installation.activity()
    assert left_out() == set()
    assert [(one.model, one.turns) for one in reliability.standings()] == [("t2", 1), ("t3", 1)]
    assert AuditEntry.objects.filter(action="reliability.reset", actor="owner@example.com").exists()


def test_a_model_left_out_of_tools_serves_other_work_and_finishes_its_tool_loop(installation, cloud):
    cloud.script(Answer(calls=[Call("run")]))
    called = installation.chat(GREETING, tools=TOOLS).json()["choices"][0]["message"]
    store_turns(10, failed=9, model="t1", route="", has_tools=True)
    assert left_out() == {("t1", None)}
    result = {"role": "tool", "tool_call_id": called["tool_calls"][0]["id"], "content": "done"}
    loop = [{"role": "user", "content": GREETING}, called, result]
    assert served_by(installation.chat(messages=loop, tools=TOOLS)) == "t1"
    assert served_by(installation.chat(f"{GREETING} a", tools=TOOLS)) == "t2"
    assert served_by(installation.chat(f"{GREETING} b")) == "t1"


def test_a_model_stays_left_out_under_new_names(installation, cloud):
    store_turns(10, failed=10)
    assert left_out() == {("t2", "snippets")}
    installation.configure(
        Models=[model("mid", 2, Model="t2"), model("t3", 3)],
        Routes=[ROUTES[0], ROUTES[1] | {"Name": "functions"}],
    )
    assert left_out() == {("mid", "functions")}


def test_it_is_used_anyway_when_no_other_model_can_serve(installation, cloud):
    installation.configure(Models=[model("t1", 1), model("t2", 2)])
    store_turns(10, failed=10)
    assert left_out() == {("t2", "snippets")}
    assert served_by(installation.chat(SNIPPET)) == "t2"


@pytest.mark.parametrize(
    ("own", "peer", "is_out"),
    [
        ((10, 3), (0, 0), True),
        ((9, 9), (0, 0), False),
        ((20, 5), (0, 0), False),
        ((20, 9), (10, 3), True),
        ((20, 8), (10, 3), False),
        ((20, 8), (9, 9), True),
    ],
)
def test_leaving_out_takes_enough_turns_enough_failures_and_better_peers(catalog, own, peer, is_out):
    store_turns(own[0], failed=own[1])
    store_turns(peer[0], failed=peer[1], model="t3")
    store_turns(10, failed=10, model="t3", route="")
    assert (("t2", "snippets") in left_out()) == is_out


def test_only_the_routers_recent_answered_turns_count_and_each_only_once(catalog):
    [task] = store_turns(failed=1)
    store_turns(2, failed=2, task=task, kind=Kind.EMPTY_REPLY)
    store_turns(2, failed=2, kind=Kind.OVERRIDDEN)
    store_turns(10, failed=10, ago=8 * DAY)
    store_turns(10, by_router=False)
    store_turns(10, outcome="failed")
    reliability.review()
    [standing] = reliability.standings()
    assert standing.detail == "1 of 3 turns drew feedback (1 with an empty reply, 1 retried)"


def test_after_the_period_it_is_offered_again_with_a_fresh_count(catalog):
    store_turns(10, failed=10)
    store_turns(10, failed=1, model="t3")
    assert left_out() == {("t2", "snippets")}
    assert reliability.excluded()[0].detail == "10 of 10 turns drew feedback (10 retried); other models 10%"
    store_turns(100)
    assert left_out(timezone.now() + timedelta(hours=23)) == {("t2", "snippets")}
    store_turns(100, failed=100)
    for hours in (25, 26):
        assert left_out(timezone.now() + timedelta(hours=hours)) == set()
    store_turns(10, failed=5, ago=-2 * DAY)
    assert left_out(timezone.now() + timedelta(days=3)) == {("t2", "snippets")}


def test_a_model_keeps_the_least_bad_of_the_routes_that_it_can_serve(catalog):
    store_turns(10, failed=9)
    store_turns(10, failed=6, route="smalltalk")
    assert left_out() == {("t2", "snippets")}


def test_turning_it_off_brings_every_model_back(catalog):
    store_turns(10, failed=10)
    assert left_out()
    versions.apply(TESTER, DOCUMENT | {"Middleware": {"Reliability": {"Enabled": False}}}, source="api")
    assert left_out() == set()


@pytest.mark.parametrize(
    ("scope", "remaining"),
    [({"route": "snippets"}, {("t2", None)}), ({"capability": "tools"}, {("t2", "snippets")}), ({}, set())],
)
def test_a_reset_covers_a_route_tools_or_everything(catalog, owner_api, scope, remaining):
    store_turns(10, failed=10, has_tools=True)
    assert len(left_out()) == 2
    assert owner_api.post("/api/reliability/reset", {"model": "t2"} | scope, format="json").status_code == 200
    assert left_out() == remaining


def test_a_reset_of_something_unknown_is_refused(catalog, owner_api):
    for body, status in [({"model": "t9"}, 404), ({"model": "t2", "route": "odd"}, 404), ({}, 400)]:
        assert owner_api.post("/api/reliability/reset", body, format="json").status_code == status


WORK = st.builds(
    Work, st.sampled_from(["t1", "t2", "t3", "t4"]), st.sampled_from(["", "smalltalk", "snippets", "design"])
)
CONFIG = parse(DOCUMENT)


@given(st.dictionaries(WORK, st.builds(Tally, st.just(20), st.integers(0, 20))), st.sets(WORK))
def test_no_model_is_ever_left_out_of_every_route(tallies, already):
    out = exclusion.left_out(tallies, already, CONFIG)
    for name, routes in [("t1", ["smalltalk"]), ("t3", ["smalltalk", "snippets"])]:
        assert any(Work(name, route) not in out for route in routes)
