from django.utils import timezone

from core.models import Notice
from graders import watching
from tests.support.graders import INSULT, POLITE, add_answers, published_grader, scripted_grader
from tests.support.installation import run_jobs


def test_a_grader_that_gives_no_verdicts_raises_one_notice_without_the_model_s_words(cloud, captured):
    cloud.respond = scripted_grader
    published_grader(captured, model="t1")

    def notices_after(prefix, count):
        add_answers(captured, {f"{prefix}-{number}": POLITE for number in range(count)})
        run_jobs()
        watching.watch(timezone.now().date())
        return list(Notice.objects.values_list("text", flat=True))

    assert notices_after("fine", 5) == []
    cloud.respond = lambda request: f"I will not rule on: {request.last_user_text}"
    assert notices_after("few", 4) == []
    text = "The grader rude of desk is giving no verdicts. The model's reply could not be read."
    assert notices_after("more", 1) == notices_after("still", 1) == [text]


def test_savings_stand_beside_the_corrected_fail_rate(
    cloud, captured, installation, reader_api, reader_client
):
    published_grader(captured)
    add_answers(captured, {f"live-{number}": POLITE if number % 4 else INSULT for number in range(20)})
    run_jobs()
    installation.chat("hello")
    [rate] = reader_api.get("/api/savings").json()["failRates"]
    assert (rate["agent"], rate["grader"], rate["ruled"], rate["failed"]) == ("desk", "rude", 20, 5)
    assert rate["corrected"]["low"] < rate["corrected"]["value"] == 0.25 < rate["corrected"]["high"]
    assert "desk: rude" in reader_client.get("/").text
