import pytest

from tests.support.installation import SNIPPET
from tests.support.traffic import feedback_on, id_of

pytestmark = pytest.mark.usefixtures("cloud")


def rate(installation, reply, rating, **options):
    return installation.post("/v1/feedback", {"id": id_of(reply), "rating": rating}, **options)


def test_a_thumbs_down_counts_at_once_and_a_thumbs_up_takes_it_back(installation, owner_api):
    reply = installation.chat(SNIPPET, stream=True)
    for _ in range(2):
        assert rate(installation, reply, "down").json() == {
            "id": id_of(reply),
            "rating": "down",
            "counted": True,
        }
    assert feedback_on(reply) == {"ThumbsDown": 3}
    assert rate(installation, reply, "up").status_code == 200
    entry = owner_api.get(f"/api/activity/{id_of(reply)}").json()
    assert (entry["rating"], entry["feedback"]) == ("up", [])


def test_a_rating_of_a_chosen_model_is_kept_but_is_no_feedback(installation, owner_api):
    reply = installation.chat(SNIPPET, model="t1")
    assert rate(installation, reply, "down").json()["counted"] is False
    entry = owner_api.get(f"/api/activity/{id_of(reply)}").json()
    assert (entry["rating"], entry["feedback"]) == ("down", [])


def test_only_the_key_that_made_a_request_can_rate_it(installation):
    reply = installation.chat(SNIPPET)
    assert rate(installation, reply, "down", key=installation.add_key("other")).status_code == 404
    assert rate(installation, reply, "down", key="not-a-key").status_code == 401
    assert feedback_on(reply) == {}


def test_a_bad_rating_names_its_field(installation):
    good = {"id": "0" * 32, "rating": "up"}
    for field, value in [("id", "\0"), ("id", 7), ("rating", "meh"), ("rating", None)]:
        refusal = installation.post("/v1/feedback", good | {field: value})
        assert (refusal.status_code, refusal.json()["error"]["param"]) == (400, field)
