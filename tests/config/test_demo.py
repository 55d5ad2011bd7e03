import json
import re
import urllib.request
from urllib.parse import urlencode

import pytest

from tests.config.command import Server, all_ended


@pytest.mark.timeout(660)
def test_the_demo_fills_its_own_installation_and_leaves_nothing(fresh, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    fresh.environment |= {"TMPDIR": str(temporary), "TURNOUT_DATABASE_URL": "a real one is never read"}
    fresh.servers.append(demo := Server(fresh, (), command="demo"))
    address, password = demo.wait_for(r"portal is at (\S+)\n.* password (\S+)").groups()
    assert demo.wait_for("Every page is filled|no more traffic.*|Traceback", 580)[0] == "Every page is filled"

    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )

    def page(path, **form):
        with browser.open(address + path, urlencode(form).encode() or None) as reply:
            return reply.read().decode()

    sign_in = page("/sign-in")
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', sign_in)[1]
    overview = page("/sign-in", login="owner@example.com", password=password, csrfmiddlewaretoken=token)
    assert all("all data is synthetic" in html for html in (sign_in, overview))
    assert json.loads(page("/api/savings"))["againstTop"]["amount"] > 0
    rollouts = json.loads(page("/api/agents/helpdesk/rollouts"))["results"]
    # The second one's arms are drawn at random, so once in a while it fails too.
    assert [rollout["state"] for rollout in rollouts] in (["passed", "failed"], ["failed", "failed"])
    notices = json.loads(page("/api/notices"))["results"]
    assert {notice["kind"] for notice in notices} >= {"gateFailed", "learned"}

    children = demo.children()
    demo.press_ctrl_c()
    assert demo.process.wait(60) == 0
    assert all_ended(children)
    assert not fresh.data.exists()
    assert not list(temporary.glob("turnout-demo-*"))
