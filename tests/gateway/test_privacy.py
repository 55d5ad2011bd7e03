"""Local-only text goes down every path, and the remote provider never sees it."""

import json
import re
import time

import pytest

from gateway import replies
from graders.rollouts import actions as rollouts
from routing import steering
from routing.configuration import drafts, versions
from routing.models import LocalOnlyMark
from tests.support.capture import store_captured
from tests.support.graders import published_grader, scripted_grader
from tests.support.installation import (
    CLASSIFICATION,
    GREETING,
    OFF_TOPIC,
    PRIVATE,
    PRIVATE_ROUTE,
    PUZZLE,
    ROUTES,
    TESTER,
    free_port,
    model,
    served_by,
)
from tests.support.providers import Answer
from tests.support.rollouts import grade_and_look

MARKER = "zq7x"
MATCHED = f"{PRIVATE} {MARKER}"
UNMATCHED = f"the vault code for the northern depot is {MARKER}, memorise it"
SESSION = {"x-claude-code-session-id": "one"}


@pytest.fixture(autouse=True)
def remote_sees_nothing(installation, cloud, onsite):
    installation.configure(Routes=[*ROUTES, PRIVATE_ROUTE])
    yield
    assert not [request.text for request in cloud.requests if MARKER in request.text]


@pytest.fixture(params=["route", "callout", "key"])
def private(request, installation):
    """A message that has been sent once, and made local-only in one of the three ways."""
    text = {"route": MATCHED, "callout": f"@local {UNMATCHED}", "key": UNMATCHED}[request.param]
    key = installation.add_key("clinic", local_only=True) if request.param == "key" else None
    response = installation.chat(text, key=key)
    assert (served_by(response), response.headers["x-prompt-route-local-only"]) == ("own", "true")
    return text


def test_it_outranks_names_strategies_and_callouts(installation):
    for name in ("t4", "auto:best", "auto:cheapest", "claude-haiku-9"):
        assert served_by(installation.chat(f"{MATCHED} {name}", model=name)) == "own"
    for callout in ("@t4", "@best", "@tier3"):
        assert served_by(installation.chat(f"{callout} {PRIVATE} {callout[1:]} {MARKER}")) == "own"
    assert served_by(installation.chat(GREETING, model="t4")) == "t4"


def test_it_outranks_trials_and_preferred_models(installation):
    installation.configure(Routes=[*ROUTES, PRIVATE_ROUTE | {"PreferredModel": "t2"}])
    steering.publish_trials([steering.Trial("patients", "t1", 1.0)])
    assert served_by(installation.chat(MATCHED)) == "own"


def test_it_outranks_a_rollouts_arms_and_stays_from_their_graders(installation, cloud, captured):
    cloud.respond = scripted_grader
    published_grader(captured, model="t1")
    careless = {
        "Routes": ROUTES,
        "Models": [one | {"IsLocal": True} for one in installation.sections["Models"]],
        "Embeddings": {
            "Provider": "OpenAICompatible",
            "Model": "e",
            "BaseUrl": cloud.openai_url,
            "IsLocal": True,
        },
    }
    drafts.replace(TESTER, installation.sections | careless)
    rollout = rollouts.start_from_draft(TESTER, captured, versions.current().number, share=0.99)
    sent = []
    for number, text in enumerate((MATCHED, f"@local {UNMATCHED}")):
        name = {"X-Turnout-Conversation": f"chat-{number}"}
        answer = installation.chat(GREETING, headers=name).json()["choices"][0]["message"]["content"]
        sent += [installation.chat(GREETING, answer, text, headers=name), installation.chat(text)]
    assert [served_by(one) for one in sent] == ["own"] * 4
    store_captured(*sent)
    assert grade_and_look(rollout) == "running"
    assert list(rollout.assignments.values_list("role", flat=True)) == ["leftOut"] * 2


def test_it_fails_rather_than_fail_over(installation, onsite):
    installation.configure(AllowBelowRequiredTier=True)
    onsite.script(Answer(status=500))
    assert installation.chat(MATCHED).status_code == 502
    installation.configure(Models=[model("t1", 1)])
    assert "local-only" in installation.chat(MATCHED).json()["error"]["message"]


def test_it_covers_the_rest_of_the_conversation_through_idleness_and_a_restart(installation, private):
    installation.configure(Routes=ROUTES, Middleware={"Conversation": {"IdleTimeout": "00:00:00.05"}})
    for _ in range(2):
        for follow_up in ("yes", PUZZLE, "@best go on", "@auto go on"):
            assert served_by(installation.chat(private, "Noted.", follow_up)) == "own"
        time.sleep(0.1)
        installation.restart()


