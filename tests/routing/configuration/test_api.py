import pytest
from django.utils import timezone

from routing.configuration import versions
from routing.models import UsageTotal
from tests.support.installation import GREETING, OFF_TOPIC, PRIVATE, PRIVATE_ROUTE, PUZZLE, ladder, model

pytestmark = pytest.mark.usefixtures("configured")


def put(api, **sections):
    loaded = api.get("/api/config").json()
    return api.put("/api/config", {"config": loaded["config"] | sections, "baseVersion": loaded["version"]})


def put_draft(api, **sections):
    return api.put("/api/config/draft", {"config": api.get("/api/config").json()["config"] | sections})


def test_a_change_is_a_version_with_its_source_actor_reason_and_diff(admin_api):
    config = admin_api.get("/api/config").json()["config"] | {"FallbackTier": 2}
    answer = admin_api.put("/api/config", {"config": config, "baseVersion": 2, "note": "Cheaper"})

    assert answer.json() == {"version": 3, "config": config}
    newest, *older = admin_api.get("/api/config/versions").json()["results"]
    assert (newest["source"], newest["actor"], newest["reason"]) == ("api", "admin@example.com", "Cheaper")
    assert newest["diff"] == [{"path": "FallbackTier", "old": 3, "new": 2}]
    assert [each["version"] for each in older] == [2, 1]
    assert admin_api.get("/api/config/versions/2").json()["config"]["FallbackTier"] == 3


def test_a_stale_base_is_a_conflict(admin_api):
    assert admin_api.put("/api/config", {"config": {}, "baseVersion": 1}).status_code == 409
    assert admin_api.post("/api/config/versions/1/rollback", {"baseVersion": 1}).status_code == 409
    assert versions.current().number == 2


@pytest.mark.parametrize(
    ("sections", "place"),
    [
        ({"Routes": [{"Name": "a", "Tier": 0}]}, "Routes[0].Tier"),
        ({"Models": [model("a", 1, "nowhere")]}, "Models[0].Connector"),
        ({"Tuning": {"Interval": "daily"}}, "Tuning.Interval"),
        ({"Middleware": {"Jugde": {}}}, "Middleware.Jugde"),
        ({"Budgets": [{"Scope": "Key", "Name": "app"}]}, "Budgets[0]"),
        ({"Connectors": [{"Name": "cloud", "BaseUrl": "http://[oops"}]}, "Connectors[0].BaseUrl"),
    ],
)
def test_a_bad_document_is_refused_by_field_path(admin_api, sections, place):
    answer = put(admin_api, **sections)
    assert (answer.status_code, list(answer.json()["fields"])) == (400, [place])
    assert versions.current().number == 2


def test_a_rollback_is_a_new_version(admin_api, configured):
    put(admin_api, FallbackTier=1)
    assert admin_api.post("/api/config/versions/2/rollback").json()["version"] == 4
    assert versions.current().config == configured.config
    assert admin_api.post(f"/api/config/versions/{10**30}/rollback").status_code == 404


def test_a_draft_waits_and_then_keeps_what_was_applied_meanwhile(admin_api):
    assert admin_api.get("/api/config/draft").status_code == 404
    put_draft(admin_api, FallbackTier=1)
    assert admin_api.post("/api/classify", {"prompt": OFF_TOPIC}).json()["tier"] == 3
    assert admin_api.post("/api/classify", {"prompt": OFF_TOPIC, "draft": True}).json()["tier"] == 1
    put(admin_api, AmbiguityMargin=0.1)

    assert admin_api.get("/api/config/draft").json()["diff"] == [{"path": "FallbackTier", "old": 3, "new": 1}]
    config = admin_api.post("/api/config/draft/apply", {"note": "Both"}).json()["config"]
    assert (config["FallbackTier"], config["AmbiguityMargin"]) == (1, 0.1)
    assert admin_api.get("/api/config/draft").status_code == 404


def test_a_draft_that_conflicts_stays_until_it_is_discarded(admin_api):
    put_draft(admin_api, FallbackTier=1)
    put(admin_api, FallbackTier=2)
    assert "FallbackTier" in admin_api.get("/api/config/draft").json()["conflict"]
    assert admin_api.post("/api/config/draft/apply").status_code == 409
    assert admin_api.delete("/api/config/draft").status_code == 204


