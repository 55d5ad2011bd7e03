import pytest
from playwright.sync_api import expect

from protocols.listing import ListedModel
from routing.configuration import providers, versions
from routing.configuration.document import Connector
from routing.configuration.starter_model import offer_starter_model
from tests.routing.configuration.conftest import KEY
from tests.routing.configuration.pages import Opened
from tests.support.browser import follow
from tests.support.installation import GREETING, PUZZLE, TESTER, free_port


def try_connector(api, **fields):
    return api.post("/api/connectors/test", {"connector": {"Name": "p", **fields}})


def test_first_run_setup_in_a_browser_ends_in_routed_answers(installation, keyed_provider, browse, owner):
    offer_starter_model(keyed_provider.openai_url, "tiny")
    page = browse(owner, url=installation.url)
    page.goto("/")
    page.get_by_role("link", name="Add a provider").first.click()
    page.get_by_role("link", name="Other").click()
    page.get_by_label("Base URL").fill(keyed_provider.openai_url)
    page.get_by_role("button", name="Test and continue").click()
    expect(page.get_by_role("alert")).to_contain_text("It needs a key")
    page.get_by_label("API key").fill(KEY)
    follow(page.get_by_role("button", name="Test and continue"))

    page.get_by_label("large").check()
    page.get_by_label("Filter the models").fill("sma")
    page.get_by_label("small").check()
    page.get_by_role("button", name="Continue").click()
    small, large = (page.get_by_role("group", name=name) for name in ("small", "large"))
    small.get_by_label("Tier").fill("1")
    small.get_by_label("Is local").check()
    large.get_by_label("Tier").fill("4")
    page.get_by_role("button", name="Add 2 models").click()
    expect(large).to_contain_text("Give the price")
    large.get_by_label("Input price").fill("3")
    large.get_by_label("Output price").fill("15")
    page.get_by_role("button", name="Add 2 models").click()
    expect(page.get_by_role("row", name="large")).to_contain_text("$15.00")
    expect(page.get_by_text("Requests can now go to provider")).to_be_visible()
    expect(page.get_by_role("main")).not_to_contain_text("starter")

    follow(page.get_by_role("link", name="provider", exact=True))
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#tested")).to_contain_text("lists 2 models")
    page.goto("/routes")
    page.get_by_label("Try a prompt").fill(PUZZLE)
    page.get_by_role("button", name="Classify").click()
    expect(page.locator("#preview")).to_contain_text("matched the route design")
    answered = [installation.chat(text).headers["x-prompt-route-model"] for text in (GREETING, PUZZLE)]
    assert answered == ["small", "large"]


def test_setup_through_the_api_retires_the_starter_and_what_names_it(admin_api, keyed_provider):
    offer_starter_model(keyed_provider.openai_url, "tiny")
    versions.edit(TESTER, lambda config: config.replace(model_aliases={"a*": "starter"}), source="api")
    assert admin_api.get("/api/setup").json()["needed"] is True
    connector = {"Name": "p", "Type": "Anthropic", "BaseUrl": keyed_provider.anthropic_url, "ApiKey": KEY}
    large = try_connector(admin_api, **connector).json()["models"][1] | {"Tier": 4}

    unpriced = admin_api.post("/api/setup", {"connector": connector, "models": [large]})
    assert list(unpriced.json()["fields"]) == ["models[0].InputPrice", "models[0].OutputPrice"]
    priced = large | {"InputPrice": 3, "OutputPrice": 15}
    assert admin_api.post("/api/setup", {"connector": connector, "models": [priced]}).status_code == 201

    config = versions.current().config
    assert [each.name for each in (*config.connectors, *config.models)] == ["p", "large"]
    assert config.model_aliases == {}
    assert len(admin_api.get("/api/connectors/p/models").json()["models"]) == 2


def test_a_failed_test_names_the_cause(admin_api, keyed_provider):
    url = keyed_provider.openai_url
    for fields, words in [
        ({"BaseUrl": url, "ApiKey": "made-up-wrong-key"}, "It refused the key"),
        ({"BaseUrl": url.removesuffix("/v1"), "ApiKey": KEY}, "most end in /v1"),
        ({"BaseUrl": f"http://127.0.0.1:{free_port()}"}, "Is it running?"),
    ]:
        answer = try_connector(admin_api, **fields)
        assert answer.status_code == 502
        assert words in answer.json()["error"]
        assert "made-up" not in answer.text


def test_a_provider_without_a_list_has_its_models_typed_in(admin_client, keyed_provider):
    address = f"{keyed_provider.openai_url}/unlisted"
    page = Opened(admin_client, "/models/setup?provider=vllm").send(BaseUrl=address, ApiKey=KEY, untested="")
    assert "status 404" in page.text
    Opened(admin_client, "/models/setup/describe/vllm?other=one/m,+two/m").send(**{"0-Tier": 1, "1-Tier": 2})
    models = versions.current().config.models
    assert [(each.name, each.model, each.is_local) for each in models] == [
        ("m", "one/m", True),
        ("m-2", "two/m", True),
    ]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (
            {"pricing": {"prompt": "0.00000015", "completion": "0", "input_cache_read": "0.00000003"}},
            {"InputPrice": 0.15, "OutputPrice": 0, "CacheReadPrice": 0.03, "CacheWritePrice": None},
        ),
        ({"pricing": {"prompt": "-1", "completion": 2.5}}, {"InputPrice": None, "OutputPrice": None}),
        (
            {"supported_parameters": [], "architecture": {"input_modalities": ["text", "image"]}},
            {"Capabilities": ["chat", "code", "vision"]},
        ),
        ({"top_provider": {"max_completion_tokens": 4096}}, {"MaxOutputTokens": 4096}),
        (
            {"capabilities": {"thinking": {"types": {"adaptive": {"supported": True}}}}},
            {"Reasoning": "Adaptive"},
        ),
        ({"capabilities": ["odd"], "pricing": None}, {"Reasoning": None, "IsLocal": False}),
    ],
)
def test_a_model_is_filled_in_from_the_providers_list(entry, expected):
    found = providers.suggested(
        Connector(name="p", base_url="http://127.0.0.1:9"), ListedModel("m", entry=entry)
    )
    assert {name: found.get(name) for name in expected} == expected


def test_what_ollama_forwards_to_its_cloud_is_not_suggested_as_local():
    ollama = Connector(name="ollama", base_url="http://127.0.0.1:9")
    found = [providers.suggested(ollama, ListedModel(name))["IsLocal"] for name in ("m:8b", "m:120b-cloud")]
    assert found == [True, False]