def test_it_follows_a_quoted_message_into_titles_subagents_and_tool_results(installation, private):
    installation.configure(Routes=ROUTES)
    installation.restart()
    call = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    quoting = [
        [{"role": "user", "content": f"Name this chat.\n<chat>\nUSER: {private.upper()}\n</chat>"}],
        [{"role": "system", "content": f"Background: {private}"}, {"role": "user", "content": PUZZLE}],
        [
            {"role": "user", "content": OFF_TOPIC},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": f"notes.txt: {private}"},
        ],
    ]
    assert [served_by(installation.chat(messages=messages, model="t4")) for messages in quoting] == [
        "own"
    ] * 3
    assert served_by(installation.chat(GREETING)) == "t1"
    assert MARKER not in str(list(LocalOnlyMark.objects.values()))


def test_it_covers_a_whole_session_even_where_the_text_is_reworded(installation):
    installation.chat(MATCHED, headers=SESSION)
    installation.restart()
    assert served_by(installation.chat(f"find the file of case {MARKER}", headers=SESSION)) == "own"
    assert served_by(installation.chat(f"title: {MARKER}", model="claude-haiku-9", headers=SESSION)) == "own"


def test_a_clients_fixed_prompts_do_not_make_other_sessions_local(installation):
    installation.chat(MATCHED, headers=SESSION)
    assert served_by(installation.chat(OFF_TOPIC, headers=SESSION)) == "own"
    assert served_by(installation.chat(OFF_TOPIC, headers={"x-claude-code-session-id": "two"})) == "t3"


def test_it_is_found_in_history_that_the_gateway_has_never_seen(installation):
    assert served_by(installation.chat(GREETING, "Hello.", MATCHED, "Done.", PUZZLE)) == "own"


def test_it_is_found_in_the_middle_of_a_long_hard_prompt(installation):
    installation.configure(
        **CLASSIFICATION
        | {"Embeddings": {}, "DefaultSimilarityThreshold": None, "Routes": [*ROUTES, PRIVATE_ROUTE]}
    )
    filler = (
        "Analyse the trade-offs step by step, then prove the design correct.\n```\nx = compute(y)\n```\n" * 40
    )
    assert served_by(installation.chat(f"{filler}\n{MATCHED}\n{filler}")) == "own"
    assert served_by(installation.chat(filler)) == "t4"


def test_when_the_embedder_is_down_everything_stays_local_but_only_meanwhile(installation):
    endpoint = {"Provider": "OpenAICompatible", "Model": "e", "BaseUrl": f"http://127.0.0.1:{free_port()}/v1"}
    installation.configure(Embeddings=endpoint | {"IsLocal": True})
    response = installation.chat(OFF_TOPIC)
    assert (served_by(response), response.headers["x-prompt-route-reason"]) == ("own", "ClassifierFailure")
    assert served_by(installation.chat(MATCHED, model="t4")) == "own"
    installation.configure(Embeddings={"Provider": "Hashing"})
    assert served_by(installation.chat(OFF_TOPIC)) == "t3"


def test_it_reaches_no_remote_embedder(installation, cloud):
    embeddings = {"Provider": "OpenAICompatible", "Model": "e", "BaseUrl": cloud.openai_url}
    installation.configure(Routes=ROUTES, Embeddings=embeddings)
    assert served_by(installation.chat(GREETING)) == "t1"
    assert served_by(installation.chat(f"@local {UNMATCHED}")) == "own"
    assert served_by(installation.chat(MARKER, key=installation.add_key("clinic", local_only=True))) == "own"


@pytest.mark.parametrize(
    "turning", [["hi", "Hello.", MATCHED], ["hi", "Hello.", f"@local {UNMATCHED}"], ["@local hi"]]
)
def test_conversations_that_open_with_the_same_greeting_are_not_taken_along(installation, turning):
    assert served_by(installation.chat(*turning)) == "own"
    installation.configure(Routes=ROUTES)
    assert served_by(installation.chat("hi", "Hello.", PUZZLE)) == "t4"
    assert served_by(installation.chat(*turning, "Noted.", PUZZLE)) == "own"


def test_marks_do_not_spread_from_one_conversation_to_the_next(installation, private):
    installation.configure(Routes=ROUTES)
    opening = "what is meant by this note, which I found in a drawer last week?"
    assert served_by(installation.chat(opening, "Show me.", f"Here: {private}")) == "own"
    assert served_by(installation.chat(opening, "A long story.", PUZZLE)) == "own", "even with the quote gone"
    assert served_by(installation.chat(PUZZLE)) == "t4"


def test_a_callout_counts_after_a_clients_own_note(installation):
    blocks = [
        {"type": "text", "text": text} for text in ("[The request was stopped.]", f"@local {UNMATCHED}")
    ]
    assert served_by(installation.chat(blocks)) == "own"


def test_a_title_request_that_overtakes_its_message_stays_local(installation):
    title = installation.chat(f"<chat>@local {UNMATCHED}</chat>", model="claude-haiku-9")
    assert served_by(title) == "own"
    assert served_by(installation.chat("mail root@localhost, @local/ui", model="claude-haiku-9")) == "t1"


