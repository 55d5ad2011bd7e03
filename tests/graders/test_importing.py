import io
import json

import pytest
from django.core.management import call_command
from hypothesis import given
from hypothesis import strategies as st

from accounts.audit import Actor
from accounts.tokens import create_token
from core.errors import Refused
from graders import transcripts
from graders.agents import create_agent
from graders.criteria import approve_criteria, store_mappings
from graders.importing import records
from graders.models import UploadChunk
from tests.support.agents import add_conversation, add_review, exchange
from tests.support.installation import run_jobs

URL = "/api/agents/helpdesk"


@pytest.fixture
def send(owner_api, agent):
    def post(kind, content, query="", url=URL):
        body = content if isinstance(content, str | bytes) else json.dumps(content)
        return owner_api.post(f"{url}/{kind}?{query}", body, content_type="text/plain").json()

    return post


def counts(report):
    return {name: report[name] for name in ("created", "extended", "updated", "unchanged") if report[name]}


def causes(report):
    return {row["line"]: row["cause"] for row in report["refused"]}


def test_sending_again_changes_nothing_and_more_turns_extend(send, agent):
    short, long = {"id": 7, "messages": exchange()}, {"id": "7", "messages": exchange() + exchange("And?")}
    assert counts(send("conversations", [short, short])) == {"created": 1, "unchanged": 1}
    assert counts(send("conversations", [long, short, long])) == {"extended": 1, "unchanged": 2}
    assert counts(send("conversations", [short | {"outcomes": {"resolved": True}}])) == {"updated": 1}
    other = send("conversations", [{"id": 7, "messages": exchange(answer="Lost.")}])
    assert "Turn 2 differs" in causes(other)[1]
    conversation = agent.conversations.get()
    assert conversation.extended_at > conversation.arrived_at
    assert [message.text for message in transcripts.load(conversation)][1:3] == [
        "It left the depot today.",
        "And?",
    ]


def test_local_only_is_never_taken_back(send, agent):
    send("conversations", [{"id": "a", "messages": exchange(), "localOnly": flag} for flag in (True, False)])
    assert agent.conversations.get().local_only


def test_each_refused_row_has_its_line_and_cause_and_the_others_are_kept(send, agent):
    good = {"id": "a", "messages": exchange("nul \0 inside")}
    rows = {
        "must be a JSON object": 5,
        'no "id"': {"messages": exchange()},
        'no "messages"': {"id": "b", "log": []},
        "messages[0]": {"id": "b", "messages": [{"role": "pilot", "content": "x"}]},
        "neither OpenAI": {"id": "b", "messages": [{"role": "user", "parts": [{"text": "x"}]}]},
        "No message has any": {"id": "b", "messages": [{"role": "user", "body": "x"}]},
        "surrogate": {"id": "b", "messages": exchange("\ud800")},
        "does not declare": good | {"outcomes": {"rating": True}},
        "neither yes nor no": good | {"outcomes": {"resolved": 0.5}},
        "U+0000": good | {"metadata": {"note": "\0"}},
    }
    lines = ["{broken", "", *map(json.dumps, rows.values()), "[" * 5000, json.dumps(good)]
    report = send("conversations", "\r\n".join(lines))
    assert (counts(report), report["complete"]) == ({"created": 1}, True)
    expected = {1: "not valid JSON", **dict(enumerate(rows, 3)), 13: "nested"}
    assert causes(report).keys() == expected.keys()
    for line, words in expected.items():
        assert words in causes(report)[line]


def test_an_array_that_breaks_off_keeps_what_came_before_and_says_so(send):
    text = json.dumps([{"id": name, "messages": exchange()} for name in "ab"], indent=1)[:-30]
    report = send("conversations", text)
    assert (counts(report), report["complete"]) == ({"created": 1}, False)
    assert "not read" in causes(report)[text.count("\n") + 1]


@given(
    st.lists(
        st.dictionaries(st.text(max_size=3), st.text() | st.integers() | st.none(), min_size=1), min_size=1
    ),
    st.sampled_from([0, 2**20 - 40]),
)
def test_an_array_reads_the_same_wherever_its_chunks_end(rows, padding):
    text = json.dumps(rows, indent=1).replace("[", "[" + " " * padding, 1)
    read = list(records.read(io.BytesIO(text.encode()), None))
    assert [record.value for record in read] == rows
    assert {text.split("\n")[record.line - 1] for record in read} == {" {"}


