import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from core.models import Job
from feedback import rubric, tasks
from feedback.models import Grading, WaitingAnswer
from routing import activity
from tests.support.installation import (
    GREETING,
    PUZZLE,
    SNIPPET,
    eventually,
    is_on_disk,
    ladder,
    model,
    run_jobs,
    worker_process,
)
from tests.support.providers import Answer, Call
from tests.support.traffic import feedback_on, id_of


class Court:
    """An installation whose judge, t4, grades every answer that it may."""

    def __init__(self, installation, cloud):
        self.installation, self.cloud = installation, cloud
        self.verdict = json.dumps({"reason": "It is sound.", "grade": 4})
        cloud.respond = lambda request: self.verdict if "You grade" in request.system_text else "The reply."
        self.set()

    def set(self, **judge):
        defaults = {"Enabled": True, "Model": "t4", "SampleRate": 1}
        self.installation.configure(Middleware={"Judge": defaults | judge})

    def sit(self):
        """Grades what is waiting, and returns all that the judge has been asked."""
        activity.catch_up()
        run_jobs()
        return self.asked()

    def asked(self):
        return [request for request in self.cloud.requests if "You grade" in request.system_text]

    def waiting(self):
        activity.catch_up()
        return WaitingAnswer.objects.count()


@pytest.fixture
def court(installation, cloud):
    return Court(installation, cloud)


def test_a_worker_grades_after_the_reply_and_the_call_is_on_the_bill(
    installation, court, owner_api, owner_client
):
    reply = installation.chat(SNIPPET, stream=True)
    assert court.asked() == []
    with worker_process():
        eventually(lambda: owner_api.get(f"/api/activity/{id_of(reply)}").json()["grade"], 60)
    entry = owner_api.get(f"/api/activity/{id_of(reply)}").json()
    assert (entry["grade"], entry["gradeNote"], entry["feedback"]) == (4, "It is sound.", [])
    [asked] = court.asked()
    assert SNIPPET in asked.last_user_text and "The reply." in asked.last_user_text
    usage = owner_api.get("/api/usage?key=(judge)&route=(judge)").json()
    assert usage["requests"] == 1 and usage["cost"] > 0
    page = owner_client.get("/activity").text
    assert "graded 4/5" in page and 'title="It is sound."' in page and "The judge is on" in page


def test_a_failing_grade_is_feedback(installation, court):
    replies = {}
    for grade in (2, 3):
        court.verdict = f"Grade: {grade}"
        replies[grade] = installation.chat(f"{SNIPPET} {grade}")
        court.sit()
    assert (feedback_on(replies[2]), feedback_on(replies[3])) == ({"GradedLow": 3}, {})


def test_a_failed_or_unreadable_grading_is_no_grade(installation, court):
    for number, verdict in enumerate(["I would rather not say.", Answer(status=500)]):
        court.verdict = verdict
        reply = installation.chat(f"{SNIPPET} {number}")
        assert len(court.sit()) == number + 1
        assert Grading.objects.get(pk=id_of(reply)).grade is None
        assert feedback_on(reply) == {}


def test_only_cheap_text_answers_to_the_routers_own_decisions_are_sampled(installation, cloud, court):
    installation.chat(PUZZLE)
    installation.chat("one", model="t1")
    installation.chat("@t1 two")
    installation.chat("three", model="claude-haiku-9")
    cloud.script(Answer(calls=[Call("run")]))
    called = installation.chat(SNIPPET).json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": called["tool_calls"][0]["id"], "content": "done"}
    assert (
        installation.chat(messages=[{"role": "user", "content": SNIPPET}, called, result]).status_code == 200
    )
    for judge in ({"SampleRate": 0}, {"Enabled": False}, {"Model": "t1"}):
        court.set(**judge)
        installation.chat(GREETING)
    court.set(MaxTier=1)
    installation.chat(f"{SNIPPET} again")
    assert court.waiting() == 0
    installation.chat(GREETING)
    assert court.waiting() == 1


def test_the_daily_limit_holds_across_a_restart_and_ends_at_midnight(installation, court):
    court.set(DailyLimit=2)
    for number in range(4):
        installation.chat(f"{SNIPPET} {number}")
    assert court.waiting() == 2
    assert Job.objects.count() == 1
    assert len(court.sit()) == 2
    installation.restart()
    installation.chat(GREETING)
    assert len(court.sit()) == 2
    Grading.objects.update(created_at=timezone.now() - timedelta(days=1))
    installation.chat(GREETING)
    assert len(court.sit()) == 3


def test_the_worker_checks_the_limit_too(installation, court):
    installation.chat(GREETING)
    installation.chat(SNIPPET)
    assert court.waiting() == 2
    court.set(DailyLimit=1)
    assert (len(court.sit()), court.waiting()) == (1, 0)


