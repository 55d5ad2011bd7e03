"""Fills an installation with synthetic data, by using it, until each of Turnout's tables has a row."""

import io
import json

from django.conf import settings

from accounts import members, passwords
from accounts.tokens import create_token
from config.installation import initialise
from core import journal
from feedback import reliability
from graders.agents import create_agent
from graders.capture import keys
from graders.criteria import approve_criteria
from graders.importing.uploads import start_import
from graders.models import CaptureBatch
from graders.rollouts import actions as rollouts
from routing.configuration import credentials, drafts
from tests.support.agents import exchange
from tests.support.capture import store_captured
from tests.support.graders import (
    INSULT,
    POLITE,
    RUDE,
    add_answers,
    add_labels,
    published_grader,
    scripted_grader,
)
from tests.support.installation import (
    GREETING,
    OFF_TOPIC,
    PUZZLE,
    SNIPPET,
    TESTER,
    Installation,
    eventually,
    ladder,
    model,
    run_jobs,
)
from tests.support.members import PASSWORD, api_for, make_member
from tests.support.providers import Answer, ScriptedProvider, Tokens
from tests.support.rollouts import grade_and_look
from tests.support.traffic import id_of
from tuning import runs


def fill():
    settings.ALLOWED_HOSTS.append("testserver")
    initialise()
    with ScriptedProvider() as provider:
        provider.respond = _answer
        installation = Installation()
        catalog = ladder(provider.openai_url)
        catalog["Models"].append(model("own", 1, IsLocal=True, InputPrice=2))
        judge = {"Enabled": True, "Model": "t4", "SampleRate": 1}
        installation.configure(**catalog, Middleware={"Judge": judge})
        api = _add_team(installation)
        installation.start()
        try:
            _route(installation)
            agent = _grade(installation, api)
            _administer(api, provider)
            _leave_work_waiting(installation, agent)
        finally:
            installation.stop()
    journal.drain()


def _answer(request):
    if "You grade" in request.system_text:
        return json.dumps({"reason": "It is sound.", "grade": 4})
    if '"categories"' in request.system_text:
        return json.dumps({"categories": [RUDE]})
    if '"keys"' in request.system_text:
        return json.dumps({"keys": ["rude"]})
    if "verdict" in request.system_text:
        return scripted_grader(request)
    return Answer(POLITE, usage=Tokens(cache_read=2000))


def _call(api, method, path, **body):
    response = getattr(api, method)(f"/api/{path}", body or None, format="json")
    assert response.status_code < 300, response.text
    run_jobs()


def _add_team(installation):
    passwords.store(owner := make_member("owner@example.com", "owner"), PASSWORD)
    members.invite(TESTER, "invited@example.com", "read-only", is_reviewer=True)
    # These are stored as hashes. Kept as secrets too, they let a later release prove that they still work.
    token = create_token(TESTER, owner, "stored")[1]
    for name, value in {"password": PASSWORD, "token": token, "key": installation.key}.items():
        credentials.set_secret(TESTER, name, value)
    return api_for(owner)


def _route(installation):
    installation.chat("@local the spare keys are under the third flowerpot")
    installation.post("/v1/feedback", {"id": id_of(installation.chat(SNIPPET)), "rating": "down"})
    for number in range(10):
        installation.chat(f"{PUZZLE} {number}")
    installation.activity()
    run_jobs()
    reliability.review()
    runs.run_now(TESTER)


def _grade(installation, api):
    agent = create_agent(TESTER, "helpdesk", outcomes=[{"key": "resolved", "good": True}])
    approve_criteria(TESTER, agent, [RUDE | {"critical": True}])
    add_labels(agent)
    add_labels(agent, 2, 1, split="build", prefix="example")
    published_grader(agent, model="t1")
    _call(api, "put", "agents/helpdesk/teaching", categories=["rude"])
    _call(api, "post", "agents/helpdesk/grouping")

    rollout = rollouts.start(TESTER, agent, "old prompt", "new prompt", 0.5)
    rollouts.assign(rollout, "tried")
    add_answers(agent, {"tried": POLITE, "rude": INSULT}, outcomes={"resolved": True})
    keys.start(TESTER, agent, "app")
    store_captured(installation.chat(GREETING))
    grade_and_look(rollout)
    return agent


def _administer(api, provider):
    _call(api, "put", "config/models/own", entry=model("own", 1, Name="renamed", IsLocal=True))
    _call(api, "post", "evaluation/cases", prompt=OFF_TOPIC, tier=3)
    _call(api, "delete", "evaluation/samples")
    _call(api, "post", "evaluate")
    _call(api, "put", "notices/webhook", url=f"{provider.openai_url}/made-up-hook", format="json")
    drafts.edit(TESTER, lambda config: config.replace(fallback_tier=2))


def _leave_work_waiting(installation, agent):
    """An upgrade finds some work half done. None of this needs a model."""
    installation.configure(Middleware={})
    installation.post("/v1/outcomes", {"conversation": "yet to come", "outcomes": {"resolved": True}})
    installation.chat(OFF_TOPIC)
    eventually(lambda: journal.drain() or CaptureBatch.objects.exists())
    upload = json.dumps({"id": "uploaded", "messages": exchange()})
    start_import(TESTER, agent, "conversations", io.BytesIO(upload.encode()), {})
