import time

import pytest

from feedback.models import Feedback
from tests.support.installation import GREETING, PUZZLE, SNIPPET, dialogue, eventually
from tests.support.providers import Answer, Call
from tests.support.traffic import feedback_on, id_of

ANSWER = "Here it is."
TOOLS = [{"name": "run", "input_schema": {"type": "object"}}]

pytestmark = pytest.mark.usefixtures("cloud")


def test_a_repeated_prompt_marks_only_the_first_answer(installation, owner_api):
    first, second, third = (installation.chat(SNIPPET) for _ in range(3))
    assert [feedback_on(reply) for reply in (first, second, third)] == [{"Retried": 3}, {}, {}]
    assert third.headers["x-prompt-route-model"] == "t2"
    listed = owner_api.get("/api/activity").json()["results"]
    assert [[item["kind"] for item in entry["feedback"]] for entry in listed] == [[], [], ["Retried"]]
    stored = Feedback.objects.values().get()
    assert (stored["route"], stored["model"], stored["tier"]) == ("snippets", "t2", 2)
    assert "reverses" not in str(stored)


def test_the_same_prompt_elsewhere_or_later_is_no_retry(installation):
    first = installation.chat(SNIPPET)
    installation.chat(SNIPPET, key=installation.add_key("other"))
    installation.chat(messages=[{"role": "system", "content": "Be terse."}, *dialogue(SNIPPET)])
    installation.chat(SNIPPET, ANSWER, "carry on")
    installation.chat(SNIPPET, ANSWER, "carry on", ANSWER, "carry on")
    installation.chat(SNIPPET)
    installation.configure(Middleware={"RetryEscalation": {"Window": "00:00:01"}})
    time.sleep(1.1)
    installation.chat(SNIPPET)
    assert feedback_on(first) == {}
    assert not Feedback.objects.exists()


def test_a_correction_marks_the_previous_turn_and_a_next_step_does_not(installation):
    first = installation.chat(SNIPPET)
    second = installation.chat(SNIPPET, ANSWER, "You left out the tabs.")
    installation.chat(SNIPPET, ANSWER, "You left out the tabs.", ANSWER, "Good, document it.")
    assert (feedback_on(first), feedback_on(second)) == ({"Corrected": 3}, {})


def test_a_correction_that_is_sent_twice_does_not_mark_its_own_answer(installation):
    installation.chat(SNIPPET)
    correction = installation.chat(SNIPPET, ANSWER, "incorrect")
    installation.chat(SNIPPET, ANSWER, "incorrect")
    assert feedback_on(correction) == {}


def test_a_callout_labels_the_previous_turn_with_the_tier_asked_for(installation):
    first = installation.chat(GREETING)
    chosen = installation.chat(GREETING, ANSWER, "@t4 now in verse")
    installation.chat(GREETING, ANSWER, "@t4 now in verse", ANSWER, "that is wrong")
    assert (feedback_on(first), feedback_on(chosen)) == ({"Overridden": 4}, {})


def test_no_label_asks_for_more_than_the_highest_tier(installation):
    first = installation.chat(PUZZLE)
    installation.chat(PUZZLE)
    assert feedback_on(first) == {"Retried": 4}


def test_choices_that_were_not_the_routers_draw_no_feedback(installation, cloud):
    cloud.respond = lambda request: Answer("")
    for name in ("t2", "auto:best", "claude-haiku-9"):
        installation.chat(f"{SNIPPET} {name}", model=name)
        last = installation.chat(f"{SNIPPET} {name}", model=name)
    assert feedback_on(last) == {}
    assert not Feedback.objects.exists()


def test_feedback_can_be_turned_off(installation):
    installation.configure(Middleware={"Feedback": {"Enabled": False}})
    first = installation.chat(SNIPPET)
    installation.chat(SNIPPET)
    assert feedback_on(first) == {}


@pytest.mark.parametrize("stream", [False, True])
def test_an_empty_reply_and_a_malformed_call_mark_the_turn_itself(installation, cloud, stream):
    cloud.script(Answer(""), Answer(calls=[Call("run", '{"line": ')]), Answer(calls=[Call("run")]))
    replies = [installation.chat(prompt, stream=stream) for prompt in (GREETING, SNIPPET, PUZZLE)]
    assert list(map(feedback_on, replies)) == [{"EmptyReply": 2}, {"ToolErrors": 3}, {}]


