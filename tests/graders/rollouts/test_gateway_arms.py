import pytest

from core.errors import Conflict
from graders.models import Rollout
from graders.rollouts import actions, reports, watching
from routing.configuration import drafts, versions
from tests.support.capture import sort_captured, store_captured
from tests.support.graders import INSULT
from tests.support.installation import (
    GREETING,
    PRIVATE,
    PRIVATE_ROUTE,
    PUZZLE,
    ROUTES,
    TESTER,
    dialogue,
    served_by,
)
from tests.support.providers import Answer
from tests.support.rollouts import critical_grader, design_at, grade_and_look
from tuning import standstill


def start(installation, agent, **candidate):
    """By default the candidate gives `PUZZLE` to t2, where the control gives it to t4."""
    drafts.replace(TESTER, installation.sections | {"Routes": design_at(2)} | candidate)
    return seeded(actions.start_from_draft(TESTER, agent, versions.current().number, share=0.5))


def seeded(rollout):
    Rollout.objects.update(salt="seeded")
    watching.publish()
    rollout.refresh_from_db()
    return rollout


def ask(installation, name, *earlier):
    return installation.chat(
        *earlier, f"{PUZZLE} {len(earlier) or ''}".strip(), headers={"X-Turnout-Conversation": name}
    )


def models(installation, prefix, *earlier):
    return [served_by(ask(installation, f"{prefix}-{number}", *earlier)) for number in range(10)]


@pytest.fixture
def desk(captured, cloud):
    critical_grader(captured)
    return captured


def test_a_conversation_keeps_its_arm_through_a_pause_and_a_restart(installation, desk):
    in_force, before = versions.current().number, models(installation, "early")
    rollout = start(installation, desk)
    assert versions.current().number == in_force < rollout.candidate
    first = models(installation, "new")
    assert set(first) == {"t2", "t4"} and models(installation, "early", PUZZLE, "Yes.") == before
    assert served_by(installation.chat(PUZZLE, key=installation.add_key("other"))) == "t4"
    assert "stands still" in standstill.reason(versions.current().config)

    watching.look(rollout, "An outage.")
    paused = [ask(installation, f"paused-{number}") for number in range(10)]
    assert set(map(served_by, paused)) == {"t4"}
    assert models(installation, "new", PUZZLE, "Yes.") == first
    watching.look(rollout, "")
    sort_captured(*paused)
    installation.restart()
    assert models(installation, "new", PUZZLE, "Yes.", "And?", "So.") == first
    assert set(models(installation, "paused", PUZZLE, "Yes.")) == {"t4"}


def test_a_conversation_may_open_with_a_greeting_or_with_examples(installation, desk):
    start(installation, desk)
    assert set(models(installation, "examples", f"{GREETING}?", "Like this.")) == {"t2", "t4"}
    greeting = {"role": "assistant", "content": "How can I help?"}
    greeted = (
        installation.chat(messages=[greeting, *dialogue(f"{PUZZLE} {number}")]) for number in range(10)
    )
    assert set(map(served_by, greeted)) == {"t2", "t4"}


def test_a_history_left_with_the_provider_keeps_its_arm_and_is_captured_whole(installation, desk):
    installation.configure(Connectors=[installation.sections["Connectors"][0] | {"Type": "Responses"}])
    rollout, sent = start(installation, desk), []
    for number in range(8):
        body = {"model": "auto", "instructions": "Be brief.", "input": f"{PUZZLE} {number}"}
        first = installation.post("/v1/responses", body)
        later = body | {"input": f"{PUZZLE} again", "previous_response_id": first.json()["id"]}
        sent += [first, installation.post("/v1/responses", later)]
    served = [served_by(one) for one in sent]
    assert served[::2] == served[1::2] and set(served) == {"t2", "t4"}
    store_captured(*sent)
    assert list(rollout.assignments.values_list("conversation__turns", flat=True)) == [5] * 8


