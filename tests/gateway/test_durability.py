import pytest
from django.db.models import Sum

from routing.models import UsageTotal
from tests.support.installation import GREETING, eventually


@pytest.mark.parametrize("stream", [False, True])
def test_an_answered_request_keeps_one_record_though_the_process_is_killed_at_once(
    installation, cloud, stream
):
    with installation.web_process() as web:
        ids = [web.chat(GREETING, stream=stream).headers["x-prompt-route-id"] for _ in range(50)]
        web.process.kill()

    eventually(lambda: len(installation.activity()) >= 50)
    assert [entry.id for entry in installation.activity()] == ids
    assert UsageTotal.objects.filter(span="day").aggregate(n=Sum("requests"))["n"] == 50
