import pytest

from core.models import Job
from evaluation import sets
from evaluation.cases import Case
from routing.configuration import drafts
from tests.support.installation import (
    GREETING,
    PRIVATE,
    PRIVATE_ROUTE,
    PUZZLE,
    ROUTES,
    SNIPPET,
    TESTER,
    model,
    run_jobs,
    served_by,
)
from tests.support.providers import Answer, Call, Tokens

WHAT_IF = "/api/config/draft/what-if"
CHEAPER_DESIGN = [*ROUTES[:2], ROUTES[2] | {"Tier": 3}]


def draft(installation, **sections):
    drafts.replace(TESTER, installation.sections | sections)


def test_the_replay_foretells_what_the_gateway_then_does_and_spends(installation, cloud, admin_api):
    cloud.respond = lambda request: Answer(usage=Tokens(1000, 200))
    prompts = (GREETING, SNIPPET, PUZZLE)
    before = sum(installation.entry(installation.chat(prompt)).cost for prompt in prompts)
    installation.chat(SNIPPET, model="t4")
    installation.chat(PUZZLE + " and say why" * 30)
    sets.add(TESTER, [Case(PUZZLE, 4), Case(GREETING, 1)])
    draft(installation, Routes=CHEAPER_DESIGN)
    calls = len(cloud.requests)

    report = admin_api.post(WHAT_IF).json()
    traffic, cases = report["activity"], report["evaluationSet"]
    assert len(cloud.requests) == calls
    assert (traffic["requests"], traffic["replayed"], traffic["changed"], traffic["share"]) == (5, 3, 1, 0.6)
    assert traffic["leftOut"] == {"clientChose": 1, "promptNotKept": 1, "earlierTurns": 0, "localOnly": 0}
    [change] = traffic["changes"]
    assert (change["before"]["model"], change["after"]["model"]) == ("t4", "t3")
    assert (cases["changed"], cases["accuracy"]) == (1, {"before": 1, "after": 0.5})

    drafts.apply(TESTER, source="api")
    key = installation.add_key("fresh")
    after = sum(installation.entry(installation.chat(prompt, key=key)).cost for prompt in prompts)
    assert (traffic["cost"]["before"], traffic["cost"]["after"]) == pytest.approx((before, after))


def test_a_change_of_catalog_needs_no_prompt_and_takes_tool_results_along(installation, cloud, admin_api):
    installation.configure(State={"StorePrompts": "Off"})
    cloud.script(Answer(calls=[Call("look")]))
    asked = [{"role": "user", "content": SNIPPET}]
    calling = installation.chat(messages=asked).json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": calling["tool_calls"][0]["id"], "content": "seen"}
    assert served_by(installation.chat(messages=[*asked, calling, result])) == "t2"

    draft(installation, Models=[model("new", 2, InputPrice=1, OutputPrice=5), model("t4", 4)])
    traffic = admin_api.post(WHAT_IF).json()["activity"]
    assert (traffic["share"], traffic["changed"], traffic["cost"]["change"]) == (1, 2, pytest.approx(-0.5))

    draft(installation, Models=[model("t4", 4, Capabilities=["chat"])])
    traffic = admin_api.post(WHAT_IF).json()["activity"]
    assert (traffic["newlyUnserved"], traffic["cost"]["change"]) == (2, None)


def test_local_only_text_does_not_reach_the_draft_s_remote_embedder(installation, cloud, onsite, admin_api):
    earlier = PRIVATE + " today"
    installation.chat(earlier)
    installation.configure(Routes=[*ROUTES, PRIVATE_ROUTE])
    installation.chat("my own secret", key=installation.add_key("private", local_only=True))
    installation.chat("a public question")
    sets.add(TESTER, [Case("a marked case", 1, local_only=True), Case("a public case", 1)])
    remote = {"Provider": "OpenAICompatible", "BaseUrl": cloud.openai_url, "Model": "vectors"}
    draft(installation, Routes=ROUTES, Embeddings=remote)

    report = admin_api.post(WHAT_IF).json()
    assert (report["activity"]["leftOut"]["localOnly"], report["evaluationSet"]["replayed"]) == (2, 1)
    sent = {text for one in cloud.requests if one.protocol == "embeddings" for text in one.body["input"]}
    assert {"a public question", "a public case"} <= sent
    assert not {earlier, "my own secret", "a marked case"} & sent


def test_a_local_only_case_that_the_draft_lets_out_is_not_correct(installation, onsite, admin_api):
    installation.configure(Routes=[*ROUTES, PRIVATE_ROUTE])
    sets.add(TESTER, [Case(PRIVATE, PRIVATE_ROUTE["Tier"], local_only=True)])
    draft(installation, Routes=[*ROUTES, PRIVATE_ROUTE | {"LocalOnly": False}])
    assert admin_api.post(WHAT_IF).json()["evaluationSet"]["accuracy"] == {"before": 1, "after": 0}


def test_the_draft_page_shows_a_replay_until_the_draft_changes(installation, cloud, admin_api, admin_client):
    assert admin_api.post(WHAT_IF).status_code == 404
    installation.chat(PUZZLE)
    draft(installation, Routes=CHEAPER_DESIGN)
    job = admin_api.post(f"{WHAT_IF}?background=true").json()["job"]
    run_jobs()
    assert Job.objects.get(pk=job).result["activity"]["changed"] == 1
    assert "1 of the last 1 requests" in admin_client.get("/changes/draft").text
    draft(installation, FallbackTier=2)
    assert "changed since the last replay" in admin_client.get("/changes/draft").text