def test_repeats_of_one_opening_count_once_but_any_can_fail_critically(installation, cloud, desk):
    rollout = start(installation, desk)
    openings = [f"{PUZZLE} {number}" for number in range(8)]
    sent = {opening: installation.chat(opening) for opening in openings}
    store_captured(*sent.values())
    assert grade_and_look(rollout) == "running"
    cheap = [opening for opening, reply in sent.items() if served_by(reply) == "t2"]

    cloud.script(Answer(INSULT))
    store_captured(installation.chat(cheap[0]))
    assert grade_and_look(rollout) == "failed"
    arms = reports.report(rollout).arms
    assert (arms["candidate"].counts.passed, arms["candidate"].extra) == (len(cheap), 1)
    assert arms["candidate"].cost_per_conversation == pytest.approx(arms["control"].cost_per_conversation / 2)
    assert served_by(installation.chat(cheap[1], "Yes.", PUZZLE)) == "t4"
    assert standstill.reason(versions.current().config) is None


def test_a_failed_candidate_that_is_in_force_still_loses_its_traffic(installation, cloud, desk):
    control = versions.current().number
    candidate = installation.configure(Routes=design_at(2)).number
    rollout = seeded(actions.start(TESTER, desk, control, candidate, 0.5))
    cloud.respond = lambda request: Answer(INSULT) if request.model == "t2" else Answer()
    store_captured(*(ask(installation, f"chat-{number}") for number in range(10)))
    assert grade_and_look(rollout) == "failed" and set(models(installation, "later")) == {"t4"}
    actions.stop(TESTER, rollout)
    assert set(models(installation, "stopped")) == {"t2"}


def test_both_arms_follow_the_current_privacy_settings_keys_and_budgets(installation, cloud, onsite, desk):
    claims = [one | {"IsLocal": True} for one in installation.sections["Models"]]
    start(installation, desk, Models=claims, State={"StorePrompts": "On"})
    remote, local = installation.sections["Connectors"]
    installation.configure(
        Routes=[*ROUTES, PRIVATE_ROUTE],
        State={"StorePrompts": "Off"},
        Connectors=[remote | {"ApiKey": "rotated-key", "AllowRemoteClients": False}, local],
    )
    for number in range(10):
        assert (
            served_by(installation.chat(PRIVATE, headers={"X-Turnout-Conversation": f"p{number}"})) == "own"
        )
    assert served_by(installation.chat("@local hello")) == "own" and not cloud.requests

    assert set(models(installation, "chat")) == {"t2", "t4"}
    assert served_by(installation.chat(f"@t3 {PUZZLE}")) == "t3"
    assert {request.headers["authorization"] for request in cloud.requests} == {"Bearer rotated-key"}
    assert not any(entry.preview for entry in installation.activity())
    for number in range(10):
        name = {"X-Turnout-Conversation": f"chat-{number}"}
        assert served_by(installation.chat(PUZZLE, headers=name | {"X-Forwarded-For": "192.0.2.1"})) == "own"

    installation.configure(Budgets=[{"Scope": "Key", "Name": "app", "Tokens": 1}])
    assert all(ask(installation, f"chat-{number}").status_code >= 400 for number in range(10))


def test_promotion_applies_only_the_difference_and_refuses_a_setting_changed_since(installation, desk):
    rollout = start(installation, desk, State={"StorePrompts": "On"})
    Rollout.objects.update(state="passed")
    installation.configure(Routes=design_at(3))
    with pytest.raises(Conflict, match=r"Routes\[design\].Tier"):
        actions.promote(TESTER, rollout)

    installation.configure(Routes=ROUTES, FallbackTier=2)
    version = actions.promote(TESTER, rollout)
    assert version.diff == [{"path": "Routes[design].Tier", "old": 4, "new": 2}]
    assert version == versions.current() and set(models(installation, "chat")) == {"t2"}
