from datetime import timedelta

import pytest
from django.utils import timezone

from feedback import queries, reliability
from feedback.models import Feedback
from graders import teaching
from graders.criteria import approve_criteria
from tests.support.capture import store_captured
from tests.support.graders import INSULT, POLITE, RUDE, WRONG, add_labels, published_grader
from tests.support.installation import GREETING, PUZZLE, SNIPPET, TESTER, run_jobs, served_by

TEACHING = "/api/agents/desk/teaching"


@pytest.fixture
def desk(captured, cloud):
    """Its grader has a precision of 20 in 25."""
    approve_criteria(TESTER, captured, [RUDE, WRONG])
    add_labels(captured, passes=35)
    add_labels(captured, fails=0, passes=5, prefix="excused", answer=INSULT)
    published_grader(captured)
    cloud.respond = lambda request: INSULT if request.model == "t1" else POLITE
    return captured


def graded(*responses):
    store_captured(*responses)
    run_jobs()
    return [response.headers["x-prompt-route-id"] for response in responses]


def test_a_chosen_categorys_fail_is_feedback_on_the_routers_own_decisions(installation, desk, admin_api):
    graded(installation.chat(f"{GREETING} all"))
    assert admin_api.put(TEACHING, {"categories": ["lazy"]}).status_code == 400
    assert admin_api.put(TEACHING, {"categories": ["rude"]}).json() == admin_api.get(TEACHING).json()

    routed, *_ = graded(
        installation.chat(GREETING), installation.chat(PUZZLE, model="t1"), installation.chat(SNIPPET)
    )
    [item] = Feedback.objects.all()
    assert (item.activity_id, item.kind, item.weight) == (routed, "GraderFail", 0.8)
    [label] = queries.labels(timezone.now() - timedelta(hours=1), feedback_weight=0.5, judge_weight=0)
    assert (label.prompt, label.tier, label.weight) == (GREETING, 2, 0.8)


def test_turns_that_passed_before_are_not_blamed_for_a_later_fail(installation, desk, cloud, admin_client):
    admin_client.post("/agents/desk/teaching", {"categories": ["rude", "wrong"]})
    assert admin_client.get("/agents/desk/graders").text.count(" checked>") == 2
    graded(installation.chat(SNIPPET))
    cloud.respond = lambda request: INSULT
    later = graded(installation.chat(SNIPPET, POLITE, PUZZLE))
    assert list(Feedback.objects.values_list("activity_id", flat=True)) == later


@pytest.mark.parametrize(("limit", "model"), [(0.75, "t3"), (0.85, "t2")])
def test_reliability_counts_fails_at_the_graders_precision(installation, desk, cloud, limit, model):
    cloud.respond = lambda request: INSULT
    installation.configure(Middleware={"Reliability": {"MinimumTurns": 5, "MaxFailureRate": limit}})
    teaching.choose(TESTER, desk, ["rude"])
    graded(*(installation.chat(f"{SNIPPET} {number}") for number in range(5)))
    reliability.review(timezone.now())
    assert served_by(installation.chat(SNIPPET)) == model


def test_activity_does_not_tell_a_reviewer_the_graders_verdict(
    installation, desk, admin_api, reviewer_client
):
    teaching.choose(TESTER, desk, ["rude"])
    [failed] = graded(installation.chat(GREETING))
    for address in ("/api/activity", f"/api/activity/{failed}", "/activity", f"/activity/{failed}", "/"):
        assert "failed the conversation" not in reviewer_client.get(address).text
    for kind in ("any", "GraderFail"):
        assert "failed the conversation" in admin_api.get(f"/api/activity?feedback={kind}").text
        assert reviewer_client.get(f"/api/activity?feedback={kind}").json()["results"] == []
        assert failed not in reviewer_client.get(f"/activity?feedback={kind}").text