def test_a_draft_is_not_applied_with_changes_that_were_not_seen(admin_api, owner_api):
    seen = put_draft(admin_api, FallbackTier=1).json()["revision"]
    put_draft(owner_api, FallbackTier=4)
    assert admin_api.post("/api/config/draft/apply", {"revision": seen}).status_code == 409
    assert admin_api.delete(f"/api/config/draft?revision={seen}").status_code == 409


def test_references_follow_a_rename(admin_api):
    put(
        admin_api,
        Routes=[{"Name": "a", "Tier": 2, "PreferredModel": "t1"}],
        ModelAliases={"*mini*": "t1"},
        Budgets=[{"Scope": scope, "Name": "t1", "Money": 1} for scope in ("Model", "Key")],
        Middleware={"Judge": {"Enabled": True, "Model": "t1"}},
    )
    admin_api.put("/api/config/models/t1", {"entry": model("org/tiny", 1)})
    connector = admin_api.get("/api/config/connectors/cloud").json()["entry"]
    admin_api.put("/api/config/connectors/cloud", {"entry": connector | {"Name": "sky"}})

    config = versions.current().config
    assert config.routes[0].preferred_model == config.middleware.judge.model == "org/tiny"
    assert config.model_aliases == {"*mini*": "org/tiny"}
    assert [budget.name for budget in config.budgets] == ["org/tiny", "t1"]
    assert {each.connector for each in config.models} == {"sky"}
    refusal = admin_api.delete("/api/config/models/org/tiny")
    assert refusal.status_code == 409
    assert "the alias *mini* and the judge" in refusal.json()["error"]


def test_a_connector_takes_its_models_and_their_budgets_along(admin_api):
    put(admin_api, Budgets=[{"Scope": "Model", "Name": "t1", "Tokens": 5}])
    assert admin_api.delete("/api/config/connectors/cloud").json() == {"version": 4}
    config = versions.current().config
    assert config.connectors == config.models == config.budgets == ()


def test_classify_gives_the_decision_with_scores_against_thresholds(reader_api, admin_api):
    admin_api.post("/api/config/routes", {"entry": PRIVATE_ROUTE})
    answer = reader_api.post("/api/classify", {"prompt": PUZZLE}).json()
    assert [answer[name] for name in ("tier", "route", "reason", "localOnly")] == [
        4,
        "design",
        "SemanticMatch",
        False,
    ]
    assert answer["scores"][0] == {"route": "design", "score": 1, "threshold": 0.6, "reached": True}
    assert reader_api.post("/api/classify", {"prompt": PRIVATE}).json()["localOnly"] is True
    assert reader_api.post("/api/classify", {"prompt": " "}).json()["reason"] == "EmptyPrompt"
    injected = f"<system-reminder>{PUZZLE}</system-reminder>{GREETING}"
    assert reader_api.post("/api/classify", {"prompt": injected}).json()["route"] == "smalltalk"


def test_budgets_say_how_much_is_used_and_warn_from_80_percent(admin_api):
    put(admin_api, Budgets=[{"Scope": "Model", "Name": name, "Money": 10} for name in ("t1", "t2")])
    today = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    for name, cost in (("t1", 8), ("t2", 7.9)):
        UsageTotal.objects.create(span="day", start=today, model=name, cost=cost)

    assert [(row["used"], row["share"]) for row in admin_api.get("/api/budgets").json()["results"]] == [
        (8, 0.8),
        (7.9, 0.79),
    ]
    [concern] = admin_api.get("/api/config/concerns").json()["results"]
    assert concern["text"] == "80% is used of the budget of $10 a month for model t1."


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"Models": []}, "no model yet"),
        ({"Models": [model("t2", 2)]}, "No model has tier 3 or 4"),
        ({"Routes": [PRIVATE_ROUTE]}, "no model is local"),
        (ladder("http://127.0.0.1:9/v1", ApiKey="${secret:gone}"), "no secret named gone"),
        (
            {
                "Embeddings": {
                    "Provider": "OpenAICompatible",
                    "BaseUrl": "http://127.0.0.1:9",
                    "Model": "e",
                    "ApiKey": "${secret:gone}",
                }
            },
            "The embedder fails",
        ),
    ],
)
def test_the_overview_says_what_needs_attention(admin_api, reader_client, sections, words):
    assert words not in reader_client.get("/").text
    put(admin_api, **sections)
    admin_api.post("/api/classify", {"prompt": GREETING})
    assert words in reader_client.get("/").text
