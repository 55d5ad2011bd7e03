import io
import json

import pytest
from django.core.management import call_command

from core.errors import Refused
from core.models import Job
from evaluation import sets
from routing.configuration import drafts, versions
from tests.support.installation import GREETING, OFF_TOPIC, PRIVATE, PRIVATE_ROUTE, PUZZLE, ROUTES, run_jobs
from tests.support.traffic import store_turns

pytestmark = pytest.mark.usefixtures("configure")

NEAR_GREETING = "good morning to the whole night shift"
SECRET = "shorten my complaint about the neighbour's drinking"
CASES = [
    {"prompt": GREETING, "tier": 1, "route": "smalltalk"},
    {"prompt": NEAR_GREETING, "tier": 1, "route": "smalltalk"},
    {"prompt": PUZZLE, "tier": 4},
    {"prompt": OFF_TOPIC, "tier": 3},
    {"prompt": SECRET, "tier": 1, "route": "smalltalk", "localOnly": True},
]


@pytest.fixture
def api(admin_api):
    assert admin_api.put("/api/evaluation/set", CASES).json()["count"] == 5
    return admin_api


def prompts(api):
    return [case["prompt"] for case in api.get("/api/evaluation/set").json()["cases"]]


def endpoint(provider, **settings):
    return {"Provider": "OpenAICompatible", "BaseUrl": provider.openai_url, "Model": "embedder", **settings}


def embedded(provider):
    return [text for request in provider.requests for text in request.body["input"]]


def test_a_bad_file_leaves_the_set_alone_and_a_replaced_set_comes_back(api):
    refused = api.put("/api/evaluation/set", "prompt,tier\nfine,1\nbad,high\n", content_type="text/csv")
    assert (refused.status_code, list(refused.json()["fields"]), len(prompts(api))) == (400, ["line 3"], 5)

    api.put("/api/evaluation/set", {"text": "prompt;tier\nfine;1"})
    assert prompts(api) == ["fine"]
    [earlier] = api.get("/api/evaluation/sets").json()["results"]
    assert api.post(f"/api/evaluation/sets/{earlier['id']}/restore").json()["count"] == 5
    assert [each["size"] for each in api.get("/api/evaluation/sets").json()["results"]] == [1]


def test_a_prompt_labelled_again_gets_the_new_label_and_stays_local_only_until_told(api):
    again = api.post("/api/evaluation/cases", {"prompt": SECRET, "tier": 2}).json()
    assert (again["replaced"], again["count"], again["tier"], again["localOnly"]) == (True, 5, 2, True)
    assert not api.post("/api/evaluation/cases", {"prompt": SECRET, "tier": 2, "localOnly": False}).json()[
        "localOnly"
    ]
    assert api.delete(f"/api/evaluation/cases/{again['id']}").status_code == 204
    assert SECRET not in prompts(api)


def test_a_file_that_names_another_route_does_not_make_a_case_public(api, reader_api, configure):
    configure(Routes=[*ROUTES, PRIVATE_ROUTE])
    for route in ("patients", "smalltalk"):
        api.post("/api/evaluation/set", [{"prompt": "by its route alone", "tier": 1, "route": route}])
        assert "by its route alone" not in prompts(reader_api)


def test_a_prompt_that_came_in_as_local_only_is_labelled_so(api):
    prompt = "word a notice about closing the harbour branch"
    store_turns(preview=prompt, local_only=True)
    utterance, case = {"utterance": prompt}, {"prompt": prompt, "tier": 1}
    assert "allowLocalOnly" in api.post("/api/routes/smalltalk/utterances", utterance).json()["fields"]
    assert api.post("/api/evaluation/cases", case).json()["localOnly"]
    assert not api.post("/api/evaluation/cases", case | {"localOnly": False}).json()["localOnly"]
    assert api.post("/api/routes/smalltalk/utterances", utterance).status_code == 200


def test_samples_are_stored_once_and_are_not_the_teams_labels(admin_api):
    sets.store_samples()
    listed = admin_api.get("/api/evaluation/set").json()
    assert listed["samples"] == listed["count"] >= 150
    admin_api.put("/api/evaluation/set", listed)
    assert not sets.own_labels().exists()

    admin_api.post("/api/evaluation/cases", {"prompt": listed["cases"][0]["prompt"], "tier": 2})
    admin_api.delete("/api/evaluation/samples")
    sets.store_samples()
    assert len(prompts(admin_api)) == sets.own_labels().count() == 1


