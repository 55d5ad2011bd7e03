from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import AuditEntry
from core.models import Notice
from graders import deletion
from graders.agents import update_agent
from graders.conversations import IncomingOutcomes, store_outcomes
from graders.models import Rollout
from graders.rollouts import actions
from tests.support.agents import add_conversation, add_review, exchange
from tests.support.graders import INSULT, NO_INSULT, POLITE, add_answers, published_grader, scripted_grader
from tests.support.installation import TESTER, run_jobs
from tests.support.providers import Answer
from tests.support.rollouts import critical_grader, grade_and_look

ROLLOUTS = "/api/agents/helpdesk/rollouts"


def start(agent, **terms):
    rollout = actions.start(TESTER, agent, "old prompt", "new prompt", **{"share": 0.5} | terms)
    # So that every run draws the same arms.
    Rollout.objects.update(salt="seeded")
    rollout.refresh_from_db()
    return rollout


def assigned(rollout, count, prefix="chat"):
    arms = {"control": [], "candidate": []}
    for number in range(count):
        arms[actions.assign(rollout, f"{prefix}-{number}")].append(f"{prefix}-{number}")
    return arms["control"], arms["candidate"]


def send(agent, names, answer=POLITE, **fields):
    return add_answers(agent, dict.fromkeys(names, answer), **fields)


def arm_of(api, rollout, conversation):
    return api.post(f"{ROLLOUTS}/{rollout.pk}/assign", {"conversation": conversation}).json()["arm"]


def test_an_equal_candidate_passes_only_with_100_an_arm_and_is_promoted(agent, admin_api):
    published_grader(agent)
    rollout = start(agent, margin=0.2)
    control, candidate = assigned(rollout, 240)
    assert arm_of(admin_api, rollout, candidate[0]) == "candidate"

    send(agent, control[:99], metadata={"cost": 0.5})
    send(agent, candidate[:99], metadata={"cost": 0.25})
    assert grade_and_look(rollout) == "running"
    assert admin_api.post(f"{ROLLOUTS}/{rollout.pk}/promote").status_code == 409
    send(agent, control + candidate)
    assert grade_and_look(rollout) == "passed"

    report = admin_api.get(f"{ROLLOUTS}/{rollout.pk}").json()
    assert report["gates"]["quality"]["high"] < 0.2
    assert [arm["costPerConversation"] for arm in report["arms"].values()] == [0.5, 0.25]
    history = admin_api.get(f"{ROLLOUTS}/{rollout.pk}/history").json()["results"]
    assert history[0]["gates"]["quality"]["high"] > history[-1]["gates"]["quality"]["high"]

    assert arm_of(admin_api, rollout, "before promotion") == "control"
    assert admin_api.post(f"{ROLLOUTS}/{rollout.pk}/promote").json() == {"version": None}
    arms = [arm_of(admin_api, rollout, name) for name in ("after promotion", "before promotion", control[0])]
    assert arms == ["candidate", "control", "control"]


def test_a_worse_candidate_fails_with_a_notice_and_the_conversations_behind_it(
    agent, admin_api, reviewer_api
):
    published_grader(agent)
    rollout = start(agent)
    control, candidate = assigned(rollout, 120)
    send(agent, candidate[:30], INSULT)
    send(agent, control + candidate[30:])
    assert (grade_and_look(rollout), rollout.failed_gate) == ("failed", "quality")
    assert Notice.objects.get(kind="gateFailed").link == f"/agents/helpdesk/rollouts/{rollout.pk}"
    assert assigned(rollout, 20, "later")[1] == []

    behind = f"{ROLLOUTS}/{rollout.pk}/conversations?gate=quality"
    assert {row["conversation"] for row in admin_api.get(behind).json()["results"]} == set(candidate[:30])
    assert reviewer_api.get(behind).json()["results"] == []
    assert admin_api.post(f"{ROLLOUTS}/{rollout.pk}/resume").status_code == 409


def test_one_critical_fail_ends_it_at_once_until_an_admin_reviews_it_as_a_pass(agent, admin, admin_api):
    critical_grader(agent)
    rollout = start(agent)
    control, candidate = assigned(rollout, 20)
    send(agent, control[:1], INSULT)
    assert grade_and_look(rollout) == "running"
    send(agent, candidate[:1], INSULT)
    run_jobs()
    assert assigned(rollout, 20, "later")[1] == [] and rollout.failed_gate == "critical"

    def resume(verdict):
        review = {"conversation": candidate[0], "verdict": verdict, "critique": "Read it."}
        admin_api.post("/api/agents/helpdesk/reviews", [review])
        return admin_api.post(f"{ROLLOUTS}/{rollout.pk}/resume")

    add_review(agent, candidate[0], "pass")
    assert resume("fail").status_code == 409
    assert resume("pass").json()["state"] == "running"
    entry = AuditEntry.objects.get(action="rollout.resume")
    assert (entry.actor, entry.detail["conversations"]) == (admin.email, candidate[:1])
    assert grade_and_look(rollout) == "running" and assigned(rollout, 20, "resumed")[1]

    longer = exchange(f"Where is parcel {candidate[0]}?", INSULT) + exchange("Pardon?", INSULT)
    add_conversation(agent, candidate[0], longer)
    assert grade_and_look(rollout) == "failed" and Notice.objects.filter(kind="gateFailed").count() == 2


