import json
import re
import urllib.request
from urllib.parse import urlencode

from tests.config.command import Server, all_ended
from tests.support.installation import eventually


def test_the_demo_fills_its_own_installation_and_leaves_nothing(fresh, tmp_path):
    """As far as its first traffic. benchmarks/demo.py runs it to the end."""
    (temporary := tmp_path / "temporary").mkdir()
    fresh.environment |= {"TMPDIR": str(temporary), "TURNOUT_DATABASE_URL": "a real one is never read"}
    fresh.servers.append(demo := Server(fresh, (), command="demo"))
    address, password = demo.wait_for(r"portal is at (\S+)\n.* password (\S+)").groups()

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
    demo.wait_for("Sending synthetic")
    eventually(lambda: json.loads(page("/api/agents"))["results"], 120)
    eventually(lambda: json.loads(page("/api/agents/helpdesk/conversations"))["results"], 120)
    assert json.loads(page("/api/usage"))["cost"] > 0
    assert not re.search("no more traffic|Traceback", demo.output)

    children = demo.children()
    demo.press_ctrl_c()
    assert demo.process.wait(60) == 0
    assert all_ended(children)
    assert not fresh.data.exists()
    assert not list(temporary.glob("turnout-demo-*"))
