import pytest
from django.utils import timezone

from graders import accuracy, allowance, backlog, verdicts
from graders.agents import update_agent
from graders.conversations import IncomingOutcomes, store_outcomes
from graders.criteria import approve_criteria
from tests.support.agents import add_conversation, exchange
from tests.support.graders import (
    INSULT,
    NO_INSULT,
    POLITE,
    RUDE,
    WRONG,
    add_answers,
    add_labels,
    published_grader,
    scripted_grader,
)
from tests.support.installation import TESTER, model, run_jobs
from tests.support.providers import Answer

API = "/api/agents/helpdesk"


@pytest.fixture
def grader(cloud, agent):
    cloud.respond = scripted_grader
    published = published_grader(agent, model="t1")
    cloud.requests.clear()
    return published


def row(api, *names):
    standing = api.get(f"{API}/graders/rude").json()
    return tuple(standing[name] for name in names or ("failed", "ruled", "noVerdict", "skipped", "pending"))


def retry_now(agent, times=1):
    for _ in range(times):
        agent.verdicts.filter(state="pending").update(due_at=timezone.now())
        backlog.wake_all()
        run_jobs()


def answers(count, answer=POLITE, prefix="live"):
    return {f"{prefix}-{number}": answer for number in range(count)}


def test_a_grader_rules_on_what_arrives_and_on_earlier_ones_only_by_backfill(agent, owner_api, reviewer_api):
    published_grader(agent)
    update_agent(TESTER, agent, allowance=0, sample_rate=0)
    add_answers(agent, answers(3) | {"bad": INSULT})
    assert row(owner_api) == (0, 0, 0, 0, 4)
    run_jobs()
    assert row(owner_api) == (1, 4, 0, 0, 0)

    assert reviewer_api.get(f"{API}/verdicts").json()["results"] == []
    reviewer_api.post(f"{API}/reviews", [{"conversation": "bad", "verdict": "fail"}], format="json")
    assert [one["state"] for one in reviewer_api.get(f"{API}/verdicts").json()["results"]] == ["fail"]

    for _ in range(2):
        assert owner_api.post(f"{API}/graders/rude/backfill").status_code == 202
        run_jobs()
        assert row(owner_api) == (21, 64, 0, 0, 0)


def test_more_turns_get_a_verdict_of_their_own_and_count_once(agent, owner_api):
    published_grader(agent)
    for messages in (exchange(), exchange(), exchange() + exchange("Are you sure?", INSULT)):
        add_conversation(agent, "growing", messages)
        run_jobs()

    found = owner_api.get(f"{API}/verdicts?conversation=growing").json()["results"]
    assert [(one["turns"], one["state"]) for one in found] == [(4, "fail"), (2, "pass")]
    assert row(owner_api) == (1, 1, 0, 0, 0)


def test_the_next_version_takes_over_and_a_stopped_one_rules_no_more(agent, owner_api):
    first = published_grader(agent)
    second = published_grader(agent, rules=[NO_INSULT, {"kind": "neverSays", "value": "voucher"}])
    [pinned, _] = add_answers(agent, answers(2, "Have a voucher."))
    backlog.require(agent, [pinned], [first])
    run_jobs()
    assert set(agent.verdicts.values_list("grader", "state")) == {(first.pk, "pass"), (second.pk, "fail")}

    assert owner_api.post(f"{API}/graders/rude/stop").status_code == 204
    add_answers(agent, {"after": POLITE})
    assert row(owner_api, "version", "live", "ruled", "pending") == (2, False, 2, 0)


@pytest.mark.parametrize(("path", "body"), [("graders/rude/stop", {}), ("criteria", {"categories": [WRONG]})])
def test_an_ended_grader_drops_its_waiting_work_and_overall_goes_by_the_rest(
    cloud, agent, owner_api, path, body
):
    cloud.respond = scripted_grader
    approve_criteria(TESTER, agent, [RUDE, WRONG])
    add_labels(agent)
    add_labels(agent, 1, 0, prefix="untrue", key="wrong")
    published_grader(agent, model="t1")
    published_grader(agent, "wrong")
    cloud.respond = lambda request: Answer(status=500)
    add_answers(agent, {"waiting": POLITE}, outcomes={"resolved": True})
    run_jobs()
    cloud.requests.clear()

    assert owner_api.post(f"{API}/{path}", body, format="json").status_code < 300
    retry_now(agent)
    assert (cloud.requests, row(owner_api, "live", "pending")) == ([], (False, 0))
    assert owner_api.get(f"{API}/calibration").json()["results"][0]["afterPass"]["n"] == 1


