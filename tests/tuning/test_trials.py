from datetime import timedelta

import pytest

from evaluation.sequential import Arm
from feedback import recording, reliability
from feedback.models import Kind
from routing import explaining, steering
from routing.configuration import edits, versions
from routing.configuration.learning import TuningSettings
from tests.support.installation import PUZZLE, ROUTES, TESTER, model, served_by
from tests.support.providers import Answer
from tests.support.traffic import store_turns
from tests.support.tuning import age_holds, changes, configure, edit_route, edit_tuning, route, run
from tuning import actions, runs, trial_rules, trials
from tuning.trial_rules import Period

pytestmark = pytest.mark.django_db


def turns(name, number, failed=0, **columns):
    usual = {"route": "design", "tier": 4, "model": name, "model_tier": int(name[1]), "first_turn": True}
    return store_turns(number, failed=failed, **usual | {"ago": 0, "preview": ""} | columns)


def tried(number, failed=0, name="t3", **columns):
    return turns(name, number, failed, trial=True, **columns)


def served():
    return [(trial.route, trial.model, trial.share) for trial in steering.load().trials]


def start(**settings):
    configure(**settings)
    turns("t4", 40, 2, ago=3600)
    run()
    return changes()[0] if changes() else None


def widen(**settings):
    start(**settings)
    tried(20, 1)
    run()
    return changes()[0]


def catalog(*models):
    return {"Models": list(models)}


def test_a_trial_starts_one_step_down_once_a_model_has_enough_plain_matches():
    configure()
    turns("t4", 9, 2)
    turns("t4", 30, reason="AmbiguousMatchEscalation")
    assert run()["started"] == 0
    turns("t4", 1)
    assert [run()["started"], run()["started"]] == [1, 0]
    assert served() == [("design", "t3", 0.05)]
    assert "2 of 10 turns drew feedback (2 retried)" in changes("trial")[0].why


@pytest.mark.parametrize(
    "settings",
    [{"Mode": "Suggest"}, {"ModelTrialRate": 0}, {"middleware": {"Feedback": {"Enabled": False}}}],
    ids=str,
)
def test_when_no_trial_starts(settings):
    assert start(**settings) is None


@pytest.mark.parametrize(
    ("needs", "t3", "t2"),
    [
        ({}, {"Enabled": False}, {}),
        ({"RequiredCapabilities": ["maths"]}, {}, {"Capabilities": ["maths"]}),
        ({"LocalOnly": True}, {}, {"IsLocal": True}),
    ],
    ids=["disabled", "capabilities", "local"],
)
def test_a_model_that_cannot_do_the_work_is_passed_over(needs, t3, t2):
    models = catalog(model("t2", 2, **t2), model("t3", 3, **t3), model("t4", 4))
    assert start(routes=[ROUTES[2] | needs], sections=models).new == "t2"


def test_cheap_cache_reads_are_not_traded_for_a_lower_list_price():
    configure(sections=catalog(model("t3", 3, OutputPrice=20), model("t4", 4, CacheReadPrice=0.1)))
    turns("t4", 10, input_tokens=1000, cache_read_tokens=900)
    assert run()["started"] == 0
    turns("t4", 90, input_tokens=1000)
    assert run()["started"] == 1


def test_a_model_that_a_person_prefers_is_left_alone():
    assert start(routes=[ROUTES[2] | {"PreferredModel": "t4"}]) is None


def test_a_trial_stops_being_served_at_its_turns_and_is_judged_only_then():
    start()
    tried(19, 19)
    run()
    assert changes("trial") and served()
    tried(1)
    trials.steer()
    assert changes("trial") and not served()
    assert run()["dropped"] == 1


def test_a_scheduled_run_leaves_out_turns_whose_feedback_may_yet_come():
    start(TrialEvidence="Margin")
    tried(20)
    assert runs.carry_out(runs.plan(), settled=True)["applied"] == 0