class Task:
    """A tool loop in Anthropic's protocol."""

    def __init__(self, installation, cloud):
        self.installation, self.messages = installation, dialogue(SNIPPET)
        cloud.respond = lambda request: Answer(calls=[Call("run")])
        self.first = self._send()

    def _send(self):
        body = {"model": "auto", "max_tokens": 99, "tools": TOOLS, "messages": self.messages}
        reply = self.installation.post("/v1/messages", body)
        self.messages.append({"role": "assistant", "content": reply.json()["content"]})
        return reply

    def report(self, is_error):
        call = self.messages[-1]["content"][-1]["id"]
        result = {"type": "tool_result", "tool_use_id": call, "content": "exit", "is_error": is_error}
        self.messages.append({"role": "user", "content": [result]})
        return self._send()


def test_two_failed_tool_turns_in_a_row_mark_the_turn_that_runs_the_task(installation, cloud):
    task = Task(installation, cloud)
    for is_error in (True, False, True):
        task.report(is_error)
    assert feedback_on(task.first) == {}
    task.report(True)
    task.report(True)
    assert feedback_on(task.first) == {"ToolErrors": 3}
    assert Feedback.objects.count() == 1


def test_feedback_on_a_tool_result_turn_counts_against_its_task(installation, cloud):
    task = Task(installation, cloud)
    cloud.script(Answer(""))
    assert feedback_on(task.report(False)) == {"EmptyReply": 3}
    assert Feedback.objects.get().decision_id == id_of(task.first)


class TestByMeaning:
    IN_OTHER_WORDS = "Hai sbagliato"

    @pytest.fixture(autouse=True)
    def remote_embedder(self, installation, cloud):
        embeddings = {"Provider": "OpenAICompatible", "BaseUrl": cloud.openai_url, "Model": "vectors"}
        installation.configure(Embeddings=embeddings)

    def follow_up(self, installation, opening, message, **options):
        first = installation.chat(opening, **options)
        installation.chat(opening, ANSWER, message, **options)
        return first

    def test_only_short_statements_are_compared_and_only_while_it_is_on(self, installation):
        question = self.follow_up(installation, PUZZLE, f"{self.IN_OTHER_WORDS} ?")
        long = self.follow_up(installation, "a second opening", f"{self.IN_OTHER_WORDS} " * 10)
        installation.configure(Middleware={"Feedback": {"CorrectionSimilarity": 0}})
        turned_off = self.follow_up(installation, GREETING, self.IN_OTHER_WORDS)
        installation.configure(Middleware={"Feedback": {"CorrectionMargin": 0.99}})
        too_close = self.follow_up(installation, "a third opening", self.IN_OTHER_WORDS)
        installation.configure(Middleware={})
        counted = self.follow_up(installation, SNIPPET, self.IN_OTHER_WORDS)
        # Checks run in order, so the earlier ones are over by then.
        assert eventually(lambda: feedback_on(counted)) == {"Corrected": 3}
        assert list(map(feedback_on, (question, long, turned_off, too_close))) == [{}] * 4
        assert "(by meaning)" in Feedback.objects.get().reason

    def test_local_only_text_stays_from_a_remote_embedder(self, installation, cloud, onsite):
        key = installation.add_key("clinic", local_only=True)
        assert self.follow_up(installation, "about the ward", "zebra marker", key=key).status_code == 200
        counted = self.follow_up(installation, SNIPPET, self.IN_OTHER_WORDS)
        eventually(lambda: feedback_on(counted))
        assert not any("zebra" in request.text for request in cloud.requests)


def test_hashed_embeddings_are_not_asked_for_meaning(installation):
    first = installation.chat(SNIPPET)
    installation.chat(SNIPPET, ANSWER, "hai sbagliato")
    time.sleep(0.3)
    assert feedback_on(first) == {}


def test_retry_escalation_climbs_each_time_but_gives_feedback_once(installation):
    installation.configure(Middleware={"RetryEscalation": {"Enabled": True}})
    replies = [installation.chat(SNIPPET) for _ in range(4)]
    assert [reply.headers["x-prompt-route-model"] for reply in replies] == ["t2", "t3", "t4", "t4"]
    assert replies[1].headers["x-prompt-route-reason"] == installation.entry(replies[1]).reason
    assert replies[1].headers["x-prompt-route-reason"] == "RetryEscalation"
    assert list(map(feedback_on, replies)) == [{"Retried": 3}, {}, {}, {}]


def test_retry_escalation_leaves_named_models_and_tool_loops_alone(installation, cloud):
    installation.configure(Middleware={"RetryEscalation": {"Enabled": True}})
    named = [installation.chat(GREETING, model="t1") for _ in range(2)]
    assert named[1].headers["x-prompt-route-model"] == "t1"
    task = Task(installation, cloud)
    assert [task.report(False).headers["x-prompt-route-model"] for _ in range(2)] == ["t2", "t2"]
