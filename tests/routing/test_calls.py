"""Turnout's own calls to models."""

import asyncio

import pytest

from protocols.errors import ApiError, ErrorKind
from routing.calls import ModelCaller
from tests.support.installation import dialogue, ladder
from tests.support.providers import Answer

SECRET = "the merger with the shipyard closes on the ninth"


def ask(model, text="Grade this.", **options):
    async def call():
        async with ModelCaller("(judge)") as caller:
            return await caller.ask(model, {"messages": dialogue(text)}, **{"local_only": False} | options)

    return asyncio.run(call())


def test_a_call_is_translated_and_recorded_under_its_own_name(installation, cloud):
    installation.configure(**ladder(cloud.anthropic_url, Type="Anthropic"))
    cloud.script("4")
    answer = ask("t3")
    [entry] = installation.activity()
    assert (answer.text, cloud.requests[0].protocol) == ("4", "messages")
    assert (entry.client, entry.route, entry.model, entry.cost, entry.preview) == (
        "(judge)",
        "(judge)",
        "t3",
        answer.cost,
        "",
    )


def test_it_never_goes_to_another_model(installation, cloud):
    cloud.script(Answer(status=500))
    with pytest.raises(ApiError):
        ask("t3")
    assert len(cloud.requests) == 1


def test_budgets_and_privacy_apply(installation, cloud, onsite):
    installation.chat(f"@local {SECRET}")
    installation.configure(Budgets=[{"Scope": "Model", "Name": "t2", "Money": 0}])
    for kind, call in [
        (ErrorKind.OVER_BUDGET, lambda: ask("t2")),
        (ErrorKind.PERMISSION, lambda: ask("t3", local_only=True)),
        (ErrorKind.PERMISSION, lambda: ask("t3", f"Grade this: {SECRET}")),
    ]:
        with pytest.raises(ApiError) as refusal:
            call()
        assert refusal.value.kind is kind
    assert cloud.requests == []
    assert ask("own", SECRET, local_only=True).text
