"""Errors and model lists, in both directions."""

import json

import anthropic
import openai
import pytest

from protocols.errors import ApiError, ErrorKind, read_provider_error
from protocols.listing import ListedModel, models_body, read_models
from protocols.wire import Protocol, endpoint
from tests.protocols.harness import CHAT, MESSAGES, RESPONSES


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "Too much.", "code": "context_length_exceeded"}},
        {"type": "error", "error": {"message": "prompt is too long: 210000 tokens > 200000 maximum"}},
        {
            "type": "error",
            "error": {"message": "input length and `max_tokens` exceed context limit: 9 + 9 > 9"},
        },
        {"object": "error", "message": "This model's maximum context length is 4096 tokens."},
        {"error": {"code": 400, "type": "exceed_context_size_error", "message": "Try increasing it."}},
        [
            {
                "error": {
                    "message": "The input token count (9) exceeds the maximum number of tokens allowed (8)."
                }
            }
        ],
    ],
)
def test_any_providers_overflow_is_told_in_the_words_that_make_agents_compact(body):
    error = read_provider_error(CHAT, 400, json.dumps(body).encode())
    assert (error.kind, error.status) == (ErrorKind.CONTEXT_OVERFLOW, 400)
    assert json.loads(error.body(MESSAGES))["error"]["message"].startswith("prompt is too long")
    assert json.loads(error.body(RESPONSES))["error"]["code"] == "context_length_exceeded"


def test_a_providers_error_is_relayed_to_its_own_protocol_and_reshaped_for_others():
    body = {"error": {"message": "No such voice.", "param": "audio", "code": "odd"}}
    error = read_provider_error(CHAT, 422, json.dumps(body).encode())
    assert error.status == 422 and json.loads(error.body(CHAT)) == body
    assert json.loads(error.body(MESSAGES))["error"] == {
        "type": "invalid_request_error",
        "message": "No such voice.",
    }


@pytest.mark.parametrize(
    "body", [b"", b"<h1>Bad gateway</h1>" * 999, b"\xff", b"[]", b"null", b'{"error": 5}']
)
@pytest.mark.parametrize("protocol", Protocol)
def test_an_unreadable_error_still_gets_the_clients_shape(protocol, body):
    error = read_provider_error(protocol, 502, body)
    error.mask_and_cut("")
    assert (
        error.kind is ErrorKind.PROVIDER
        and 0 < len(json.loads(error.body(protocol))["error"]["message"]) <= 2000
    )


def test_a_spent_budget_reads_as_an_exhausted_quota():
    error = ApiError(ErrorKind.OVER_BUDGET, "Spent.")
    assert (error.status, json.loads(error.body(CHAT))["error"]["code"]) == (429, "insufficient_quota")


@pytest.mark.parametrize("base", ["http://h", "http://h/", "http://h/v1", "http://h/v1/"])
def test_anthropics_base_url_may_end_in_v1_or_not(base):
    assert endpoint(MESSAGES, base) == "http://h/v1/messages"


def test_our_model_list_suits_both_sdks():
    (entry,) = json.loads(models_body(["auto"]))["data"]
    assert (
        openai.types.Model.model_validate(entry).id
        == anthropic.types.ModelInfo.model_validate(entry).id
        == "auto"
    )


def test_a_providers_list_is_read_with_its_limits():
    body = {"data": [{"id": "a", "max_model_len": 4096}, {"id": "b", "max_input_tokens": 9, "max_tokens": 3}]}
    assert read_models(json.dumps(body).encode()) == [ListedModel("a", 4096), ListedModel("b", 9, 3)]
    with pytest.raises(ApiError, match="base URL"):
        read_models(b"<html>")