def test_counts_catch_up_with_the_verdicts_that_a_critical_fail_overtook(cloud, agent):
    cloud.respond = scripted_grader
    critical_grader(agent, model="t1", rules=[NO_INSULT])
    rollout = start(agent)
    _, candidate = assigned(rollout, 10)
    add_answers(agent, dict.fromkeys(candidate, POLITE) | {candidate[0]: INSULT})
    assert grade_and_look(rollout) == "failed"
    assert (rollout.evidence.candidate.failed, rollout.evidence.candidate.passed) == (1, len(candidate) - 1)


def test_a_late_critical_fail_takes_back_a_pass(agent, admin_api):
    critical_grader(agent)
    rollout = start(agent, margin=0.2)
    control, candidate = assigned(rollout, 240)
    send(agent, control + candidate[1:])
    assert grade_and_look(rollout) == "passed"
    send(agent, candidate[:1], INSULT)
    assert grade_and_look(rollout) == "failed"
    assert admin_api.post(f"{ROLLOUTS}/{rollout.pk}/promote").status_code == 409


@pytest.mark.parametrize(("key", "bad"), [("resolved", False), ("refunded", True)])
def test_a_chosen_outcome_is_waited_for_and_read_in_its_direction(agent, admin_api, key, bad):
    published_grader(agent)
    rollout = start(agent, margin=0.2, outcomes=[{"key": key, "margin": 0.05}])
    control, candidate = assigned(rollout, 240)
    send(agent, control + candidate)
    assert grade_and_look(rollout) == "running"
    values = dict.fromkeys(control + candidate, not bad) | dict.fromkeys(candidate[:50], bad)
    store_outcomes(TESTER, agent, [IncomingOutcomes(name, {key: value}) for name, value in values.items()])
    store_outcomes(
        TESTER, agent, [IncomingOutcomes(name, {"resolved": True, key: bad}) for name in candidate[:9]]
    )
    assert (grade_and_look(rollout), rollout.failed_gate) == ("failed", f"outcome {key}")
    assert rollout.evidence.candidate.outcomes[key] == [50, len(candidate)]
    behind = admin_api.get(f"{ROLLOUTS}/{rollout.pk}/conversations?gate=outcome {key}")
    assert len(behind.json()["results"]) == 50


def test_conversations_that_never_arrive_hold_it_up_and_then_fail_integrity(agent):
    published_grader(agent)
    rollout = start(agent, margin=0.2)
    control, candidate = assigned(rollout, 280)
    send(agent, control)
    assert grade_and_look(rollout) == "running"
    send(agent, candidate[25:])
    assert grade_and_look(rollout) == "running"
    rollout.assignments.update(assigned_at=timezone.now() - timedelta(hours=1))
    assert (grade_and_look(rollout), rollout.failed_gate) == ("failed", "integrity")


def test_the_graders_of_the_start_judge_it_and_deleting_hides_nothing(agent):
    published_grader(agent)
    rollout = start(agent)
    published_grader(agent, rules=[{"kind": "neverSays", "value": "yourself"}])
    _, candidate = assigned(rollout, 20)
    [failed] = send(agent, candidate[:1], INSULT)
    send(agent, candidate[1:2], "Make yourself at home.")
    run_jobs()
    for conversation in (failed, *send(agent, candidate[2:3])):
        deletion.delete_conversation(TESTER, conversation)
    grade_and_look(rollout)
    counts = rollout.evidence.candidate
    assert (counts.failed, counts.passed, counts.no_verdict) == (1, 1, 1)
    deletion.delete_agent(TESTER, agent)
    run_jobs()
    assert not Rollout.objects.exists()