def test_a_mapping_takes_the_named_fields_and_leaves_the_answer_key_behind(send, agent, owner_api):
    row = {"task": 3, "try": 0, "score": 1.0, "log": exchange(), "key": {"steps": ["secret"] * 5}}
    query = "id=task,try&messages=log&outcomes=resolved=score&metadata=task,steps=key.steps:count:3,tsak"
    assert send("conversations", [row], query)["notes"] == ["Fields that no row had: tsak."]
    stored = owner_api.get(f"{URL}/conversations/3-0")
    assert (stored.json()["metadata"], stored.json()["outcomes"]) == (
        {"task": 3, "steps": 3},
        {"resolved": True},
    )
    assert "secret" not in stored.text


def test_a_row_with_several_ratings_gives_a_review_for_each(send, agent):
    row = {"q": "Open today?", "a": {"text": "No."}, "stars": ["Good", "Poor"], "notes": ["Clear", "Curt"]}
    send("conversations", [row], "id=q&prompt=q&answer=a.text")
    query = "id=q&verdict=stars&critique=notes&passValues=good&failValues=poor&defaultReviewer=rater"
    assert counts(send("reviews", [row], query)) == {"created": 2}
    assert counts(send("reviews", [row], query)) == {"unchanged": 2}
    assert set(agent.reviews.values_list("reviewer", "verdict", "critique")) == {
        ("rater-1", "pass", "Clear"),
        ("rater-2", "fail", "Curt"),
    }


def test_reviews_load_from_a_spreadsheet(send, agent):
    add_conversation(agent, "a")
    report = send(
        "reviews",
        "\ufeffMarch audit\n\nConversation ID;Verdict;Critique;Open Codes;Reviewer\n"
        'a;FAIL;"Curt;\nand late";Tone, Delay;reviewer-1\n'
        "a;1;;;reviewer-2\nb;pass;;;reviewer-2\na;pass;;;reviewer-1\n",
    )
    assert list(agent.reviews.values_list("critique", "codes")) == [("Curt;\nand late", ["tone", "delay"])]
    assert "neither pass nor fail" in causes(report)[6]
    assert "no conversation" in causes(report)[7]
    assert "Line 4 has another review" in causes(report)[8]


@pytest.mark.parametrize(
    "content",
    [
        "id,Resolved,refunded\na,yes,\n",
        "conversation\toutcome\tvalue\na\tresolved\tTRUE\n",
        [{"conversation": "a", "outcomes": {"resolved": 1, "refunded": None}}],
        {"id": "a", "resolved": True},
    ],
)
def test_outcomes_arrive_later_and_an_empty_one_is_not_a_no(send, agent, content):
    add_conversation(agent, "a")
    assert counts(send("outcomes", content)) == {"created": 1}
    assert list(agent.reported_outcomes.values_list("key", "value")) == [("resolved", True)]


