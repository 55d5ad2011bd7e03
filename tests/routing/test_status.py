from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from core import heartbeats, jobs
from core.models import Heartbeat
from tests.support.installation import GREETING, PUZZLE, ladder
from tests.support.providers import Answer, Tokens


def scrape(api):
    reply = api.get("/api/metrics", headers={"Accept": "text/plain;version=0.0.4"})
    assert reply.status_code == 200
    return [one for family in text_string_to_metric_families(reply.text) for one in family.samples]


def total(samples, name, **labels):
    found = [one.value for one in samples if one.name == name and labels.items() <= one.labels.items()]
    assert found, name
    return sum(found)


@pytest.mark.parametrize(
    ("silent", "advice"),
    [("", None), ("worker", "turnout worker"), ("beat", "turnout beat"), ("queue", "not reached a worker")],
)
def test_a_silent_part_is_named_with_what_to_do(reader_api, reader_client, silent, advice):
    for role in ("worker", "beat", "queue"):
        heartbeats.note(role, "host:1")
    Heartbeat.objects.filter(role=silent).update(at=timezone.now() - timedelta(minutes=3))

    status = reader_api.get("/api/status").json()

    assert status["ok"] == (not silent)
    assert [part["name"] for part in status["parts"] if not part["isUp"]] == [silent] * bool(silent)
    assert (advice or "Everything is running") in reader_client.get("/status").text
    assert total(scrape(reader_api), "turnout_up", part=silent or "worker") == (not silent)


def test_queues_count_waiting_and_failed_jobs_and_only_managers_see_why(
    reader_api, reader_client, admin_client
):
    failed, *_ = [jobs.start("no such kind", "tests") for _ in range(3)]
    jobs.execute(failed.pk)
    [queue] = reader_api.get("/api/status").json()["queues"]
    assert (queue["kind"], queue["queued"], queue["running"], queue["failedInLastDay"]) == (
        failed.kind,
        2,
        0,
        1,
    )
    assert queue["lastFailedJob"] == str(failed.pk)
    assert total(scrape(reader_api), "turnout_jobs_queued", kind=failed.kind) == 2
    assert "Unexpected KeyError" in admin_client.get("/status").text
    assert "Unexpected KeyError" not in reader_client.get("/status").text


def test_connectors_and_metrics_follow_real_traffic_and_hold_no_prompt(installation, cloud, reader_api):
    def connector():
        installation.activity()
        [one] = reader_api.get("/api/status").json()["connectors"]
        return one["state"], one["answered"], one["failed"]

    assert connector() == ("idle", 0, 0)
    odd = 'a "quoted" \\ name'
    cloud.script(Answer(usage=Tokens(input=1000, output=100)), Answer(status=400))
    installation.chat(GREETING, key=installation.add_key(odd))
    assert installation.chat(GREETING).status_code == 400
    assert connector() == ("ok", 1, 0)
    cloud.script(Answer(status=401))
    installation.configure(Models=ladder(cloud.openai_url)["Models"][3:])
    assert installation.chat(PUZZLE).status_code >= 400
    assert connector() == ("failing", 1, 1)

    samples = scrape(reader_api)
    assert total(samples, "turnout_requests_total") == 3
    assert total(samples, "turnout_failed_requests_total") == 2
    assert total(samples, "turnout_input_tokens_total", key=odd, model="t1", route="smalltalk") == 1000
    assert total(samples, "turnout_cost_total", key=odd) == pytest.approx(0.0015)
    assert total(samples, "turnout_connector_failing", connector="cloud") == 1
    assert "morning" not in str(samples)