def test_all_are_graded_whatever_the_sample_and_control_serves_while_grading_has_stopped(cloud, agent):
    cloud.respond = scripted_grader
    published_grader(agent, model="t1")
    update_agent(TESTER, agent, sample_rate=0, allowance=6)
    rollout = start(agent)
    control, candidate = assigned(rollout, 10)
    send(agent, control + candidate)
    assert grade_and_look(rollout) == "running" and "allowance" in rollout.pause
    assert rollout.evidence.control.passed + rollout.evidence.candidate.passed == 6
    assert assigned(rollout, 20, "paused")[1] == []

    update_agent(TESTER, agent, allowance=100)
    agent.verdicts.update(due_at=timezone.now())
    grade_and_look(rollout)
    assert rollout.evidence.control.passed + rollout.evidence.candidate.passed == 10
    assert assigned(rollout, 20, "paused")[1] == [] and assigned(rollout, 20, "resumed")[1]

    Rollout.objects.update(looked_at=timezone.now() - timedelta(minutes=10))
    assert assigned(rollout, 20, "no worker")[1] == []


def test_starting_shows_the_risk_and_refuses_what_cannot_work(agent, admin_api):
    def post(**changes):
        return admin_api.post(ROLLOUTS, {"control": "a", "candidate": "b", "share": 0.5} | changes)

    assert "Publish a grader" in post().text
    critical_grader(agent)
    wrong = [
        *(
            {"share": 50},
            {"share": 0},
            {"margin": 5},
            {"candidate": "a"},
            {"candidate": 2},
            {"control": True},
        ),
        *({"control": " "}, {"control": 1, "candidate": 10**30}, {"outcomes": [{"key": "happy"}]}),
    ]
    assert [post(**one).status_code for one in wrong] == [400] * len(wrong)
    risk = admin_api.get(f"{ROLLOUTS}/prospect").json()["judging"]["falseAlarmRisk"]
    assert risk[0]["chance"] == 0 and risk[0]["atMost"] > 0.99

    started = post().json()
    assert started["judging"]["falseAlarmRisk"] == risk and post().status_code == 409
    assert admin_api.post(f"{ROLLOUTS}/{started['id']}/stop").json()["state"] == "stopped"
    assert post().status_code == 201 and len(admin_api.get(ROLLOUTS).json()["results"]) == 2


def test_the_portal_starts_resumes_and_stops_one(agent, admin, admin_client, admin_api, reader_client):
    pages = "/agents/helpdesk/rollouts"
    assert "Publish a grader first" in admin_client.get(f"{pages}/new").text
    critical_grader(agent)
    form = {"control": "old", "candidate": "<b>new</b>", "share": 99, "margin": 2.5, "outcome1": 10}
    assert "different names" in admin_client.post(f"{pages}/new", form | {"candidate": "old"}).text
    page = admin_client.post(f"{pages}/new", form)["Location"]
    rollout = Rollout.objects.get()
    assert (rollout.share, rollout.margin, rollout.terms.outcome_margins) == (0.99, 0.025, {"refunded": 0.1})

    failed = assigned(rollout, 5)[1][0]
    send(agent, [failed], INSULT)
    assert grade_and_look(rollout) == "failed"
    for address in (page, f"{page}/conversations?gate=critical"):
        assert f">{failed}</a>" in admin_client.get(address).text
    for address in (page, pages):
        shown = reader_client.get(address).text
        assert "&lt;b&gt;new" in shown and "critical gate" in shown and failed not in shown
    assert "failed its critical gate" in reader_client.get("/").text

    admin_api.post("/api/agents/helpdesk/reviews", [{"conversation": failed, "verdict": "pass"}])
    for action, state in (("resume", "running"), ("stop", "stopped")):
        admin_client.post(f"{page}/{action}")
        assert grade_and_look(rollout) == state


def test_the_overview_asks_for_a_decision_on_one_that_has_ended(agent, admin_client):
    critical_grader(agent)
    rollout = start(agent)
    assert "Open the rollout" not in admin_client.get("/").text
    send(agent, assigned(rollout, 20)[1][:1], INSULT)
    run_jobs()
    assert "failed its critical gate" in admin_client.get("/").text
    actions.stop(TESTER, rollout)
    assert "Open the rollout" not in admin_client.get("/").text


def test_a_conversation_that_a_replaced_grader_cannot_grade_does_not_pause_it_for_good(agent, cloud):
    cloud.respond = scripted_grader
    published_grader(agent, model="t1")
    rollout = start(agent)
    published_grader(agent, model="t2")
    cloud.respond = lambda request: Answer(status=500) if request.model == "t1" else scripted_grader(request)
    actions.assign(rollout, "odd")
    send(agent, ["odd"])
    for attempts, is_paused in [(10, True), (60, False)]:
        agent.verdicts.filter(state="pending").update(due_at=timezone.now(), attempts=attempts)
        grade_and_look(rollout)
        assert bool(rollout.pause) is is_paused
