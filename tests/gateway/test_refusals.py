"""Requests that are refused, each in the protocol's own words."""

import gc
import gzip
import socket

import anthropic
import openai
import orjson
import pytest
import zstandard

from accounts.keys import live_keys, revoke_key
from gateway.bodies import LARGEST_REQUEST
from routing.turns import Turn
from tests.support.installation import GREETING, TESTER, dialogue, eventually, ladder, served_by

PATH = "/v1/chat/completions"
GOOD = orjson.dumps({"model": "auto", "messages": dialogue(GREETING)})
COMPRESS = {"gzip": gzip.compress, "zstd": zstandard.compress}


def post(installation, body, **headers):
    return installation.http.post(PATH, content=body, headers={"x-api-key": installation.key} | headers)


def test_every_model_endpoint_needs_a_gateway_key(installation, cloud):
    for path in (
        PATH,
        "/v1/messages",
        "/v1/messages/count_tokens",
        "/v1/responses",
        "/v1/models",
        "/v1/other",
    ):
        assert installation.http.post(path, content=GOOD).status_code == 401
    with pytest.raises(openai.AuthenticationError):
        installation.openai(api_key="wrong").chat.completions.create(model="auto", messages=dialogue("hi"))
    with pytest.raises(anthropic.AuthenticationError):
        installation.anthropic(api_key="wrong").models.list()
    assert cloud.requests == installation.activity() == []


def test_a_revoked_key_stops_working_at_once(installation, cloud):
    assert installation.chat(GREETING).status_code == 200
    revoke_key(TESTER, live_keys().get().pk)
    assert installation.chat(GREETING).status_code == 401


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"", "JSON"),
        (b'{"model": "auto", "messages": [', "JSON"),
        (b"\xff\xfe", "JSON"),
        (b"[]", "object"),
        (b'{"model": "auto"}', "messages"),
        (b'{"model": "auto", "messages": [{"role": "user", "content": 7}]}', "messages[0].content"),
        (
            b'{"model": "auto", "messages": [{"role": "user", "content": "x"}], "x": '
            + b"[" * 300
            + b"]" * 300
            + b"}",
            "200",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_is_told_what_is_wrong_and_where(installation, cloud, body, named):
    response = post(installation, body)
    assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")
    assert named in response.json()["error"]["message"]
    assert (installation.entry(response).outcome, cloud.requests) == ("failed", [])


@pytest.mark.parametrize("encoding", COMPRESS)
def test_a_compressed_body_is_read_within_the_limit(installation, cloud, encoding):
    headers = {"content-encoding": encoding}
    assert served_by(post(installation, COMPRESS[encoding](GOOD), **headers)) == "t1"
    assert post(installation, GOOD, **headers).status_code == 400
    huge = post(installation, COMPRESS[encoding](b" " * (LARGEST_REQUEST + 1)), **headers)
    assert (huge.status_code, "32 MiB" in huge.text) == (413, True)


def test_an_oversized_request_is_refused_before_it_is_sent(installation):
    with socket.create_connection(("127.0.0.1", installation.port), timeout=10) as connection:
        head = f"POST {PATH} HTTP/1.1\r\nhost: x\r\nx-api-key: {installation.key}\r\ncontent-length: {2**30}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_an_oversized_request_of_unstated_length_is_refused(installation):
    assert post(installation, (b" " * 2**20 for _ in range(33))).status_code == 413


def test_other_addresses_and_methods_get_errors_not_redirects(installation, cloud):
    key = {"x-api-key": installation.key}
    assert installation.http.post(f"{PATH}/", content=GOOD, headers=key).status_code == 200
    assert installation.http.get(PATH, headers=key).status_code == 405
    assert "/v1/audio" in installation.http.post("/v1/audio", headers=key).json()["error"]["message"]


def test_an_empty_catalog_says_what_to_do(installation):
    response = installation.chat(GREETING)
    assert (response.status_code, "Models page" in response.text) == (503, True)


def test_a_connector_whose_key_is_missing_is_named(installation, cloud):
    installation.configure(**ladder(cloud.openai_url, ApiKey="${env:NOT_SET_ANYWHERE_API_KEY}"))
    assert "NOT_SET_ANYWHERE_API_KEY is not set" in installation.chat(GREETING).text
    assert cloud.requests == []


def test_a_nul_character_reaches_the_provider_and_loses_no_record(installation, cloud):
    response = installation.chat("a\0b", model="c\0d")
    assert cloud.requests[0].last_user_text == "a\0b"
    assert installation.entry(response).preview == "ab"


def test_a_refused_request_is_freed_without_a_collection(installation, cloud):
    gc.collect()
    gc.disable()
    try:
        post(installation, b'{"model": ')
        eventually(lambda: not any(type(one) is Turn for one in gc.get_objects()), 5)
    finally:
        gc.enable()


def test_a_base_url_with_v1_too_few_or_too_many_is_told_so(installation):
    for path, advice in (("/chat/completions", "Add /v1"), ("/v1/v1/messages", "Take /v1 off")):
        refused = installation.post(path, orjson.loads(GOOD))
        assert refused.status_code == 404
        assert advice in refused.json()["error"]["message"]
