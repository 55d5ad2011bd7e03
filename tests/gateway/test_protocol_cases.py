"""Faults that users know from other gateways, and that show only over a real connection."""

import gzip
import json
import re
import threading

import anthropic
import openai
import pytest
import zstandard

from gateway import replies
from protocols.wire import Protocol
from tests.support.installation import GREETING, PUZZLE, dialogue, eventually
from tests.support.providers import DEFAULT_TEXT, Answer, Call, Tokens
from tests.support.sdk_conversations import ResponsesFailure, converse

pytestmark = pytest.mark.wire_format

CHAT, MESSAGES, RESPONSES = Protocol
PATHS = {CHAT: "/v1/chat/completions", MESSAGES: "/v1/messages", RESPONSES: "/v1/responses"}
every_upstream = pytest.mark.parametrize("upstream", Protocol)


def body(client, prompt=GREETING, **fields):
    limit = {"max_tokens": 1000} if client is MESSAGES else {}
    return {
        "model": "auto",
        "input" if client is RESPONSES else "messages": dialogue(prompt),
        **limit,
        **fields,
    }


def ask(installation, client, prompt=GREETING, **fields):
    return installation.post(PATHS[client], body(client, prompt, **fields))


@every_upstream
def test_cached_tokens_cost_the_same_on_every_pair(installation, serve_with, upstream):
    provider = serve_with(upstream, InputPrice=10, OutputPrice=50, CacheReadPrice=1)
    provider.respond = lambda request: Answer(usage=Tokens(25, 2, cache_read=75))
    costs = [installation.entry(ask(installation, client)).cost for client in Protocol]
    assert costs == pytest.approx([(250 + 75 + 100) / 1e6] * 3)


@every_upstream
def test_a_silent_provider_is_covered_by_keep_alives_that_clients_accept(
    installation, serve_with, upstream, monkeypatch
):
    monkeypatch.setattr(replies, "KEEP_ALIVE_SECONDS", 0.02)
    provider = serve_with(upstream)
    provider.respond = lambda request: Answer("Worth waiting", delay=0.15, chunk_delay=0.03)
    signs = {CHAT: ": keep-alive", MESSAGES: "event: ping", RESPONSES: "response.in_progress"}
    for client in Protocol:
        assert (
            converse(client, installation.url, installation.key, stream=True).say(PUZZLE).text
            == "Worth waiting"
        )
    for client in Protocol:
        hold = threading.Event()
        provider.script(Answer(hold=hold))
        headers = {"x-api-key": installation.key}
        with installation.http.stream(
            "POST", PATHS[client], json=body(client, stream=True), headers=headers
        ) as reply:
            alive = (line for line in reply.iter_lines() if signs[client] in line or "keepalive" in line)
            assert all(next(alive) for _ in range(5))
        hold.set()


@every_upstream
@pytest.mark.parametrize("failure", ["die_after", "error_after"])
def test_a_provider_that_fails_in_mid_stream_never_gives_a_clean_finish(
    installation, serve_with, upstream, failure
):
    provider = serve_with(upstream)
    provider.respond = lambda request: Answer(**{failure: 2})
    errors = {CHAT: openai.APIError, MESSAGES: anthropic.APIStatusError, RESPONSES: ResponsesFailure}
    for client in Protocol:
        with pytest.raises(errors[client]):
            converse(client, installation.url, installation.key, stream=True).say(GREETING)
    assert len(provider.requests) == 3


@every_upstream
def test_an_error_event_before_any_output_fails_over_unseen(installation, serve_with, upstream):
    provider = serve_with(upstream)
    provider.script(Answer(error_after=0))
    assert (
        converse(MESSAGES, installation.url, installation.key, stream=True).say(GREETING).text == DEFAULT_TEXT
    )
    assert [request.model for request in provider.requests] == ["t1", "t2"]


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_cancels_the_call_and_its_spend_is_recorded(installation, serve_with, stream):
    provider = serve_with(MESSAGES)
    provider.respond = lambda request: Answer(hold=threading.Event())
    for client in Protocol:
        installation.walk_out(PATHS[client], body(client, stream=stream), provider)
    assert all(request.disconnected.wait(10) for request in provider.requests) and len(provider.requests) == 3
    eventually(lambda: len(installation.activity()) == 3)
    assert all(entry.cost > 0 for entry in installation.activity())


