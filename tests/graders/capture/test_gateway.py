import json
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.keys import live_keys, revoke_key
from core import journal
from core.models import Job
from evaluation import what_if
from feedback.models import WaitingAnswer
from graders import transcripts
from graders.capture import closing, keys
from graders.capture.sweeping import sweep_captures
from graders.deletion import delete_conversation
from graders.models import Capture, CaptureBatch, CapturedTurn, Outcome
from protocols.wire import Protocol
from tests.support.agents import add_conversation
from tests.support.capture import sort_captured, store_captured
from tests.support.installation import (
    GREETING,
    PUZZLE,
    SNIPPET,
    TESTER,
    dialogue,
    eventually,
    is_on_disk,
    run_jobs,
)
from tests.support.providers import Answer, Call
from tests.support.sdk_conversations import TOOL_NAMES, converse
from tuning.models import Change

CREDENTIAL = "sk-madeup0123456789abcdefgh"


def named(name, **metadata):
    return {"X-Turnout-Conversation": name, "X-Turnout-Metadata": json.dumps(metadata)}


def said(conversation):
    return [step.text for step in transcripts.steps(transcripts.load(conversation))]


def all_said(agent):
    return sorted(map(said, agent.conversations.all()))


def answers(cloud, *texts):
    cloud.script(*(Answer(text) for text in texts))


def test_only_captured_keys_are_recorded_and_only_until_stopped(installation, cloud, captured, admin_api):
    installation.chat("from another key", key=installation.add_key("other"))
    kept = installation.chat(GREETING)
    assert admin_api.delete("/api/agents/desk/capture?key=app").status_code == 204
    installation.chat("after it was stopped")
    keys.start(TESTER, captured, "app")
    revoke_key(TESTER, live_keys().get(name="app").pk)
    installation.chat("from a new key of the same name", key=installation.add_key("app"))
    store_captured()
    assert [one.external_id for one in captured.conversations.all()] == [kept.headers["x-prompt-route-id"]]


def test_a_conversation_is_stored_once_idle_with_its_routing_and_grows_later(installation, cloud, captured):
    answers(cloud, "one", "two", "three")
    first = installation.chat(SNIPPET, headers=named("ticket-7", plan="team"))
    second = installation.chat(SNIPPET, "one", PUZZLE, headers=named("ticket-7", region="north"), stream=True)
    sort_captured(first, second)
    assert not closing.close_idle(timezone.now() + timedelta(seconds=200))

    store_captured()
    conversation = captured.conversations.get(external_id="ticket-7")
    entries = installation.activity()
    assert said(conversation) == [SNIPPET, "one", PUZZLE, "two"]
    assert conversation.metadata == {
        "plan": "team",
        "region": "north",
        "key": "app",
        "requests": 2,
        "route": "snippets",
        "model": "t2",
        "models": ["t2", "t4"],
        "configVersion": entries[0].config_version,
        "cost": pytest.approx(sum(entry.cost for entry in entries)),
    }
    turns = conversation.capture.requests.order_by("position")
    assert [(turn.request_id, turn.position) for turn in turns] == [(entries[0].id, 2), (entries[1].id, 4)]

    store_captured(installation.chat(SNIPPET, "one", PUZZLE, "two", "thanks", headers=named("ticket-7")))
    assert all_said(captured) == [[SNIPPET, "one", PUZZLE, "two", "thanks", "three"]]
    assert not CaptureBatch.objects.exists() and not CapturedTurn.objects.exclude(added=None).exists()


def test_each_sdk_gives_one_transcript_with_its_tool_calls(installation, cloud, captured):
    for protocol in Protocol:
        for stream in (False, True):
            call = Call(TOOL_NAMES[0], {"city": "Turku"})
            cloud.script(Answer("Checking.", calls=[call]), Answer("It is cold."))
            talk = converse(protocol, installation.url, installation.key, stream=stream)
            talk.give_results(talk.say("Weather?"), ["minus nine"])
    store_captured()
    steps = [transcripts.steps(transcripts.load(one)) for one in captured.conversations.all()]
    assert len(steps) == 6
    for found in steps:
        kinds = [(step.kind, step.name or step.text) for step in found if step.speaker != "system"]
        assert kinds == [
            *(("text", "Weather?"), ("text", "Checking."), ("call", call.name), ("result", call.name)),
            ("text", "It is cold."),
        ]


def test_conversations_that_open_alike_stay_apart(installation, cloud, captured):
    answers(cloud, "Hello!", "Hello!", "By post.", "On Friday.", "Fine.", "Fine.")
    sent = [
        installation.chat(GREETING),
        installation.chat(GREETING),
        installation.chat(GREETING, "Hello!", "how?"),
        installation.chat(GREETING, "Hello!", "when?"),
        installation.chat(GREETING, "Hello!", "how?", "By post.", "ok"),
        installation.chat(GREETING, "Hello!", "when?", "On Friday.", "good"),
    ]
    store_captured(*sent)
    assert all_said(captured) == [
        [GREETING, "Hello!", "how?", "By post.", "ok", "Fine."],
        [GREETING, "Hello!", "when?", "On Friday.", "good", "Fine."],
    ]


