import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from graders import searching
from graders.agreement import kappa
from graders.models import Agent, Conversation, Outcome, Review, Transcript
from tests.support.agents import add_conversation, add_review, exchange
from tests.support.installation import run_jobs

URL = "/api/agents/helpdesk"


def review(api, verdict, conversation="a", **fields):
    return api.post(f"{URL}/reviews", [{"conversation": conversation, "verdict": verdict, **fields}]).json()


def found(api, query):
    return [one["id"] for one in api.get(f"{URL}/conversations?{query}").json()["results"]]


def test_a_reviewer_sees_no_other_verdict_before_giving_their_own(agent, reviewer_api, reviewer_client):
    pk = add_conversation(agent, "a").pk
    add_review(agent, "a", "fail", critique="giveaway", codes=["giveaway"])
    add_review(agent, "a", "pass", "reviewer-2")

    def telling():
        api = [f"{URL}/{path}" for path in ("conversations/a", "reviews", "disputes")]
        pages = [
            f"/agents/helpdesk/{path}" for path in (f"conversations/{pk}", "reviews", "reviews/disputes")
        ]
        texts = [reviewer_api.get(url).text for url in api] + [reviewer_client.get(url).text for url in pages]
        return [
            *("giveaway" in text for text in texts),
            found(reviewer_api, "status=disputed") == ["a"],
            reviewer_api.get(f"{URL}/conversations").json()["results"][0]["consensus"] is not None,
            "badge warn" in reviewer_client.get("/agents/helpdesk/conversations").text,
        ]

    assert not any(telling())
    assert reviewer_api.get(f"{URL}/export/reviews").status_code == 403
    review(reviewer_api, "pass")
    assert all(telling())


def test_a_review_of_later_turns_is_hidden_until_the_reviewer_has_read_them(agent, reviewer_api):
    add_conversation(agent, "a")
    review(reviewer_api, "pass")
    add_conversation(agent, "a", exchange() * 2)
    add_review(agent, "a", "fail")
    seen = reviewer_api.get(f"{URL}/conversations/a").json()
    assert (seen["consensus"], [one["turns"] for one in seen["reviews"]]) == (None, [2])
    assert reviewer_api.get(f"{URL}/queue?secondOpinion=true").json()["turns"] == 4


def test_the_queue_is_blind_for_an_admin_too(agent, admin_client):
    add_conversation(agent, "a", metadata={"note": "giveaway"})
    add_review(agent, "a", "fail", critique="giveaway")
    page = admin_client.get(admin_client.get("/agents/helpdesk/review?second=on")["Location"]).text
    assert "Where is my parcel?" in page
    assert "giveaway" not in page


def test_a_read_only_member_who_is_no_reviewer_reads_no_transcript(agent, reader_api, reader_client):
    pk = add_conversation(agent, "a").pk
    assert reader_api.get(f"{URL}/conversations/a").status_code == 403
    assert reader_client.get(f"/agents/helpdesk/conversations/{pk}").status_code == 403
    assert reader_client.get("/agents/helpdesk").status_code == 200


def test_no_one_writes_over_what_a_member_wrote(agent, reviewer_api, owner_api):
    add_conversation(agent, "a")
    assert (
        "Only owners and admins" in review(reviewer_api, "pass", reviewer="reviewer-1")["refused"][0]["cause"]
    )
    review(reviewer_api, "pass")
    assert "in person" in review(owner_api, "fail", reviewer="Reviewer@example.com")["refused"][0]["cause"]
    assert agent.reviews.get().verdict == "pass"


def test_the_queue_draws_each_conversation_once_in_no_fixed_order(agent, reviewer_api):
    names = [f"c{number:02}" for number in range(15)]
    for name in names:
        add_conversation(agent, name)
    drawn = []
    while (response := reviewer_api.get(f"{URL}/queue")).status_code == 200:
        drawn.append(response.json()["id"])
        review(reviewer_api, "pass", drawn[-1])
    assert sorted(drawn) == names != drawn
    assert reviewer_api.get(f"{URL}/queue?secondOpinion=true").status_code == 404


def test_agreement_counts_disputes_until_a_reviewer_changes_their_mind(agent, reviewer_api):
    for name, first, second in [("a", "fail", "pass"), ("b", "fail", "fail"), ("c", "pass", "pass")]:
        add_conversation(agent, name)
        add_review(agent, name, first)
        review(reviewer_api, second, name)
    before = reviewer_api.get(f"{URL}/agreement").json()
    assert (before["disputed"], before["unanimous"]["n"], before["pairs"][0]["kappa"]) == (1, 3, 0.4)
    review(reviewer_api, "fail")
    after = reviewer_api.get(f"{URL}/agreement").json()
    assert (after["disputed"], after["revised"], after["pairs"][0]["agreement"]["value"]) == (0, 1, 1)


