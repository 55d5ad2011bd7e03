import json

from graders import labels
from graders.criteria import approve_criteria
from tests.support.agents import add_review
from tests.support.graders import RUDE, WRONG, add_answers, add_labels, ids_in, scripted_grader
from tests.support.installation import TESTER, model, run_jobs

API = "/api/agents/helpdesk"


def scripted_grouper(request):
    if '"categories"' in request.system_text:
        return json.dumps({"categories": [RUDE | {"critical": True}, WRONG]})
    if '"keys"' in request.system_text:
        return json.dumps({"keys": ["rude" if "Brushed" in request.last_user_text else "wrong"]})
    return scripted_grader(request)


def run(api, path, **body):
    response = api.post(f"{API}/{path}", body, format="json")
    assert response.status_code == 202, response.text
    run_jobs()
    return api.get(f"/api/jobs/{response.json()['job']}").json()


def approve(api, *categories):
    assert api.post(f"{API}/criteria", {"categories": categories}, format="json").status_code == 201


def fails(agent, key):
    return labels.progress(agent, agent.current_criteria())[key].fails


def test_no_held_out_text_reaches_a_proposal_or_a_graders_examples(cloud, agent, owner_api):
    cloud.respond = scripted_grouper
    add_labels(agent, 12, 12, split="build", prefix="open", key=None)
    secret = add_labels(agent, 6, 6, prefix="sealed", key=None)
    add_review(agent, secret[0], "fail", "reviewer-2", codes=["sealed-code"])

    proposal = run(owner_api, "grouping")["result"]
    proposing = [request for request in cloud.requests if '"categories"' in request.system_text]
    assert proposing == cloud.requests[:1]
    assert proposing[0].text.count("Brushed off open") == 12
    assert "sealed" not in proposing[0].text
    assert (proposal["categories"], len(proposal["mappings"])) == ([RUDE, WRONG], 19)

    approve(owner_api, *proposal["categories"])
    examples = owner_api.put(f"{API}/graders/rude/draft", {"model": "t1"}, format="json").json()["examples"]
    assert [one["showsFailure"] for one in examples] == [True] * 8 + [False] * 8
    cloud.requests.clear()
    run(owner_api, "alignment")
    assert len(cloud.requests) == 12
    for request in cloud.requests:
        assert request.system_text.count("open-") == 16
        assert "sealed" not in request.system_text
        assert "off sealed" not in request.text and "Helped sealed" not in request.text


def test_more_critiques_than_fit_one_prompt_are_grouped_in_batches(cloud, installation, agent, owner_api):
    installation.configure(Models=[model("t1", 1, ContextWindow=1200)])
    cloud.respond = scripted_grouper
    names = ids_in("build", 70, "many")
    add_answers(agent, dict.fromkeys(names, "No."))
    for name in names:
        add_review(agent, name, "fail", critique=f"[{name}] " + "It went on and on. " * 25)

    proposal = run(owner_api, "grouping")["result"]
    batches = [one.last_user_text for one in cloud.requests if "Sort the failures" in one.system_text]
    assert len(batches) > 5
    assert all(sum(f"[{name}]" in batch for batch in batches) == 1 for name in names)
    assert sum("Merge those" in one.system_text for one in cloud.requests) > 1
    assert (proposal["categories"], proposal["notes"]) == ([RUDE, WRONG], [])


def test_a_new_version_is_mapped_again_and_a_persons_mapping_stays(cloud, agent, owner_api):
    cloud.respond = scripted_grouper
    add_labels(agent, 2, 0, split="build", prefix="build", key=None)
    names = add_labels(agent, 4, 0, key=None)
    run(owner_api, "grouping", model="t1")

    approve(owner_api, RUDE | {"key": "curt", "name": "Curtness", "critical": True})
    assert fails(agent, "curt") == 4
    assert owner_api.get(f"{API}/grouping").status_code == 404

    run(owner_api, "grouping", model="t1")
    approve(owner_api, RUDE | {"definition": "The agent sulks."}, WRONG)
    assert fails(agent, "rude") == 0
    add_review(agent, names[0], "fail", critique=f"Brushed off {names[0]}.", categories=["wrong"])
    assert run(owner_api, "mapping")["result"]["mapped"] == 5
    assert run(owner_api, "mapping", again=True)["result"]["mapped"] == 5
    assert (fails(agent, "rude"), fails(agent, "wrong")) == (3, 1)


def test_a_browser_s_line_ends_do_not_reword_a_definition(cloud, agent, owner_api):
    two_lines = RUDE | {"definition": "The agent is curt.\nOr it is insulting."}
    cloud.respond = lambda request: json.dumps({"categories": [two_lines], "keys": ["rude"]})
    add_labels(agent, 1, 0, split="build", prefix="build", key=None)
    add_labels(agent, 2, 0, key=None)
    run(owner_api, "grouping")
    approve(owner_api, two_lines | {"definition": two_lines["definition"].replace("\n", "\r\n")})
    assert fails(agent, "rude") == 2


def test_unusable_replies_give_no_categories_and_no_mappings(cloud, agent, owner_api):
    assert owner_api.post(f"{API}/grouping").status_code == 409
    add_labels(agent, 3, 0, split="build", key=None)
    cloud.respond = lambda request: "They are all rude."

    assert "t4 gave no usable categories" in run(owner_api, "grouping")["error"]
    version = approve_criteria(TESTER, agent, [RUDE])
    assert run(owner_api, "mapping")["result"]["unmapped"] == 3
    assert not version.mappings.exists()


def test_local_only_critiques_reach_local_models_only(cloud, onsite, agent, owner_api):
    cloud.respond = onsite.respond = scripted_grouper
    add_labels(agent, 2, 0, split="build", prefix="open", key=None)
    add_labels(agent, 2, 0, split="build", prefix="private", key=None, local_only=True)

    assert "only a local model may read: 2" in run(owner_api, "grouping", model="t1")["result"]["notes"][0]
    approve(owner_api, *run(owner_api, "grouping", model="own")["result"]["categories"])
    for name, quoted in (("t1", 2), ("own", 4)):
        draft = owner_api.put(f"{API}/graders/rude/draft", {"model": name}, format="json").json()
        assert len(draft["examples"]) == quoted
    assert not any("private" in request.text for request in cloud.requests)