def test_side_tasks_and_regenerated_answers_leave_the_named_transcript_alone(installation, cloud, captured):
    answers(cloud, "A title", "Plan.", "Housekeeping.", "Found.", "More.", "Bad.", "Good.")
    headers = named("job-1")
    titling = [{"role": "system", "content": "Write a title."}, *dialogue("fix it")]
    installation.chat(messages=titling, headers=headers)
    installation.chat("fix it", headers=headers)
    installation.chat(
        "fix it", "Plan.", "sum up", headers=headers | {"x-claude-code-request-class": "auxiliary"}
    )
    installation.chat("search the files", headers=headers)
    installation.chat("search the files", "Found.", "go on", headers=headers)
    installation.chat("fix it", "Plan.", "do so", headers=headers)
    store_captured(installation.chat("fix it", "Plan.", "do so", headers=headers))

    main = captured.conversations.get(external_id="job-1")
    assert said(main) == ["fix it", "Plan.", "do so", "Good."] and main.capture.requests.count() == 2
    assert sorted(said(one)[-1] for one in captured.conversations.filter(metadata__partOf="job-1")) == [
        "A title",
        "Bad.",
        "More.",
    ]


def test_deleting_a_conversation_takes_its_previews_and_branches_along(installation, cloud, captured):
    cloud.respond = lambda request: "Noted."
    sent = [installation.chat("my address is 4 Mill Lane"), installation.chat("someone else entirely")]
    sent += [
        installation.chat("my address is 4 Mill Lane", "Noted.", text) for text in ("thanks", "thank you")
    ]
    store_captured(*sent)
    installation.activity()
    assert captured.conversations.count() == 3
    delete_conversation(TESTER, captured.conversations.get(external_id=sent[0].headers["x-prompt-route-id"]))
    assert [one.preview for one in captured.conversations.all()] == ["someone else entirely"]
    assert [entry.preview for entry in installation.activity()] == ["", "someone else entirely", "", ""]


def test_deleting_a_conversation_leaves_nothing_with_the_router(installation, cloud, captured):
    address = "my address is 4 Mill Lane"
    cloud.script(Answer(status=400, error=f"Bad: {address}"), Answer(status=500, error=f"Down: {address}"))
    refused, answered = installation.chat(address), installation.chat(address)
    store_captured(answered)
    assert installation.entry(refused).error and installation.entry(answered).details["failovers"]
    WaitingAnswer.objects.create(id=installation.entry(answered).id, expires_at=timezone.now())
    Job.objects.create(kind=what_if.JOB, state=Job.State.DONE, result=address, expires_at=timezone.now())
    change = Change.objects.create(kind="threshold", new=0.5, examples=[address, "another"])

    delete_conversation(TESTER, captured.conversations.get())
    assert "Mill Lane" not in str([vars(entry) for entry in installation.activity()])
    assert not WaitingAnswer.objects.exists() and not Job.objects.filter(kind=what_if.JOB).exists()
    assert Change.objects.get(pk=change.pk).examples == ["another"]


def test_a_named_conversation_survives_trimmed_history_and_a_changing_system_prompt(
    installation, cloud, captured
):
    def ask(facts, *texts):
        system = {"role": "system", "content": f"Be brief.\n{facts}"}
        return installation.chat(messages=[system, *dialogue(*texts)], headers=named("long"))

    answers(cloud, "a1", "a2", "a3")
    store_captured(
        ask("Fact one.", "q1"), ask("Fact one.", "q1", "a1", "q2"), ask("Fact two.", "q2", "a2", "q3")
    )
    assert all_said(captured) == [["Be brief.\nFact one.", "q1", "a1", "q2", "a2", "Fact two.", "q3", "a3"]]


def test_a_failed_request_is_left_out_and_an_imported_conversation_keeps_its_id(
    installation, cloud, captured
):
    add_conversation(captured, "taken")
    cloud.script(Answer(status=400), Answer("Now it works."))
    assert installation.chat("try", headers=named("taken")).status_code == 400
    store_captured(installation.chat("try", headers=named("taken")))
    assert all_said(captured) == [
        ["Where is my parcel?", "It left the depot today."],
        ["try", "Now it works."],
    ]


