"""In team mode, what one web process learns holds in the others."""

import pytest
from django.conf import settings
from websockets.sync.client import connect

from accounts.keys import live_keys, revoke_key
from tests.support.installation import GREETING, PUZZLE, TESTER, eventually, model, served_by
from tests.support.providers import Answer, Tokens
from tests.support.traffic import id_of

pytestmark = pytest.mark.skipif(not settings.REDIS_URL, reason="needs TURNOUT_TEST_MODE=team")


@pytest.fixture
def other(installation, cloud, onsite):
    with installation.web_process() as gateway:
        yield gateway


def test_conversations_local_only_marks_and_the_live_view_are_shared(installation, other, reader_client):
    cookie = {"Cookie": f"sessionid={reader_client.cookies['sessionid'].value}"}
    with connect(f"ws://127.0.0.1:{other.port}/ws/activity", additional_headers=cookie, proxy=None) as live:
        assert id_of(installation.chat(GREETING)) in live.recv(20)

    session = {"session-id": "one"}
    installation.chat(PUZZLE)
    assert served_by(other.chat(PUZZLE, "Noted.", GREETING)) == "t4"
    installation.chat("@local the keys are under the third flowerpot", headers=session)
    assert served_by(other.chat("where are they again", headers=session)) == "own"
    assert served_by(other.chat("Title this: @local the keys are under the third flowerpot")) == "own"


def test_rate_limits_budgets_and_cooldowns_are_shared(installation, other, cloud):
    slow = installation.add_key("slow", requests_per_minute=1)
    assert [gateway.chat(GREETING, key=slow).status_code for gateway in (other, installation)] == [200, 429]

    installation.configure(Budgets=[{"Scope": "Key", "Name": "poor", "Tokens": 100}])
    poor = installation.add_key("poor")
    cloud.respond = lambda request: Answer(usage=Tokens(output=100))
    assert [gateway.chat(GREETING, key=poor).status_code for gateway in (other, installation)] == [200, 429]

    cloud.script(Answer(status=500), model="t1")
    installation.chat(GREETING)
    eventually(lambda: served_by(other.chat(GREETING)) != "t1", 5)


def test_a_new_version_and_a_revoked_key_reach_every_process(installation, other):
    installation.configure(Models=[model("newer", 1)])
    eventually(lambda: served_by(other.chat(GREETING)) == "newer", 5)
    revoke_key(TESTER, live_keys().get().pk)
    eventually(lambda: other.chat(GREETING).status_code == 401, 5)
