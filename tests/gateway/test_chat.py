"""The official `openai` package against the running gateway."""

import threading

import openai
import pytest

from tests.support.installation import (
    GREETING,
    OFF_TOPIC,
    PUZZLE,
    SNIPPET,
    dialogue,
    eventually,
    model,
    served_by,
)
from tests.support.providers import Answer, Call, Tokens

WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}


@pytest.mark.parametrize(
    ("prompt", "route", "tier", "reason"),
    [
        (GREETING, "smalltalk", 1, "SemanticMatch"),
        (SNIPPET, "snippets", 2, "SemanticMatch"),
        (OFF_TOPIC, "none", 3, "NoMatchFallback"),
        (PUZZLE, "design", 4, "SemanticMatch"),
    ],
)
def test_a_prompt_goes_to_the_cheapest_model_of_its_tier(installation, cloud, prompt, route, tier, reason):
    cloud.script("Here you are.")
    raw = installation.openai().chat.completions.with_raw_response.create(
        model="any", messages=dialogue(prompt)
    )

    assert raw.parse().choices[0].message.content == "Here you are."
    assert cloud.requests[0].model == raw.headers["x-prompt-route-model"] == f"t{tier}"
    assert raw.headers["x-prompt-route"] == route
    assert raw.headers["x-prompt-route-tier"] == str(tier)
    assert raw.headers["x-prompt-route-reason"] == reason
    assert (float(raw.headers["x-prompt-route-similarity"]) > 0.99) == (route != "none")
    assert cloud.requests[0].headers["authorization"] == "Bearer made-up-provider-key"


def test_chunks_are_relayed_before_the_provider_has_finished(installation, cloud):
    rest = threading.Event()
    cloud.script(Answer(["one", " two"], hold=rest))
    stream = installation.openai().chat.completions.create(
        model="auto", messages=dialogue(GREETING), stream=True
    )
    texts = (chunk.choices[0].delta.content for chunk in stream if chunk.choices[0].delta.content)

    assert next(texts) == "one"
    rest.set()
    assert list(texts) == [" two"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_request_leaves_one_usage_record_at_the_price_of_the_time(installation, cloud, stream):
    installation.configure(Models=[model("t1", 1, InputPrice=2, OutputPrice=10, CacheReadPrice=0.2)])
    cloud.script(Answer(usage=Tokens(input=25, cache_read=75, output=7)))
    response = installation.chat(GREETING, stream=stream)
    installation.configure(Models=[model("t1", 1, InputPrice=999)])

    [entry] = installation.activity()
    assert entry.id == response.headers["x-prompt-route-id"]
    assert (entry.input_tokens, entry.cache_read_tokens, entry.output_tokens) == (100, 75, 7)
    assert entry.cost == pytest.approx((25 * 2 + 75 * 0.2 + 7 * 10) / 1e6)
    assert (entry.client, entry.outcome, entry.usage_estimated) == ("app", "answered", False)


def test_missing_usage_is_estimated_and_marked(installation, cloud):
    cloud.script(Answer("A few words of an answer.", usage=None, send_done=False))
    entry = installation.entry(installation.chat(GREETING, stream=True))
    assert (entry.outcome, entry.usage_estimated) == ("answered", True)
    assert entry.input_tokens > 0 < entry.output_tokens


def test_tools_and_images_need_models_that_can_take_them(installation, cloud):
    installation.configure(
        Models=[
            model("plain", 1, Capabilities=["chat"]),
            model("handy", 2, Capabilities=["tools"]),
            model("sighted", 3, Capabilities=["vision"]),
        ]
    )
    cloud.script(Answer(calls=[Call("weather", {"city": "Ghent"})]))
    reply = installation.openai().chat.completions.create(
        model="auto", messages=dialogue(GREETING), tools=[WEATHER]
    )
    pictured = [{"role": "user", "content": [{"type": "text", "text": GREETING}, PICTURE]}]

    assert reply.choices[0].message.tool_calls[0].function.arguments == '{"city": "Ghent"}'
    assert cloud.requests[0].model == "handy"
    assert served_by(installation.chat(messages=pictured)) == "sighted"
    both = installation.chat(messages=pictured, tools=[WEATHER])
    assert (both.status_code, "tools, vision" in both.text) == (400, True)


def test_injected_blocks_are_not_what_is_classified(installation, cloud):
    blocks = [f"<system-reminder>{PUZZLE}</system-reminder>", GREETING]
    messages = [
        {"role": "user", "content": f"<environment_context>{PUZZLE}</environment_context>"},
        {"role": "user", "content": [{"type": "text", "text": text} for text in blocks]},
        {"role": "system", "content": PUZZLE},
    ]
    response = installation.chat(messages=messages)
    assert (served_by(response), installation.entry(response).preview) == ("t1", GREETING)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_the_provider_call(installation, cloud, stream):
    cloud.script(Answer(["begun", " never sent"], hold=threading.Event()))
    request = {"model": "auto", "messages": dialogue(GREETING), "stream": stream}
    installation.walk_out("/v1/chat/completions", request, cloud)

    assert cloud.requests[0].disconnected.wait(10)
    [entry] = eventually(installation.activity)
    assert (entry.outcome, entry.usage_estimated) == ("cancelled", True)
    assert entry.cost > 0


def test_a_running_request_finishes_on_the_version_it_began_with(installation, cloud):
    rest = threading.Event()
    cloud.script(Answer(["one", " two"], hold=rest))
    stream = installation.openai().chat.completions.create(
        model="auto", messages=dialogue(GREETING), stream=True
    )
    newer = installation.configure(Models=[model("other", 1, InputPrice=0, OutputPrice=0)])

    assert served_by(installation.chat(GREETING)) == "other"
    rest.set()
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "one two"
    first, second = installation.activity()
    assert (first.model, first.config_version, first.cost > 0) == ("t1", newer.number - 1, True)
    assert second.config_version == newer.number


def test_both_sdks_list_the_strategies_and_the_catalog(installation, cloud):
    names = ["auto", "auto:cheapest", "auto:best", "auto:fastest", "t1", "t2", "t3", "t4"]
    assert [entry.id for entry in installation.openai().models.list()] == names
    assert [entry.id for entry in installation.anthropic().models.list()] == names
    assert installation.openai().models.retrieve("t2").id == "t2"
    with pytest.raises(openai.NotFoundError):
        installation.openai().models.retrieve("t9")


def test_names_outside_ascii_stay_text_in_headers(installation, cloud):
    installation.configure(
        Models=[model("小模型", 1)], Routes=[{"Name": "café", "Tier": 1, "Utterances": [GREETING]}]
    )
    response = installation.chat(GREETING)
    assert (response.headers["x-prompt-route"], served_by(response)) == (
        "caf%C3%A9",
        "%E5%B0%8F%E6%A8%A1%E5%9E%8B",
    )