@pytest.mark.parametrize(("failed", "preferred"), [(2, "t3"), (3, None)])
def test_margin_decides_on_the_first_turns(failed, preferred):
    start(TrialEvidence="Margin")
    tried(20, failed, kind=Kind.CORRECTED)
    run()
    assert route("design").preferred_model == preferred and not served()
    assert (
        f"t3: {failed} of 20 trial turns drew feedback ({failed} corrected); t4: 2 of 40" in changes()[0].why
    )


@pytest.mark.parametrize(("precision", "preferred"), [(0.25, "t3"), (0.9, None)])
def test_a_graders_fails_count_at_its_precision(precision, preferred):
    start(TrialEvidence="Margin")
    for one in tried(20)[:4]:
        recording.record(one, Kind.GRADER_FAIL, "For a test.", weight=precision)
    run()
    assert route("design").preferred_model == preferred


def test_choosing_another_model_is_not_held_against_the_one_on_trial():
    start(TrialEvidence="Margin")
    tried(20, 10, kind=Kind.OVERRIDDEN)
    assert run()["applied"] == 1


def test_by_default_passing_the_first_turns_gives_a_suggestion_and_a_larger_share():
    change = widen()
    assert change.state == "suggested" and route("design").preferred_model is None
    assert change.trial.low < 0 < 0.05 < change.trial.high and "lies between" in change.why
    assert served() == [("design", "t3", 0.25)]
    actions.apply(TESTER, change.pk)
    assert route("design").preferred_model == "t3" and not served()


def test_a_model_shown_to_be_within_the_margin_takes_over_and_can_be_undone():
    change = widen()
    tried(400, 20)
    turns("t4", 1200, 60)
    assert run()["applied"] == 1 and route("design").preferred_model == "t3"
    actions.undo(TESTER, change.pk)
    assert route("design").preferred_model is None


@pytest.mark.parametrize(
    "columns",
    [{"ago": 3600}, {"first_turn": False}, {"local_only": True}, {"reason": "RetryEscalation"}],
    ids=str,
)
def test_only_comparable_turns_of_the_same_period_are_proof(columns):
    widen()
    tried(200, 20)
    turns("t4", 600, 200, **columns)
    assert run()["applied"] == 0


def test_a_model_shown_to_be_worse_is_dropped_without_waiting_for_a_run():
    widen()
    tried(60, 25)
    turns("t4", 180, 9)
    trials.watch()
    assert "outside the margin" in changes("dropped")[0].why and not served()


def test_a_trial_still_undecided_at_the_cap_is_dropped():
    widen()
    tried(trial_rules.MOST_TURNS, 100)
    turns("t4", 1000)
    assert run()["dropped"] == 1 and "still not shown" in changes()[0].why


def test_a_bad_stretch_counts_for_both_models_alike():
    periods = [Period(0.05, Arm(10, 20), Arm(190, 380)), Period(0.25, Arm(0, 100), Arm(0, 300))]
    candidate, control = trial_rules.matched(periods, TuningSettings())
    assert candidate.rate == pytest.approx(control.rate)


def test_a_stopped_model_is_held_and_afterwards_needs_a_person(owner_api):
    address = f"/api/tuning/changes/{start(TrialEvidence='Margin').pk}/stop"
    assert owner_api.post(address).json()["state"] == "stopped" and not served()
    assert owner_api.post(address).status_code == 409
    assert run()["started"] == 0
    age_holds(timedelta(days=31))
    assert run()["started"] == 1
    tried(20)
    assert run()["suggested"] == 1 and route("design").preferred_model is None and not served()


def test_a_dropped_model_is_held_and_afterwards_gets_a_fresh_trial():
    start(TrialEvidence="Margin")
    tried(20, 9)
    run()
    assert run()["started"] == 0
    age_holds(timedelta(days=31))
    run()
    tried(20)
    assert run()["applied"] == 1