def test_when_every_model_is_rate_limited_the_client_is_told_how_long_to_wait(installation, serve_with):
    serve_with(CHAT).respond = lambda request: Answer(status=429, retry_after=6.2)
    for client in Protocol:
        reply = ask(installation, client)
        assert (reply.status_code, reply.headers["retry-after"]) == (429, "7")
        assert reply.json()["error"]["type"] == "rate_limit_error"


@pytest.mark.parametrize("window", [100, None])
def test_a_prompt_too_long_for_every_model_gets_the_error_that_makes_agents_compact(
    installation, serve_with, window
):
    provider = serve_with(CHAT, ContextWindow=window)
    provider.respond = lambda request: Answer(
        status=400, error="The request exceeds the available context size."
    )
    chat, messages, responses = answers = [ask(installation, client, "long " * 500) for client in Protocol]
    assert [reply.status_code for reply in answers] == [400] * 3
    assert messages.json()["error"]["message"].startswith("prompt is too long")
    assert chat.json()["error"]["code"] == responses.json()["error"]["code"] == "context_length_exceeded"


def test_tokens_are_counted_with_system_text_and_tools_and_nothing_redirects(installation):
    count = installation.anthropic().beta.messages.count_tokens
    request = {"model": "auto", "messages": dialogue(GREETING)}
    tool = {"name": "ls", "description": "Lists files. " * 20, "input_schema": {"type": "object"}}
    bare = count(**request).input_tokens
    assert (
        bare < count(**request, system="Be brief.").input_tokens < count(**request, tools=[tool]).input_tokens
    )
    for path in (
        "/v1",
        "/v1/",
        "/v1/messages/",
        "/v1/messages/count_tokens/?beta=true",
        "/v1/models/",
        "/v1/x",
    ):
        assert not installation.post(path, request).is_redirect


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_a_compressed_request_is_decoded_within_the_size_limit(installation, serve_with, encoding, compress):
    serve_with(CHAT)
    headers = {"x-api-key": installation.key, "content-encoding": encoding}

    def send(content):
        return installation.http.post(PATHS[RESPONSES], content=compress(content), headers=headers)

    assert send(json.dumps(body(RESPONSES)).encode()).json()["status"] == "completed"
    assert send(b" " * (32 * 2**20 + 1)).status_code == 413


def test_what_a_smaller_model_cannot_take_is_named_in_a_header(installation, serve_with):
    provider = serve_with(MESSAGES, Reasoning="None", MaxOutputTokens=8192)
    request = body(MESSAGES, max_tokens=128000, thinking={"type": "adaptive"})
    reply = installation.post("/v1/messages?beta=true", request, headers={"anthropic-beta": "b-1"})
    assert reply.headers["x-prompt-route-dropped"] == "max_tokens, thinking"
    assert (provider.requests[0].body["max_tokens"], provider.requests[0].headers["anthropic-beta"]) == (
        8192,
        "b-1",
    )


def test_a_request_that_cannot_be_translated_is_refused_by_name(installation, serve_with):
    provider = serve_with(CHAT)
    reply = ask(installation, RESPONSES, previous_response_id="resp_1")
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "previous_response_id")
    assert provider.requests == []


@every_upstream
def test_a_very_large_integer_in_a_tool_call_stays_exact(installation, serve_with, upstream):
    serve_with(upstream).respond = lambda request: Answer(calls=[Call("pay", {"wei": 10**26 + 7})])
    for client in Protocol:
        for stream in (False, True):
            text = ask(installation, client, stream=stream).text
            # As a number of its own, since a random id may hold "e26".
            assert not re.search(r"\b\d+e\+?26\b", text)
            assert stream or str(10**26 + 7) in text


def test_a_seed_of_zero_is_named_as_dropped(installation, serve_with):
    serve_with(MESSAGES)
    assert ask(installation, CHAT, seed=0, presence_penalty=0).headers["x-prompt-route-dropped"] == "seed"
