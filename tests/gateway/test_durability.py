import httpx2 as httpx
import pytest
from django.db.models import Sum

from routing.models import UsageTotal
from tests.support.installation import GREETING, dialogue, eventually, free_port, process


@pytest.mark.parametrize("stream", [False, True])
def test_an_answered_request_keeps_one_record_though_the_process_is_killed_at_once(
    installation, cloud, stream
):
    port, body = free_port(), {"model": "auto", "messages": dialogue(GREETING), "stream": stream}
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}", headers={"x-api-key": installation.key}, trust_env=False
    )

    def is_up():
        try:
            return client.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False

    with client, process("config", "web", "--port", port) as web:
        eventually(is_up, 60)
        ids = [client.post("/v1/chat/completions", json=body).headers["x-prompt-route-id"] for _ in range(50)]
        web.kill()

    eventually(lambda: len(installation.activity()) >= 50)
    assert [entry.id for entry in installation.activity()] == ids
    assert UsageTotal.objects.filter(span="day").aggregate(n=Sum("requests"))["n"] == 50