def test_local_only_cases_are_hidden_from_exports_and_read_only_members(
    api, reader_api, reader_client, configure
):
    configure(Routes=[*ROUTES, PRIVATE_ROUTE])
    api.post("/api/evaluation/cases", {"prompt": "by its route alone", "tier": 1, "route": "Patients"})
    assert SECRET in json.dumps(api.post("/api/evaluate").json())
    api.post("/api/evaluation/cases", {"prompt": NEAR_GREETING, "tier": 1, "localOnly": True})

    paths = ("set", "set/export", "reports/evaluate")
    shown = [reader_api.get(f"/api/evaluation/{path}") for path in paths]
    shown += [
        api.get("/api/evaluation/set/export"),
        reader_client.get("/evaluate"),
        reader_client.get("/evaluate/set"),
    ]
    for response in shown:
        text = response.getvalue().decode()
        assert response.status_code == 200
        assert not any(word in text for word in ("drinking", "night shift", "route alone"))
    assert reader_api.get("/api/evaluation/set/export?localOnly=true").status_code == 403
    assert len(api.get("/api/evaluation/set/export?localOnly=true").getvalue().splitlines()) == 6


def test_a_set_in_the_body_is_run_without_touching_the_stored_one(api):
    stored = api.post("/api/evaluate").json()
    assert (stored["total"], stored["accuracy"], stored["tooLow"], stored["tooHigh"]) == (5, 0.6, 0, 2)
    assert (stored["unseen"]["n"], stored["calibration"]) == (3, None)
    assert api.post("/api/evaluate", CASES[:1]).json()["accuracy"] == 1
    assert api.get("/api/evaluation/reports/evaluate").json()["total"] == 5
    assert api.post("/api/evaluate", []).status_code == 400


@pytest.mark.parametrize("body", [None, CASES[:3]])
def test_a_background_run_gives_the_same_report(api, body):
    started = api.post("/api/evaluate?calibrate=true&background=true", body)
    assert started.status_code == 202
    run_jobs()
    job = api.get(f"/api/jobs/{started.json()['job']}").json()
    assert (job["state"], job["done"]) == ("done", len(body or CASES))
    assert job["result"] == api.post("/api/evaluate?calibrate=true", body).json()


def test_recommended_values_go_to_the_draft_unless_they_are_out_of_date(api):
    recommended = api.post("/api/evaluate?calibrate=true").json()["calibration"]["recommended"]["threshold"]
    assert api.post("/api/evaluate/use-recommended").status_code == 200
    assert drafts.get().config.default_similarity_threshold == recommended < 0.6
    assert versions.current().config.default_similarity_threshold == 0.6
    api.post("/api/routes/design/utterances", {"utterance": "shard the ledger"})
    assert api.post("/api/evaluate/use-recommended").status_code == 409


def test_an_utterance_applies_at_once_and_a_tier_creates_its_route(api):
    assert api.post("/api/routes/history/utterances", {"utterance": OFF_TOPIC}).status_code == 404
    added = api.post("/api/routes/history/utterances", {"utterance": OFF_TOPIC, "tier": 2}).json()
    assert (added["route"], added["tier"], added["version"]) == ("history", 2, versions.current().number)
    assert (
        api.post("/api/routes/History/utterances", {"utterance": OFF_TOPIC}).json()["version"]
        == added["version"]
    )


def test_a_local_only_prompt_becomes_an_utterance_only_knowingly(api, configure, provider):
    body = {"utterance": SECRET, "tier": 1}
    assert "allowLocalOnly" in api.post("/api/routes/home/utterances", body).json()["fields"]
    assert api.post("/api/routes/home/utterances", body | {"allowLocalOnly": True}).json()["localOnly"]
    configure(Embeddings=endpoint(provider))
    assert api.post("/api/routes/smalltalk/utterances", body | {"allowLocalOnly": True}).status_code == 400
    assert api.post("/api/evaluate").json()["localOnlyLeftOut"] == 1
    assert SECRET not in embedded(provider)


def test_trying_a_prompt_with_the_local_callout_keeps_it_from_a_remote_embedder(api, configure, provider):
    tried = api.post("/api/classify", {"prompt": f"@local {PUZZLE}"}).json()
    assert (tried["tier"], tried["localOnly"]) == (4, True)
    configure(Embeddings=endpoint(provider))
    assert api.post("/api/classify", {"prompt": f"@local {SECRET}"}).json()["localOnly"]
    assert not any("drinking" in text for text in embedded(provider))


def test_a_prompt_is_embedded_once_across_runs(api, configure, provider):
    configure(Embeddings=endpoint(provider))
    for _ in range(2):
        assert api.post("/api/evaluate?calibrate=true").status_code == 200
    assert embedded(provider).count(OFF_TOPIC) == 1


def test_comparing_with_a_remote_model_sends_it_nothing_local_only(api, configure, provider):
    version = configure(Routes=[*ROUTES, PRIVATE_ROUTE])
    api.post("/api/evaluation/cases", {"prompt": f"{PRIVATE} today", "tier": 1})
    provider.api_key = "made-up-embedding-key"
    api.post(
        "/api/evaluate/compare?background=true", {"embeddings": endpoint(provider, ApiKey=provider.api_key)}
    )
    run_jobs()
    job = Job.objects.get()
    assert (job.result["localOnlyLeftOut"], job.result["localOnlyRoutesLeftOut"]) == (2, ["patients"])
    assert job.result["current"]["report"]["total"] == job.result["candidate"]["report"]["total"] == 4
    assert OFF_TOPIC in embedded(provider)
    assert not any("biopsy" in text or "drinking" in text for text in embedded(provider))
    assert provider.api_key not in json.dumps([job.arguments, job.result])
    assert versions.current() == version


