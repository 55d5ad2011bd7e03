"""Model names, aliases, strategies and callouts."""

import pytest

from tests.support.installation import GREETING, OFF_TOPIC, PUZZLE, SNIPPET, ladder, model, served_by
from tests.support.providers import Answer


def test_names_and_strategies(installation, cloud):
    installation.configure(ModelAliases={"*haiku*": "auto:cheapest", "big-*": "t4"})
    for name, served, reason in [
        ("t2", "t2", "ModelOverride"),
        ("auto:cheapest", "t1", "ModelOverride"),
        ("auto:best", "t4", "ModelOverride"),
        ("BIG-one", "t4", "ModelOverride"),
        ("claude-haiku-9", "t1", "ClientHousekeeping"),
        ("never-heard-of-it", "t3", "NoMatchFallback"),
    ]:
        response = installation.chat(OFF_TOPIC, model=name)
        assert (served_by(response), response.headers["x-prompt-route-reason"]) == (served, reason), name
        assert installation.entry(response).by_router == (reason == "NoMatchFallback")


def test_fastest_takes_the_quickest_model_that_is_good_enough(installation, cloud):
    cloud.respond = lambda request: Answer(delay=2 if request.model == "t3" else 0)
    assert [served_by(installation.chat(OFF_TOPIC, model="auto:fastest")) for _ in range(3)] == [
        "t3",
        "t4",
        "t4",
    ]


def test_a_named_model_has_no_stand_in(installation, cloud):
    cloud.script(Answer(status=500))
    assert (installation.chat(GREETING, model="t2").status_code, len(cloud.requests)) == (502, 1)
    installation.configure(Models=[model("t1", 1), model("t2", 2, Enabled=False)])
    assert "turned off" in installation.chat(GREETING, model="t2").text


@pytest.mark.parametrize(
    ("callout", "served"), [("@t2", "t2"), ("@Tier4,", "t4"), ("@best", "t4"), ("@cheap", "t1")]
)
def test_a_callout_lasts_for_the_conversation_and_is_not_forwarded(installation, cloud, callout, served):
    turns = [f"{callout} {OFF_TOPIC}", "Trade.", OFF_TOPIC + " at all", "Yes.", f"@auto {OFF_TOPIC} then"]
    responses = [installation.chat(*turns[:length]) for length in (1, 3, 5)]

    assert [served_by(response) for response in responses[:2]] == [served, served]
    assert [r.headers["x-prompt-route-reason"] for r in responses] == ["ExplicitCallout"] * 2 + [
        "NoMatchFallback"
    ]
    assert all(
        request.turns[0]["content"] == OFF_TOPIC and "@" not in request.text for request in cloud.requests
    )


def test_a_callout_is_found_after_an_injected_block(installation, cloud):
    reminder = "<system-reminder>Mention @best to no one.</system-reminder>\n"
    assert served_by(installation.chat(f"{reminder}@best {GREETING}")) == "t4"
    assert cloud.requests[0].last_user_text == reminder + GREETING


@pytest.mark.parametrize("text", [f"@someone {GREETING}", f"{GREETING} @best", "@bestow"])
def test_other_mentions_are_text(installation, cloud, text):
    assert installation.chat(text).headers["x-prompt-route-reason"] != "ExplicitCallout"
    assert cloud.requests[0].last_user_text == text


def test_a_preferred_model_gets_plain_matches_only(installation, cloud):
    routes = [
        route | {"PreferredModel": "t2"} for route in installation.sections["Routes"] if route["Tier"] == 4
    ]
    installation.configure(Routes=routes)
    plain = installation.chat(PUZZLE)
    assert (served_by(plain), "x-prompt-route-degraded" in plain.headers) == ("t2", False)
    assert served_by(installation.chat(PUZZLE, "So.", SNIPPET)) == "t4"


def test_a_connector_can_refuse_clients_on_other_machines(installation, cloud):
    installation.configure(**ladder(cloud.openai_url, AllowRemoteClients=False))
    proxied = {"x-forwarded-for": "192.0.2.7"}
    assert served_by(installation.chat(GREETING)) == "t1"
    assert installation.chat(GREETING, headers=proxied).status_code == 403
    assert installation.chat(GREETING, headers=proxied, model="t1").status_code == 403
    assert len(cloud.requests) == 1


def test_store_prompts_decides_what_activity_keeps(installation, cloud):
    prompt = "why is password=hunter2pass refused " + "again and " * 30
    kept = {}
    for setting in ("Redacted", "On", "Off"):
        installation.configure(State={"StorePrompts": setting})
        cloud.script(Answer(status=400, error=f"Cannot take: {prompt}"))
        kept[setting] = installation.entry(installation.chat(prompt))

    redacted = kept["Redacted"]
    assert redacted.preview.startswith("why is password=[masked] refused again")
    assert (len(redacted.preview), redacted.preview_cut, redacted.preview_masked) == (160, True, True)
    assert "hunter2" not in str(vars(redacted))
    assert kept["On"].preview == prompt.strip()
    assert "refused" not in str(vars(kept["Off"]))