def test_an_export_imports_again_as_it_was(send, actor, agent, owner_api):
    call = {"type": "tool_use", "id": "t", "name": "track", "input": {"parcel": 4}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "gone", "is_error": True}
    messages = [*exchange(), {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    copy = create_agent(actor, "copy", outcomes=agent.outcomes)
    for one in (agent, copy):
        approve_criteria(actor, one, [{"key": "tone", "name": "Tone", "definition": "Rude."}])
    add_conversation(agent, "=a", metadata={"plan": "pro"}, outcomes={"refunded": False}, local_only=True)
    add_review(agent, "=a", "fail", critique="-1, curt", codes=["slow, very"], categories=["tone"])
    add_conversation(agent, "=a", messages)

    def exported(name, kind="conversations"):
        return owner_api.get(f"/api/agents/{name}/export/{kind}").getvalue()

    def timeless(line):
        row = json.loads(line)
        return row | {"arrivedAt": 0, "reviews": [one | {"createdAt": 0} for one in row["reviews"]]}

    for kind in ("conversations", "reviews"):
        assert counts(send(kind, exported("helpdesk"), url="/api/agents/copy")) == {"created": 1}
    assert timeless(exported("copy")) == timeless(exported("helpdesk"))
    for kind in ("reviews", "outcomes"):
        assert b'"\'=a"' in exported("helpdesk", kind)
        assert counts(send(kind, exported("helpdesk", kind), url="/api/agents/copy")) == {"unchanged": 1}


@pytest.mark.parametrize("kind", ["conversations", "reviews"])
def test_exported_reviews_keep_who_mapped_them_and_what_was_revised(send, actor, agent, owner_api, kind):
    copy = create_agent(actor, "copy")
    for one in (copy, agent):
        version = approve_criteria(actor, one, [{"key": "tone", "name": "Tone", "definition": "Rude."}])
        add_conversation(one, "a")
    guessed = add_review(agent, "a", "fail", "reviewer-1", codes=["late; again", "[x]"])
    store_mappings(version, {guessed.pk: ["tone"]}, "t1", by_model=True)
    add_review(agent, "a", "pass", "reviewer-2")
    add_review(agent, "a", "fail", "reviewer-2", categories=[])
    exported = owner_api.get(f"{URL}/export/{kind}").getvalue()

    def stored(one):
        fields = ("reviewer", "codes", "blind", "mappings__keys", "mappings__by_model", "mappings__mapped_by")
        return list(one.reviews.order_by("reviewer").values_list(*fields))

    assert counts(send("reviews", exported)) == {"unchanged": 2}
    assert counts(send("reviews", exported, url="/api/agents/copy")) == {"created": 2}
    assert [row[:5] for row in stored(copy)] == [row[:5] for row in stored(agent)]
    assert stored(copy)[0][3:] == (["tone"], True, "t1")

    owner_api.put(f"{URL}/reviews/{guessed.pk}/categories", {"categories": []}, format="json")
    assert counts(send("reviews", exported)) == {"unchanged": 2}
    assert stored(agent)[0][3:5] == ([], False)


def test_a_review_or_an_outcome_finds_an_id_whose_accents_are_encoded_otherwise(send, agent):
    composed, decomposed = "caf\u00e9", "cafe\u0301"
    for name in (f"{composed}-1", f"{decomposed}-2", f"{composed}-3", f"{decomposed}-3"):
        add_conversation(agent, name)
    rows = f"id,verdict,resolved\n{decomposed}-1,pass,yes\n{composed}-2,pass,yes\n{decomposed}-3,pass,yes\n"
    for kind, stored in (("reviews", agent.reviews), ("outcomes", agent.reported_outcomes)):
        assert counts(send(kind, rows)) == {"created": 3}
        names = set(stored.values_list("conversation__external_id", flat=True))
        assert names == {f"{composed}-1", f"{decomposed}-2", f"{decomposed}-3"}


def test_a_background_import_reports_like_a_direct_one_and_keeps_no_copy(send, owner_api):
    rows = [{"id": "a", "messages": exchange()}, {"id": "b"}]
    job = send("conversations", rows, "background=true")["job"]
    run_jobs()
    result = owner_api.get(f"/api/jobs/{job}").json()["result"]
    assert result == send("conversations", rows) | {"created": 1, "unchanged": 0}
    assert not UploadChunk.objects.exists()


def test_the_command_imports_in_batches_and_fails_if_a_row_was_refused(agent, tmp_path, capsys):
    file = tmp_path / "log.jsonl"
    file.write_text("\n".join(json.dumps({"n": n, "messages": exchange()}) for n in range(1100)) + "\n{}")
    with pytest.raises(Refused):
        call_command("import", "conversations", "helpdesk", str(file), "--id", "n")
    printed = capsys.readouterr()
    assert printed.out.startswith("1,100 created")
    assert printed.err.startswith('line 1101: The row has no "n"')
    assert 480 < agent.conversations.filter(held_out=True).count() < 620


def test_the_running_server_takes_a_file_and_streams_it_back(installation, owner):
    headers = {"Authorization": f"Bearer {create_token(Actor.of(owner), owner, 'script')[1]}"}
    rows = [{"id": f"c{number}", "messages": exchange("long " * 400)} for number in range(450)]
    installation.http.post("/api/agents", json={"name": "helpdesk"}, headers=headers)
    assert installation.http.post(f"{URL}/conversations", json=rows, headers=headers).json()["created"] == 450
    exported = installation.http.get(f"{URL}/export/conversations", headers=headers)
    assert [json.loads(line)["id"] for line in exported.text.splitlines()] == [row["id"] for row in rows]


@pytest.mark.parametrize("misplaced", [{"text": "Tomorrow."}, {"content": "", "toolCalls": [{"id": "c1"}]}])
def test_a_turn_that_would_lose_its_content_is_refused(send, misplaced):
    report = send(
        "conversations", [{"id": "a", "messages": [*exchange(), {"role": "assistant"} | misplaced]}]
    )
    assert f'messages[2] has "{list(misplaced)[-1]}"' in causes(report)[1]


def test_rows_without_the_split_key_are_counted(send, owner_api):
    owner_api.patch(URL, {"splitKey": "task"}, content_type="application/json")
    rows = [{"id": n, "messages": exchange(), "metadata": {"task": task}} for n, task in enumerate([0, None])]
    [note] = send("conversations", rows)["notes"]
    assert '"task"' in note and note.endswith(": 1.")


def test_conversations_in_csv_say_which_options_they_need(send):
    assert '"prompt" and "answer"' in send("conversations", "id,question,reply\na,When?,Today\n")["error"]