def test_the_key_in_use_is_not_sent_to_another_address(api, configure, provider):
    configure(Embeddings=endpoint(provider, ApiKey="made-up-embedding-key"))
    elsewhere = endpoint(provider, ApiKey="***", BaseUrl=f"{provider.openai_url}/other")
    assert api.post("/api/evaluate/compare", {"embeddings": elsewhere}).status_code == 400
    assert provider.requests == []


def test_learning_adds_what_was_previewed_and_nothing_else(api):
    assert api.post("/api/evaluate/learn/apply").status_code == 404
    assert api.post("/api/evaluate/learn").json()["routes"] == [{"route": "smalltalk", "utterances": 1}]
    api.post("/api/evaluation/cases", {"prompt": "evening all", "tier": 1, "route": "smalltalk"})
    assert api.post("/api/evaluate/learn/apply").status_code == 409
    api.post("/api/evaluate/learn")
    assert api.post("/api/evaluate/learn/apply").status_code == 200
    assert versions.current().config.routes[0].utterances == (GREETING, NEAR_GREETING, "evening all")


def test_route_health_is_open_to_read_only_members_and_follows_the_routes(api, reader_api, configure):
    assert reader_api.get("/api/routes/health").json()["counts"]["Conflict"] == 0
    configure(Routes=[*ROUTES, {"Name": "twin", "Tier": 4, "Utterances": [GREETING]}])
    assert reader_api.get("/api/routes/health").json()["counts"]["Conflict"] == 1


def test_the_command_reports_and_fails_below_the_minimum(api, tmp_path):
    output = io.StringIO()
    with pytest.raises(Refused, match=r"60.00%, below the required 90"):
        call_command("evaluate", "--calibrate", "--min-accuracy", "0.9", stdout=output)
    assert "Recommended threshold" in output.getvalue()
    assert NEAR_GREETING in output.getvalue() and "drinking" not in output.getvalue()

    (tmp_path / "set.csv").write_text(f"prompt,tier\n{OFF_TOPIC},3\n")
    call_command("evaluate", str(tmp_path / "set.csv"), "--min-accuracy", "1", stdout=output)
    assert "100.0% of 1" in output.getvalue()


@pytest.mark.parametrize("later", [[PRIVATE_ROUTE | {"Name": "clinic"}], []])
def test_a_case_stays_hidden_when_its_local_only_route_is_renamed_or_deleted(
    configure, admin_api, reader_api, later
):
    configure(Routes=[*ROUTES, PRIVATE_ROUTE])
    admin_api.put("/api/evaluation/set", [{"prompt": SECRET, "tier": 1, "route": "Patients"}])
    configure(Routes=[*ROUTES, *later])
    assert prompts(reader_api) == []
    [case] = sets.rows(with_local_only=True)
    assert (case.route, case.local_only) == (("clinic", False) if later else ("Patients", True))


def test_a_comparison_on_other_cases_sends_no_local_only_utterance(api, provider):
    api.post("/api/routes/smalltalk/utterances", {"utterance": SECRET, "allowLocalOnly": True})
    body = {"embeddings": endpoint(provider), "text": json.dumps({"prompt": PUZZLE, "tier": 4})}
    assert api.post("/api/evaluate/compare", body).status_code == 200
    assert GREETING in embedded(provider) and SECRET not in embedded(provider)


def test_an_imported_prompt_that_came_in_local_only_is_neither_learned_nor_sent_out(api, provider):
    assert api.post("/api/evaluate/learn").json()["utterances"] == 1
    store_turns(preview=NEAR_GREETING, local_only=True)
    assert api.post("/api/evaluate/learn").json()["utterances"] == 0
    assert api.post("/api/evaluate/compare", {"embeddings": endpoint(provider)}).status_code == 200
    assert NEAR_GREETING not in embedded(provider)


def test_an_utterance_moves_to_the_route_given_last_but_not_out_of_a_local_only_one(configure, admin_api):
    configure(Routes=[*ROUTES, PRIVATE_ROUTE])
    for route in ("design", "none", "smalltalk"):
        admin_api.post(f"/api/routes/{route}/utterances", {"utterance": OFF_TOPIC})
    assert admin_api.post("/api/classify", {"prompt": OFF_TOPIC}).json()["tier"] == 1
    refused = admin_api.post("/api/routes/design/utterances", {"utterance": PRIVATE, "allowLocalOnly": True})
    assert refused.status_code == 400 and "patients" in refused.text