@given(st.lists(st.integers(0, 50), min_size=4, max_size=4))
def test_kappa_is_agreement_beyond_chance(cells):
    a, b, c, d = cells
    assume((a + b + c) and (b + c + d))
    n = sum(cells)
    chance = ((a + b) * (a + c) + (c + d) * (b + d)) / n**2
    table = {("fail", "fail"): a, ("fail", "pass"): b, ("pass", "fail"): c, ("pass", "pass"): d}
    assert kappa(table) == pytest.approx(((a + d) / n - chance) / (1 - chance), abs=1e-9)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("q=ÜBER  50%25", ["a"]),
        ("q=assistant", []),
        ("q=x/y", ["x/y"]),
        ("outcome=resolved=no", ["x/y"]),
        ("outcome=resolved=no&q=/", ["x/y"]),
        ("outcome=resolved=unknown&q=x/", []),
        ("outcome=resolved=unknown", ["a"]),
        ("metadata=seats=3", ["a"]),
        ("metadata=trial=true", ["x/y"]),
        ("status=fail", ["a"]),
        ("status=unreviewed", ["x/y"]),
    ],
)
def test_conversations_are_found_by_words_outcome_metadata_and_verdict(agent, owner_api, query, expected):
    add_conversation(agent, "a", exchange("Rabatt über\n50%?"), metadata={"seats": 3})
    add_conversation(agent, "x/y", metadata={"trial": True}, outcomes={"resolved": False})
    add_review(agent, "a", "fail")
    assert found(owner_api, query) == expected


def test_an_id_is_found_in_any_letter_case_and_a_metadata_key_of_digits_is_refused(agent, owner_api):
    add_conversation(agent, "Ärger-1", metadata={"2024": "yes"})
    assert found(owner_api, "q=ärger") == ["Ärger-1"]
    for key in ("2024", "9" * 30):
        assert "metadata" in owner_api.get(f"{URL}/conversations?metadata={key}=yes").json()["fields"]


def test_a_search_goes_on_past_its_reach(agent, owner_api):
    add_conversation(agent, "old", exchange("A needle"))
    Conversation.objects.bulk_create(
        Conversation(agent=agent, external_id=f"hay-{n}", turns=1, held_out=True)
        for n in range(searching.REACH)
    )
    first = owner_api.get(f"{URL}/conversations?q=needle").json()
    second = owner_api.get(first["next"]).json()
    assert (first["results"], [one["id"] for one in second["results"]], second["next"]) == ([], ["old"], None)
    assert found(owner_api, "q=old") == ["old"]


def test_deleting_takes_along_all_that_belongs_to_it(agent, owner_api):
    for name in "ab":
        add_conversation(agent, name, outcomes={"resolved": True})
        add_review(agent, name, "fail")
    assert owner_api.delete(f"{URL}/conversations/a").status_code == 204
    assert [model.objects.count() for model in (Transcript, Review, Outcome)] == [1, 1, 1]
    owner_api.delete(f"{URL}/reviews/{agent.reviews.get().pk}")
    assert found(owner_api, "status=unreviewed") == ["b"]
    assert owner_api.delete(URL).status_code == 202
    run_jobs()
    assert not Agent.objects.exists()
    assert not Transcript.objects.exists()


@pytest.mark.parametrize("q", ["écart (é", "DÉLAI"])
def test_reviews_are_found_by_words_beyond_ascii_in_any_case(agent, owner_api, q):
    for name in "ab":
        add_conversation(agent, name)
    add_review(agent, "a", "fail", critique="Écart (Énorme)", codes=["délai"])
    add_review(agent, "b", "fail", critique="Other")
    assert [one["conversation"] for one in owner_api.get(f"{URL}/reviews", {"q": q}).json()["results"]] == [
        "a"
    ]


def test_a_review_imported_again_stays_with_the_turns_that_it_saw(agent, admin_api):
    add_conversation(agent, "a")
    review(admin_api, "pass", reviewer="reviewer-1")
    add_conversation(agent, "a", exchange() + exchange("And now?", "Go away."))
    assert review(admin_api, "pass", reviewer="reviewer-1")["unchanged"] == 1
    assert [one.turns for one in Review.objects.all()] == [2]
    review(admin_api, "pass", reviewer="reviewer-1", turns=4)
    assert sorted(one.turns for one in Review.objects.all()) == [2, 4]