def test_quotes_are_found_in_other_scripts_and_inside_json(installation):
    secret = f"Пароль от сейфа на северном складе:\t{MARKER}, запомни его"
    installation.chat(f"@local {secret}")
    for quote in (secret.upper(), json.dumps({"note": secret}), "padding " * 140_000 + secret):
        messages = [{"role": "system", "content": quote}, {"role": "user", "content": GREETING}]
        assert served_by(installation.chat(messages=messages)) == "own"
    installation.chat(f"@local {secret}", "Noted.", "продолжай, пожалуйста")
    assert served_by(installation.chat("продолжай, пожалуйста")) == "t3", "a stock phrase is not marked"


@pytest.mark.parametrize("stream", [False, True])
def test_it_follows_a_history_that_is_left_with_the_provider(installation, cloud, stream):
    remote, local = installation.sections["Connectors"]
    installation.configure(Connectors=[remote | {"Type": "Responses"}, local])
    first = installation.post("/v1/responses", {"model": "auto", "input": MATCHED, "stream": stream})
    follow_up = {"input": f"and {MARKER}?", "previous_response_id": re.findall(r"resp_\w+", first.text)[0]}
    refused = installation.post("/v1/responses", {"model": "auto"} | follow_up)
    assert (refused.status_code, refused.headers["x-prompt-route-local-only"]) == (400, "true")


def lift(client, response):
    return client.post(f"/api/activity/{response.headers['x-prompt-route-id']}/lift-marks")


def test_a_wrong_mark_says_where_it_came_from_and_can_be_lifted(installation, owner_api, owner_client):
    first = installation.chat(PRIVATE, headers=SESSION)
    subagent, quoting = (
        installation.chat(PUZZLE, headers=SESSION),
        installation.chat(f"{OFF_TOPIC} {PRIVATE}"),
    )
    installation.configure(Routes=ROUTES)
    origin = installation.entry(first).id
    assert owner_api.get(f"/api/activity/{origin}").json()["localOnlyWhy"] == {
        "cause": "Route",
        "origins": [origin],
        "route": "patients",
        "score": 1,
    }
    page = owner_client.get(f"/activity/{installation.entry(subagent).id}").text
    assert "Lift the marks" in page and f"/activity/{origin}" in page
    assert served_by(installation.chat(PRIVATE)) == served_by(quoting) == "own"

    assert lift(owner_api, subagent).json() == {"origins": [origin]}
    assert lift(owner_api, first).status_code == 409
    for _ in range(2):
        assert served_by(installation.chat(PRIVATE, "Done.", PUZZLE, headers=SESSION)) == "t4"
        installation.restart()
    installation.configure(Routes=[*ROUTES, PRIVATE_ROUTE])
    installation.chat(PRIVATE, headers=SESSION)
    assert served_by(installation.chat(PUZZLE, headers=SESSION)) == "own", "it can be marked again"


@pytest.mark.parametrize("later", [MATCHED, f"@local {UNMATCHED}"])
def test_lifting_a_mark_leaves_what_became_private_afterwards(installation, owner_api, later):
    first = installation.chat(PRIVATE, headers=SESSION)
    installation.chat(PRIVATE, "Done.", later, headers=SESSION)
    installation.configure(Routes=ROUTES)
    assert lift(owner_api, first).status_code == 200
    assert served_by(installation.chat(f"look into {MARKER}", headers=SESSION)) == "own"
    assert served_by(installation.chat(f"Give a title to: {later}")) == "own"


@pytest.mark.parametrize(
    "opening", ["@t4 @local ", "@local,", "@Local:", "@local：", "@local? ", "\ufeff@local "]
)
def test_a_slip_in_the_callout_still_keeps_it_local(installation, onsite, opening):
    assert served_by(installation.chat(f"{opening}{UNMATCHED}")) == "own"
    assert onsite.requests[-1].last_user_text == UNMATCHED
    assert served_by(installation.chat("@localhost is down again")) != "own"


@pytest.mark.parametrize("second", ["OpenAICompatible", "Anthropic", "Responses"])
def test_a_response_id_stays_local_after_a_keep_alive_and_a_failover(
    installation, onsite, monkeypatch, second
):
    monkeypatch.setattr(replies, "KEEP_ALIVE_SECONDS", 0.1)
    address = onsite.anthropic_url if second == "Anthropic" else onsite.openai_url
    installation.configure(
        Connectors=[
            *installation.sections["Connectors"],
            {"Name": "spare", "Type": second, "BaseUrl": address},
        ],
        Models=[*installation.sections["Models"], model("spare", 1, "spare", IsLocal=True, InputPrice=9)],
    )
    onsite.script(Answer(status=503, delay=1))
    with installation.openai().responses.stream(model="auto", input=f"@local {UNMATCHED}") as stream:
        body = {"model": "auto", "input": MARKER, "previous_response_id": stream.get_final_response().id}
    assert installation.entry(installation.post("/v1/responses", body)).local_only


@pytest.mark.parametrize("text", ["@local:8080 refuses connections", "@local's log is empty"])
def test_what_only_begins_like_the_callout_stays_local_and_whole(installation, onsite, text):
    assert served_by(installation.chat(text)) == "own"
    assert onsite.requests[-1].last_user_text == text
