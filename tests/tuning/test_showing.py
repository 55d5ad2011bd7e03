"""Router learned: the badge on a decision, the effect since, the page and the API."""

import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.installation import ROUTES, SNIPPET, run_jobs, served_by
from tests.support.traffic import id_of, store_turns
from tests.support.tuning import changes, config, configure, edit, edit_route, label, near, run
from tuning import effects
from tuning.models import Change


def test_a_decision_that_a_learned_threshold_changed_says_so(installation, cloud, reader_api, reader_client):
    installation.configure(DefaultSimilarityThreshold=0.9, Tuning={"MinimumPrompts": 3, "MaxStep": 0.05})
    label(near(SNIPPET, 3), 2)
    crossing = near(SNIPPET, 5, 0.85, 0.9)

    def note(reply):
        entry = reader_api.get(f"/api/activity/{id_of(reply)}").json()
        assert entry["learned"] == bool(entry["learnedNote"])
        return entry["learnedNote"]

    earlier = installation.chat(crossing[0])
    run()
    later, anyway = installation.chat(crossing[1]), installation.chat(SNIPPET)
    assert (served_by(earlier), served_by(later)) == ("t3", "t2")
    assert re.fullmatch(r"learned \d+ \w{3}: default threshold 0.9 → 0.85", note(later))
    assert note(earlier) is None and note(anyway) is None
    assert note(later) in reader_client.get("/activity").text

    installation.chat(SNIPPET, "done", "that's wrong")
    effect = reader_api.get("/api/tuning/changes").json()["results"][0]["effect"]
    assert (effect["decisionsBefore"], effect["shareBefore"]) == (1, 0)
    assert (effect["decisionsAfter"], effect["withFeedbackAfter"], effect["routedDifferently"]) == (3, 1, 1)

    edit_route("snippets", similarity_threshold=0.5)
    assert note(installation.chat(crossing[2])) is None and note(later)


def test_a_prompt_that_misses_because_a_threshold_rose_is_marked_too(installation, cloud, reader_api):
    installation.configure(DefaultSimilarityThreshold=0.75, Tuning={"MinimumPrompts": 3, "MaxStep": 0.1})
    prompts = near(SNIPPET, 3, 0.75, 0.8)
    label(prompts, 3)
    run()
    assert served_by(installation.chat(prompts[0])) == "t3"
    assert "0.75 → 0.8" in reader_api.get("/api/activity").json()["results"][0]["learnedNote"]


def test_the_effect_on_a_large_log_is_counted_in_the_background(reader_api):
    configure(ModelTrialRate=0)
    label(near(SNIPPET, 3), 2)
    store_turns(effects.COUNTED_ON_SIGHT + 1, failed=3)
    run()
    assert reader_api.get("/api/tuning").json()["changes"][0]["effect"] is None
    effects.recount(config())
    assert reader_api.get("/api/tuning").json()["changes"][0]["effect"]["withFeedbackBefore"] == 3


def test_a_changes_effect_is_kept_when_its_route_is_renamed(reader_api):
    configure(routes=[one | {"SimilarityThreshold": 0.9} for one in ROUTES], ModelTrialRate=0)
    label(near(SNIPPET, 3, 0.8, 0.89), 2)
    store_turns(10, failed=3, preview="")
    run()
    edit_route("snippets", name="functions")
    [change] = reader_api.get("/api/tuning").json()["changes"]
    assert (change["route"], change["effect"]["withFeedbackBefore"]) == ("functions", 3)


def test_a_quoted_prompt_cannot_turn_the_sentence_round():
    assert Change(kind="utterance", route="r", new="a\u202eb").summary == "Example for r: “ab”"


def test_the_api_shows_the_state_and_takes_every_action(owner_api, reader_api):
    configure(Mode="Suggest")
    label(near(SNIPPET, 3), 2)
    long = "quokkas inhabit rottnest " * 10 + "and nowhere else"
    label([long], 4, "design")
    utterance, step = owner_api.post("/api/tuning/run").json()["changes"]
    assert (step["setting"], step["old"], step["new"]) == ("DefaultSimilarityThreshold", 0.9, 0.88)
    assert utterance["new"] == long and "nowhere else" not in reader_api.get("/api/tuning").text
    assert owner_api.post(f"/api/tuning/changes/{step['id']}/apply").json()["version"] == 3
    state = reader_api.get("/api/tuning").json()
    assert (state["mode"], state["thisWeek"], state["suggestions"]) == ("Suggest", 1, 1)
    assert state["lastRun"] < state["nextRun"] and state["lastResult"] == "Suggested 2 changes."
    assert owner_api.post(f"/api/tuning/changes/{utterance['id']}/dismiss").json()["state"] == "dismissed"
    assert owner_api.post(f"/api/tuning/changes/{utterance['id']}/apply").status_code == 409
    first = reader_api.get("/api/tuning/changes?limit=1").json()
    assert reader_api.get(first["next"]).json()["results"][0]["id"] == step["id"]
    assert owner_api.post("/api/tuning/pause").json()["paused"]
    assert not owner_api.post("/api/tuning/resume").json()["paused"]


def test_the_page_makes_no_more_queries_for_more_changes(reader_client):
    configure()
    label(near(SNIPPET, 3), 2)
    counts = []
    for _ in range(3):
        run()
        with CaptureQueriesContext(connection) as queries:
            page = reader_client.get("/learned")
        counts.append(len(queries))
    assert counts[1] == counts[2] and "Undo</button>" not in page.text


def test_in_a_browser_from_run_now_to_undo(browse, owner):
    configure()
    label(near(SNIPPET, 3), 2)
    label(["<img src=x onerror=alert(1)> quokkas"], 4, "design")
    page = browse(owner)
    page.goto("/learned")
    page.get_by_role("button", name="Run now").click()
    page.get_by_text("Waiting for a worker").wait_for()
    run_jobs()
    page.get_by_text("Example for design: “<img src=x").wait_for()
    page.goto("/")
    assert "2" in page.get_by_role("link", name="Router learned").inner_text()
    page.get_by_role("heading", name="Router learned 2 things this week").wait_for()
    edit(default_similarity_threshold=0.7)
    page.goto("/learned")
    page.locator(f"#change-{changes()[0].pk}").get_by_role("button", name="Undo").click()
    page.get_by_text("undoing it would overwrite that").wait_for()
    page.get_by_role("button", name="Undo all").click()
    page.get_by_text("Undid 1 change. 1 stayed").wait_for()
    page.get_by_role("button", name="Pause learning").click()
    page.get_by_role("button", name="Resume learning").wait_for()


def test_a_prompt_is_hidden_from_the_moment_it_is_labelled_local_only(reader_api, reader_client, admin_api):
    configure(Mode="Suggest", MinimumPrompts=1)
    example, utterance = *near(SNIPPET, 1, 0.87, 0.9), "quokkas inhabit rottnest"
    label([example], 2)
    label([utterance], 1, "smalltalk")
    run()
    assert all(text in reader_api.get("/api/tuning").text for text in (example, utterance))
    label([example, utterance], 2, local_only=True)
    for shown in (reader_client.get(address).text for address in ("/api/tuning", "/learned", "/")):
        assert example not in shown and utterance not in shown
    assert utterance in admin_api.get("/api/tuning").text
