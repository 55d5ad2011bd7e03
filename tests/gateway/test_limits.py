"""Budgets and rate limits."""

import asyncio

import aiohttp
import pytest

from tests.support.installation import GREETING, PUZZLE, dialogue, model, served_by
from tests.support.providers import Answer, Tokens

# At t1's prices, each answer costs 0.0035.
USAGE = Tokens(input=1000, output=500)
LONG_ENOUGH = [{"role": "system", "content": "background " * 400}, *dialogue(GREETING)]


@pytest.fixture
def ask(installation, cloud):
    cloud.respond = lambda request: Answer(usage=USAGE)
    return lambda **options: installation.chat(messages=LONG_ENOUGH, **options)


def all_at_once(installation, count, path="chat/completions", **fields):
    async def send(session):
        body = {"model": "auto", "messages": LONG_ENOUGH, **fields}
        async with session.post(f"{installation.url}/v1/{path}", json=body) as response:
            return response.status

    async def send_all():
        pool, headers = aiohttp.TCPConnector(limit=0), {"x-api-key": installation.key}
        async with aiohttp.ClientSession(connector=pool, headers=headers) as session:
            return await asyncio.gather(*(send(session) for _ in range(count)))

    return asyncio.run(send_all())


@pytest.mark.parametrize("limit", [{"Money": 0.007}, {"Tokens": 3000}])
def test_a_spent_key_is_refused_even_after_a_restart(installation, ask, limit):
    installation.configure(Budgets=[{"Scope": "Key", "Name": "app", "Period": "Month", **limit}])
    assert [ask().status_code for _ in range(3)] == [200, 200, 429]
    installation.restart()
    refused = ask()
    assert refused.json()["error"]["code"] == "insufficient_quota"
    assert "key app" in refused.text and int(refused.headers["retry-after"]) > 0
    assert ask(key=installation.add_key("other")).status_code == 200


def test_a_spent_model_is_passed_over_and_a_spent_connector_is_not_used(installation, ask):
    installation.configure(Budgets=[{"Scope": "Model", "Name": "t1", "Tokens": 1}])
    assert [served_by(ask()) for _ in range(2)] == ["t1", "t2"]
    installation.configure(Budgets=[{"Scope": "Model", "Name": "t4", "Money": 0}])
    assert installation.chat(PUZZLE).status_code == 429, "a weaker model does not stand in"
    installation.configure(Budgets=[{"Scope": "Connector", "Name": "cloud", "Period": "Day", "Tokens": 3000}])
    assert ask().status_code == 429


def test_replies_warn_from_four_fifths_of_a_budget(installation, ask):
    ask()
    installation.activity()
    installation.configure(Budgets=[{"Scope": "Key", "Name": "app", "Period": "Week", "Tokens": 1800}])
    assert (
        ask().headers["x-prompt-route-budget"] == "83% used of the budget of 1,800 tokens a week for key app"
    )


@pytest.mark.parametrize(("money", "answers"), [(0.001, 1), (0.012, 4)])
def test_200_concurrent_requests_overshoot_by_one_at_most(installation, cloud, money, answers):
    installation.configure(Budgets=[{"Scope": "Key", "Name": "app", "Money": money}])
    cloud.respond = lambda request: Answer(usage=USAGE, delay=0.1)
    statuses = all_at_once(installation, 200)
    assert (statuses.count(200), statuses.count(429)) == (answers, 200 - answers)
    assert money <= sum(entry.cost for entry in installation.activity()) < money + 0.0035


def test_a_limit_that_the_model_is_not_sent_does_not_shrink_the_hold(installation, cloud):
    installation.configure(
        Models=[model("t1", 1, UnsupportedParameters=["max_tokens"])],
        Budgets=[{"Scope": "Key", "Name": "app", "Money": 0.04}],
    )
    cloud.respond = lambda request: Answer(usage=Tokens(output=10_000), delay=0.1)
    assert all_at_once(installation, 8, max_tokens=1).count(200) == 1


def test_requests_that_fit_a_budget_are_all_served_though_their_holds_would_not(installation, cloud):
    installation.configure(Budgets=[{"Scope": "Key", "Name": "app", "Money": 1}])
    cloud.respond = lambda request: Answer(usage=USAGE, delay=0.05)
    assert set(all_at_once(installation, 40)) == {200}


@pytest.mark.parametrize("limit", [{"requests_per_minute": 2}, {"tokens_per_minute": 2000}])
def test_a_keys_rate_limit(installation, ask, limit):
    key = installation.add_key("slow", **limit)
    responses = [ask(key=key) for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert 1 <= int(responses[2].headers["retry-after"]) <= 120
    assert ask().status_code == 200


def test_a_limit_that_is_dropped_in_translation_does_not_shrink_the_hold(installation, cloud):
    installation.configure(Budgets=[{"Scope": "Key", "Name": "app", "Money": 0.45}])
    cloud.respond = lambda request: Answer(usage=Tokens(output=100_000), delay=0.1)
    assert all_at_once(installation, 4, "messages", max_tokens=32_000).count(200) == 1


@pytest.mark.parametrize("scope", ["Model", "Connector"])
def test_a_budget_keeps_its_count_through_renames(installation, cloud, ask, scope):
    for name, status in (("first", 200), ("second", 429), ("third", 429), ("first", 429)):
        installation.configure(
            Connectors=[{"Name": name, "BaseUrl": cloud.openai_url}],
            Models=[model(name, 1, name, Model="t1")],
            Budgets=[{"Scope": scope, "Name": name, "Money": 0.003}],
        )
        assert ask().status_code == status


@pytest.mark.parametrize(("prices", "hour_price"), [({}, 2), ({"HourCacheWritePrice": 3}, 3)])
def test_cache_writes_for_an_hour_have_their_own_price(installation, serve_with, prices, hour_price):
    provider = serve_with("messages")
    installation.configure(Models=[model("t1", 1, CacheWritePrice=1.25, **prices)])
    provider.respond = lambda request: Answer(usage=Tokens(10, 2, cache_write=1000, for_an_hour=600))
    for stream in (False, True):
        entry = installation.entry(installation.chat(GREETING, stream=stream))
        assert entry.cost * 1e6 == pytest.approx(10 + 2 * 5 + 400 * 1.25 + 600 * hour_price)
        assert entry.details["prices"]["cacheWrite"] == pytest.approx(0.4 * 1.25 + 0.6 * hour_price)


def test_the_catalogs_limit_does_not_shrink_the_hold_of_a_call_without_one(installation, cloud):
    installation.configure(
        Models=[model("t1", 1, MaxOutputTokens=200)], Budgets=[{"Scope": "Key", "Name": "app", "Money": 0.04}]
    )
    cloud.respond = lambda request: Answer(usage=Tokens(output=10_000), delay=0.1)
    assert all_at_once(installation, 8).count(200) == 1