def test_the_sample_and_the_allowance_bound_calls_and_each_skip_says_why(grader, cloud, agent, owner_api):
    update_agent(TESTER, agent, allowance=5, sample_rate=0.5)
    sampled = sum(allowance.is_sampled(name, 0.5) for name in answers(30))
    add_answers(agent, {"private": POLITE}, local_only=True)
    update_agent(TESTER, agent, sample_rate=1)
    run_jobs()
    update_agent(TESTER, agent, sample_rate=0.5)
    add_answers(agent, answers(30))
    run_jobs()

    causes = [one["cause"] for one in owner_api.get(f"{API}/verdicts?state=skipped").json()["results"]]
    assert [causes.count(one) for one in ("notSampled", "allowance", "localOnly")] == [
        30 - sampled,
        sampled - 5,
        1,
    ]
    assert len(cloud.requests) == 5
    assert "allowance" in owner_api.get(f"{API}/allowance").json()["stopped"]

    update_agent(TESTER, agent, allowance=100)
    assert owner_api.post(f"{API}/graders/rude/retry").json() == {"conversations": sampled - 5}
    run_jobs()
    assert len(cloud.requests) == allowance.used(agent) == sampled


def test_rule_fails_outside_the_sample_do_not_inflate_the_fail_rate(cloud, agent, owner_api):
    cloud.respond = scripted_grader
    published_grader(agent, model="t1", rules=[NO_INSULT])
    update_agent(TESTER, agent, sample_rate=0.3)
    traffic = answers(20) | answers(20, INSULT, "bad")
    add_answers(agent, traffic)
    run_jobs()

    sample = [answer for name, answer in traffic.items() if allowance.is_sampled(name, 0.3)]
    failed, rate = row(owner_api, "failed", "failRate")
    assert (failed, rate["n"], rate["value"]) == (20, len(sample), sample.count(INSULT) / len(sample))
    assert allowance.used(agent) == sample.count(POLITE)


def test_a_failing_call_is_retried_on_the_same_model_and_ends_as_no_verdict(
    grader, cloud, agent, owner_api, reader_api
):
    cloud.respond = lambda request: Answer(status=500, error="Out of disk.")
    add_answers(agent, {"unlucky": POLITE})
    run_jobs()
    assert row(owner_api) == (0, 0, 0, 0, 1)
    retry_now(agent, 3)

    assert row(owner_api) == (0, 0, 1, 0, 0)
    assert [request.model for request in cloud.requests] == ["t1"] * 4
    assert "Out of disk." in row(owner_api, "lastError")[0]
    assert row(reader_api, "lastError") == ("The call to the model failed.",)

    cloud.respond = scripted_grader
    owner_api.post(f"{API}/graders/rude/retry")
    run_jobs()
    assert (row(owner_api), allowance.used(agent)) == ((0, 1, 0, 0, 0), 1)


def test_required_work_ignores_the_sample_and_waits_while_grading_is_stopped(
    grader, cloud, installation, agent
):
    update_agent(TESTER, agent, sample_rate=0, allowance=0)
    backlog.require(agent, add_answers(agent, {"arm": INSULT}), [grader])
    run_jobs()
    assert "allowance" in verdicts.stoppage(agent, [grader])

    update_agent(TESTER, agent, allowance=10)
    installation.configure(Models=[model("t1", 1, Model="a-newer-model")])
    retry_now(agent, 5)
    assert "no longer the one" in verdicts.stoppage(agent, [grader])
    assert (agent.verdicts.get().state, cloud.requests) == ("pending", [])

    installation.configure(Models=[model("t1", 1)])
    retry_now(agent)
    assert (agent.verdicts.get().state, verdicts.stoppage(agent, [grader])) == ("fail", "")


def test_the_correction_moves_to_reviews_made_since_the_draft(agent, owner_api):
    approve_criteria(TESTER, agent, [RUDE])
    add_labels(agent, 16, 40)
    add_labels(agent, 4, 0, prefix="subtle", answer=POLITE)
    grader = published_grader(agent)
    add_answers(agent, answers(40) | answers(10, INSULT, "bad"))
    run_jobs()

    raw, corrected, basis, [day] = row(owner_api, "failRate", "correctedFailRate", "accuracyFrom", "overTime")
    assert (raw["value"], corrected["value"], basis) == (0.2, pytest.approx(0.25), "alignment")
    assert day["correctedFailRate"] == corrected
    assert accuracy.together(agent, [grader]).counts.missed == 4

    add_labels(agent, 30, 30, prefix="later", answer=POLITE)
    run_jobs()
    assert row(owner_api, "correctedFailRate", "accuracyFrom") == (None, "sinceDraft")