def test_credentials_are_masked_and_never_on_disk_in_the_clear(installation, cloud, captured):
    arguments = {"script": f"cd app\n{CREDENTIAL}", "password": "open sesame", "retries": 2}
    cloud.script(Answer(f"Using {CREDENTIAL}", calls=[Call("run", arguments)]))
    reply = installation.chat(f"my key is {CREDENTIAL}", headers=named("leak", note=CREDENTIAL))
    eventually(lambda: journal.drain() or CaptureBatch.objects.exists())
    assert "madeup" not in CaptureBatch.objects.get().ciphertext
    store_captured(reply)

    conversation = captured.conversations.get()
    *texts, call = said(conversation)
    assert texts == ["my key is [masked]", "Using [masked]"] and conversation.metadata["note"] == "[masked]"
    assert json.loads(call) == {"script": "cd app\n[masked]", "password": "[masked]", "retries": 2}
    assert not is_on_disk(CREDENTIAL)


def test_a_conversation_that_turns_local_only_is_flagged_with_its_side_tasks(
    installation, onsite, cloud, captured
):
    answers(cloud, "Hello!", "Side.", "Public.")
    store_captured(
        installation.chat(GREETING, headers=named("case")),
        installation.chat("a side task", headers=named("case")),
        installation.chat("something else"),
        installation.chat(GREETING, "Hello!", "@local my results", headers=named("case")),
    )
    flags = {said(one)[0]: one.local_only for one in captured.conversations.all()}
    assert flags == {GREETING: True, "a side task": True, "something else": False}


def test_outcomes_are_reported_with_the_key_before_or_after_the_conversation_is_stored(
    installation, cloud, captured
):
    def report(reference, key=None, **outcomes):
        return installation.post("/v1/outcomes", {"conversation": reference, "outcomes": outcomes}, key)

    def reported():
        return dict(Outcome.objects.values_list("conversation__external_id", "value"))

    sent = [installation.chat(GREETING, headers=named("early")), installation.chat(SNIPPET)]
    request_id = sent[1].headers["x-prompt-route-id"]
    assert report("early", resolved=True).status_code == 202
    store_captured(*sent)
    assert report(request_id, resolved=False).json() == {"conversation": request_id, "stored": True}
    assert reported() == {"early": True, request_id: False}

    assert "does not declare" in report("early", happy=True).json()["error"]["message"]
    other = installation.add_key("other")
    assert report("early", other, resolved=False).status_code == 403
    keys.start(TESTER, captured, "other")
    assert report("early", other, resolved=False).status_code == 202
    assert reported()["early"] is True


def test_a_header_that_cannot_be_stored_is_refused_before_a_model_is_paid(installation, cloud, captured):
    for header, value in (("X-Turnout-Metadata", "[1]"), ("X-Turnout-Conversation", "n" * 201)):
        reply = installation.chat(GREETING, headers={header: value})
        assert reply.status_code == 400 and header.lower() in reply.json()["error"]["message"]
    assert not cloud.requests


def test_an_admin_starts_capture_and_the_worker_stores_what_went_idle(
    installation, cloud, captured, admin_api
):

    assert admin_api.post("/api/agents/desk/capture", {"key": "nobody"}).status_code == 404
    assert admin_api.post("/api/agents/desk/capture", {"key": "app", "idleSeconds": 0}).status_code == 400
    installation.chat(GREETING)

    def swept(rows):
        sweep_captures()
        run_jobs()
        return rows.exists()

    eventually(lambda: swept(Capture.objects))
    assert admin_api.get("/api/agents/desk/capture").json() == {
        "keys": [{"key": "app", "idleSeconds": 300}],
        "underWay": 1,
        "waitingOutcomes": 0,
    }
    assert admin_api.post("/api/agents/desk/capture/close").json() == {"conversations": 1}
    assert swept(captured.conversations)


def test_credentials_known_only_by_their_name_are_masked_in_json(installation, cloud, captured):
    headers = {"Cookie": "sessionid=made0up1cookie", "Authorization": "Token made0up1token2value"}
    cloud.script(Answer(calls=[Call("fetch", {"headers": headers, "retries": 12345, "token": False})]))
    store_captured(installation.chat(json.dumps({"password": 48151623, "ms_to_first_token": 4096})))
    asked, called = map(json.loads, *all_said(captured))
    assert asked == {"password": "[masked]", "ms_to_first_token": 4096}
    hidden = {"Cookie": "sessionid=[masked]", "Authorization": "Token [masked]"}
    assert called == {"headers": hidden, "retries": 12345, "token": False}


@pytest.mark.parametrize("sorted_between", [False, True])
def test_the_outcome_reported_last_stands(installation, cloud, captured, sorted_between):
    def report(conversation, resolved):
        installation.post("/v1/outcomes", {"conversation": conversation, "outcomes": {"resolved": resolved}})

    answers(cloud, "One.", "Two.")
    store_captured(installation.chat(GREETING, headers=named("ticket")))
    report("ticket", True)
    later = installation.chat(GREETING, "One.", SNIPPET, headers=named("ticket"))
    report(later.headers["x-prompt-route-id"], False)
    if sorted_between:
        sort_captured(later)
    report("ticket", True)
    store_captured(later)
    assert Outcome.objects.get().value is True