def test_the_next_trial_goes_one_step_further_and_undo_takes_both_back():
    first = start(TrialEvidence="Margin")
    tried(20)
    run()
    turns("t3", 10)
    run()
    tried(20, name="t2")
    run()
    assert route("design").preferred_model == "t2"
    assert len(actions.undo(TESTER, first.pk).changes) == 2 and route("design").preferred_model is None


def test_a_trial_rests_while_paused_or_suggesting_and_ends_when_its_route_changes():
    start()
    actions.set_paused(TESTER, True)
    assert not served()
    actions.set_paused(TESTER, False)
    assert served()
    edit_tuning(mode="Suggest")
    trials.steer()
    assert not served() and changes("trial")
    edit_route("design", tier=3)
    trials.steer()
    assert not changes("stopped")[0].holds


def test_through_the_gateway_from_trial_to_preferred_model(installation, cloud, owner_api):
    installation.configure(Tuning={"ModelTrialRate": 1, "ModelTrialTurns": 3, "TrialEvidence": "Margin"})
    keys = [installation.add_key(f"app-{number}") for number in range(15)]
    assert {served_by(installation.chat(PUZZLE, key=keys.pop())) for _ in range(10)} == {"t4"}
    assert owner_api.post("/api/tuning/run").json()["changes"][0]["trial"]["share"] == 1
    replies = [installation.chat(PUZZLE, key=keys.pop()) for _ in range(3)]
    assert all(served_by(reply) == "t3" and installation.entry(reply).trial for reply in replies)
    assert served_by(installation.chat(PUZZLE, key=keys.pop())) == "t4", "it has had its turns"
    assert owner_api.post("/api/tuning/run").json()["applied"] == 1
    reply = installation.chat(PUZZLE, key=keys.pop())
    assert served_by(reply) == "t3" and not installation.entry(reply).trial
    assert owner_api.get("/api/tuning").json()["changes"][0]["effect"]["routedDifferently"] == 1


def test_no_model_is_tried_against_one_that_is_left_out_as_unreliable():
    trial = start(sections=catalog(model("t3", 3), model("t4", 4)))
    turns("t4", 60, 60)
    reliability.review()
    assert run()["started"] == 0 and served() == []
    assert changes("stopped") == [trial] and not changes()[0].holds


@pytest.mark.parametrize("status", [400, 500])
def test_a_model_that_fails_on_trial_costs_no_answer_and_is_dropped(installation, cloud, status):
    installation.configure(Tuning={"ModelTrialRate": 1, "ModelTrialTurns": 1 if status == 500 else 5})
    turns("t4", 40, ago=3600)
    run()
    cloud.respond = lambda request: Answer(status=status) if request.model == "t3" else Answer()
    assert {served_by(installation.chat(f"{PUZZLE} {number}")) for number in range(8)} == {"t4"}
    failures = sum(request.model == "t3" for request in cloud.requests)
    assert failures == (1 if status == 500 else 5)
    assert "t4 is on trial" not in explaining.model_choice(installation.activity()[-8])
    run()
    assert f"it failed on {failures} more" in changes("dropped")[0].why


def test_a_learned_model_can_be_undone_under_its_new_name():
    start(TrialEvidence="Margin")
    tried(20)
    run()
    renamed = model("mid", 3, Model="t3")
    versions.edit(TESTER, lambda config: edits.put(config, edits.MODEL, renamed, "t3"), source="api")
    assert route("design").preferred_model == "mid"
    actions.undo_all(TESTER)
    assert route("design").preferred_model is None


def test_a_request_that_every_model_refuses_is_no_trial_turn(installation, cloud):
    installation.configure(Tuning={"ModelTrialRate": 1, "ModelTrialTurns": 1})
    turns("t4", 40, ago=3600)
    run()
    cloud.script(Answer(status=400), Answer(status=400))
    assert installation.chat(f"{PUZZLE} 1").status_code == 400
    assert served_by(installation.chat(f"{PUZZLE} 2")) == "t3"