def test_a_rule_s_fails_outside_the_sample_do_not_flatter_the_graders_together(cloud, agent, owner_api):
    cloud.respond = scripted_grader
    approve_criteria(TESTER, agent, [RUDE, WRONG])
    add_labels(agent)
    add_labels(agent, 10, 0, prefix="subtle", key="wrong", answer=POLITE)
    published_grader(agent)
    published_grader(agent, "wrong", model="t1")
    before = owner_api.get(f"{API}/rollouts/prospect").json()["judging"]

    update_agent(TESTER, agent, sample_rate=0)
    add_labels(agent, 20, 0, prefix="caught")
    add_labels(agent, 10, 0, prefix="missed", key="wrong", answer=POLITE)
    run_jobs()
    assert owner_api.get(f"{API}/rollouts/prospect").json()["judging"] == before


def test_calibration_compares_outcomes_after_production_verdicts(agent, owner_api):
    approve_criteria(TESTER, agent, [RUDE, WRONG])
    add_labels(agent, outcomes={"resolved": False})
    published_grader(agent)
    for plan in ("free", 2):
        for answer, resolved, count in (
            (POLITE, True, 16),
            (POLITE, False, 4),
            (INSULT, True, 2),
            (INSULT, False, 8),
        ):
            batch = answers(count, answer, f"{plan}-{answer[0]}-{resolved}")
            add_answers(agent, batch, outcomes={"resolved": resolved}, metadata={"plan": plan})
    add_answers(agent, answers(5, prefix="silent"))
    add_answers(agent, {"keyless": POLITE})
    run_jobs()
    store_outcomes(TESTER, agent, [IncomingOutcomes("keyless", {"resolved": True})])

    results = owner_api.get(f"{API}/calibration").json()["results"]
    assert [(one["grader"], one["outcome"], one["move"]) for one in results] == [
        ("overall", "resolved", "worse"),
        ("overall", "refunded", "inconclusive"),
        ("rude", "resolved", "worse"),
        ("rude", "refunded", "inconclusive"),
    ]
    assert (results[2]["afterPass"]["n"], results[2]["afterFail"]["value"]) == (41, 0.2)
    assert (results[3]["afterPass"]["value"], results[3]["p"]) == (None, None)

    held = owner_api.get(f"{API}/calibration?stratify=plan").json()["results"][2]
    # Two tables, each with 4 fewer hits after a fail than expected, and a variance of 48/29.
    assert held["strata"]["statistic"] == pytest.approx(8**2 / (2 * 48 / 29))
    assert (held["strata"]["used"], held["withoutKey"], held["move"]) == (2, 1, "worse")
    assert owner_api.get(f"{API}/calibration?stratify=absent").status_code == 400
    assert owner_api.get(f"{API}/calibration?stratify={'9' * 30}").status_code == 400


def test_strata_join_spellings_of_one_value_and_keep_versions_apart(agent, owner_api):
    approve_criteria(TESTER, agent, [RUDE, WRONG])
    add_labels(agent)
    published_grader(agent)
    for number, build in enumerate([3, 3.0, "3", True, "TRUE", "3.1", "3.10", None, ""]):
        batch = {f"polite-{number}": POLITE, f"insult-{number}": INSULT}
        add_answers(agent, batch, outcomes={"resolved": True}, metadata={"build": build})
    run_jobs()

    held = owner_api.get(f"{API}/calibration?stratify=build").json()["results"][0]
    assert (held["strata"]["used"], held["strata"]["dropped"], held["withoutKey"]) == (4, 0, 4)


def test_a_removed_categorys_grader_does_not_return_with_its_key(agent):
    published_grader(agent)
    approve_criteria(TESTER, agent, [WRONG])
    approve_criteria(TESTER, agent, [WRONG, RUDE | {"definition": "The agent swears."}])
    add_answers(agent, answers(1, INSULT))
    assert not backlog.live_graders(agent) and not agent.verdicts.exists()


def test_an_overall_pass_needs_a_pass_from_every_live_grader(agent, admin_api):
    approve_criteria(TESTER, agent, [RUDE, WRONG])
    add_labels(agent)
    add_labels(agent, passes=0, prefix="untrue", key="wrong", answer="It is on the moon.")
    published_grader(agent)
    add_answers(agent, answers(3, "It is on the moon."), outcomes={"resolved": False})
    published_grader(agent, "wrong", rules=[{"kind": "neverSays", "value": "moon"}])
    add_answers(agent, answers(2, prefix="later"), outcomes={"resolved": True})
    run_jobs()
    results = admin_api.get(f"{API}/calibration").json()["results"]
    passed = {one["grader"]: one["afterPass"]["n"] for one in results if one["outcome"] == "resolved"}
    assert passed == {"overall": 2, "rude": 5, "wrong": 2}