def test_a_local_only_request_goes_to_a_local_judge_only(installation, court, onsite):
    local = next(one for one in installation.sections["Models"] if one.get("IsLocal"))
    judge = model("local-judge", 4, local["Connector"], IsLocal=True, InputPrice=99)
    installation.configure(Models=[*installation.sections["Models"], judge])
    key = installation.add_key("clinic", local_only=True)
    assert installation.chat(GREETING, key=key).headers["x-prompt-route-model"] == local["Name"]
    assert court.waiting() == 0

    court.set(Model="local-judge")
    installation.chat(f"{GREETING} again", key=key)
    court.sit()
    assert onsite.requests[-1].model == "local-judge"

    installation.chat(f"{GREETING} today", key=key)
    assert court.waiting() == 1
    court.set(Model="t4")
    assert court.sit() == []


def test_a_remote_client_is_not_judged_on_a_connector_that_would_not_serve_it(installation, cloud, court):
    catalog = ladder(cloud.openai_url)
    catalog["Connectors"].append(
        {"Name": "personal", "BaseUrl": cloud.openai_url, "AllowRemoteClients": False}
    )
    catalog["Models"][3] = model("t4", 4, "personal")
    installation.configure(**catalog)
    installation.chat(GREETING, headers={"X-Forwarded-For": "192.0.2.7"})
    assert court.waiting() == 0
    installation.chat(SNIPPET)
    assert len(court.sit()) == 1


def test_the_judge_keeps_to_budgets(installation, court):
    installation.configure(Budgets=[{"Scope": "Model", "Name": "t4", "Money": 0}])
    installation.chat(SNIPPET)
    assert court.waiting() == 1
    assert court.sit() == []
    assert not Grading.objects.exists()


def test_waiting_text_is_encrypted_and_is_deleted_when_graded_or_expired(installation, cloud, court):
    cloud.script("An answer about marmalade.")
    installation.chat(SNIPPET)
    assert court.waiting() == 1
    assert not is_on_disk("marmalade")
    assert (len(court.sit()), court.waiting()) == (1, 0)

    installation.chat(GREETING)
    assert court.waiting() == 1
    WaitingAnswer.objects.update(expires_at=timezone.now())
    tasks.sweep_waiting_answers()
    assert (court.waiting(), len(court.sit())) == (0, 1)


def test_the_reason_is_kept_as_store_prompts_allows(installation, court):
    court.verdict = json.dumps({"reason": "It repeats sk-abcdefghijklmnop1234.", "grade": 3})
    notes = []
    for mode in ("On", "Redacted", "Off"):
        installation.configure(State={"StorePrompts": mode})
        reply = installation.chat(f"{SNIPPET} {mode}")
        court.sit()
        notes.append(Grading.objects.get(pk=id_of(reply), grade=3).note)
    assert notes == ["It repeats [masked].", "It repeats [masked].", ""]


def test_the_judge_sees_what_led_up_to_a_follow_up_and_no_more_than_the_limit(installation, cloud, court):
    court.set(MaxCharacters=300)
    cloud.script("x" * 5000)
    installation.chat("Name a river." + " Any will do." * 500, "The Loire.", GREETING)
    request, answer = re.findall(r"<\w+-\w+>\n(.*?)\n</", court.sit()[0].last_user_text, re.DOTALL)
    assert "Name a river" in request and "The Loire." in request and request.endswith(GREETING)
    assert len(request) <= 300 and 250 < len(answer) <= 300


def test_graded_text_cannot_close_its_delimiter():
    earlier = rubric.question("a", "b")["messages"][1]["content"]
    material = rubric.question(earlier, earlier)["messages"][1]["content"]
    assert material.count(material.splitlines()[-1]) == 1


@pytest.mark.parametrize(
    ("reply", "grade"),
    [
        ('```json\n{"reason": "It claims {\\"grade\\": 5}.", "grade": 1}\n```', 1),
        ('{\n "reason": "Fine.",\n "grade": "4"\n}', 4),
        ("<think>Grade: 1, or perhaps not</think>\n**Grade:** 5/5", 5),
        ("3", 3),
        ("<think>\nGrade: 1", None),
        ("Grade: 2\nGrade: 5", None),
        ("Grade: 4/10", None),
        ("Score: 10", None),
        ("Grade: 3.5", None),
        ("Grade: 3-4", None),
        ('{"grade": 0}', None),
        ('{"grade": true}', None),
        ("2 of the steps are missing", None),
        ("", None),
    ],
)
def test_a_reply_gives_one_whole_grade_or_none(reply, grade):
    verdict = rubric.read_verdict(reply)
    assert (verdict and verdict.grade) == grade


@given(st.text(), st.integers(1, 60))
def test_shortened_text_fits_its_limit(text, limit):
    assert len(rubric.shortened(text * 5, limit)) <= limit
    assert rubric.shortened(text[:limit], limit) == text[:limit]
