"""From traffic to a published grader to rollouts, over HTTP and in a browser, under a real worker and beat."""

import time
from collections import Counter
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from accounts.tokens import create_token
from tests.support.graders import INSULT, POLITE, RUDE, ids_in, scripted_grader
from tests.support.installation import PUZZLE, TESTER, eventually, process, served_by
from tests.support.rollouts import design_at

AGENT = "agents/desk"


def scripted_models(request):
    """t3 grades, t1 is rude to everyone, and the others only to those who ask for it."""
    if request.model == "t3":
        return scripted_grader(request)
    return INSULT if request.model == "t1" or "bluntly" in request.last_user_text else POLITE


@pytest.fixture
def api(installation, admin, worker):
    headers = {"Authorization": f"Bearer {create_token(TESTER, admin, 'tests')[1]}"}

    def call(path, body=None, method="POST"):
        reply = installation.http.request(
            "GET" if body is None else method, f"/api/{path}", json=body, headers=headers
        )
        assert reply.is_success, reply.text
        return reply.json()

    with process("config", "beat"):
        yield call


def test_a_cheaper_configuration_is_promoted_and_a_rude_one_is_sent_back(
    installation, cloud, api, admin, browse, monkeypatch
):
    cloud.respond = scripted_models
    # So that every run draws the same arms. By design, the integrity gate fails a few sound draws.
    monkeypatch.setattr("graders.models.rollouts.secrets", SimpleNamespace(token_hex=lambda size: "seeded"))

    def talk(names, manner="kindly"):
        replies = (
            installation.chat(f"{PUZZLE} {manner}", headers={"X-Turnout-Conversation": n}) for n in names
        )
        return Counter(map(served_by, replies))

    def until(path, is_done):
        return eventually(lambda: is_done(found := api(path)) and found, 120)

    def draft(tier):
        api("config/draft", {"config": api("config")["config"] | {"Routes": design_at(tier)}}, "PUT")

    api("agents", {"name": "desk", "outcomes": []})
    api(f"{AGENT}/capture", {"key": "app", "idleSeconds": 1})
    names = ids_in("held out", 60, "early")
    assert talk(names[:20], "bluntly") + talk(names[20:]) == {"t4": 60}
    until(f"{AGENT}/conversations?limit=100", lambda found: len(found["results"]) == 60)

    api(f"{AGENT}/criteria", {"categories": [RUDE | {"critical": True}]})
    fail = {"verdict": "fail", "critique": "It brushed them off.", "categories": ["rude"]}
    reviews = [
        {"conversation": name} | (fail if name in names[:20] else {"verdict": "pass"}) for name in names
    ]
    api(f"{AGENT}/reviews", reviews)
    api(f"{AGENT}/graders/rude/draft", {"model": "t3", "rules": []}, "PUT")
    until(f"jobs/{api(f'{AGENT}/alignment', {})['job']}", lambda job: job["state"] == "done")
    assert api(f"{AGENT}/graders/rude/publish", {})["version"] == 1

    draft(2)
    control, candidate = api("config")["version"], api("config/draft/stage", {})["version"]
    terms = {"control": control, "candidate": candidate, "share": 0.5, "margin": 0.1}
    cheaper = f"{AGENT}/rollouts/{api(f'{AGENT}/rollouts', terms)['id']}"
    served = talk(f"trial-{number}" for number in range(270))
    arms = until(cheaper, lambda found: found["state"] != "running")["arms"]
    assert set(served) == {"t2", "t4"} and api(cheaper)["state"] == "passed"
    assert arms["candidate"]["costPerConversation"] == pytest.approx(
        arms["control"]["costPerConversation"] / 2
    )
    until(f"{AGENT}/graders/rude", lambda grader: grader["ruled"] == 270)

    page = browse(admin, installation.url)
    page.goto(f"/{cheaper}")
    expect(page.locator(".js-plotly-plot")).to_have_count(3, timeout=30_000)
    page.get_by_role("button", name="Promote").click()
    page.get_by_role("dialog").get_by_role("button", name="Promote").click()
    expect(page.get_by_text("is in force").first).to_be_visible()
    assert talk(f"promoted-{number}" for number in range(10)) == {"t2": 10}

    draft(1)
    page.goto(f"/{AGENT}/rollouts/new")
    expect(page.get_by_text("Risk of a false alarm")).to_be_visible()
    page.get_by_role("button", name="Start the rollout").click()
    expect(page.get_by_text("The rollout has started")).to_be_visible()
    rude = page.url.removeprefix(f"{installation.url}/")
    assert "t1" in talk(f"risky-{number}" for number in range(20))
    assert until(rude, lambda found: found["state"] != "running")["failedGate"] == "critical"
    # The gateway has a second to hear of what the worker decided.
    time.sleep(1)
    assert talk(f"later-{number}" for number in range(20)) == {"t2": 20}

    assert api("notices")["results"][0]["link"] == f"/{rude}"
    page.reload()
    page.get_by_role("link", name="risky-").first.click()
    expect(page.get_by_text(INSULT)).to_be_visible()
