import threading

import openai
import pytest

from gateway import replies
from protocols.errors import LONGEST_MESSAGE
from tests.support.installation import (
    GREETING,
    OFF_TOPIC,
    PUZZLE,
    dialogue,
    eventually,
    free_port,
    ladder,
    model,
    served_by,
)
from tests.support.providers import Answer

FAULTS = {
    **{str(status): Answer(status=status) for status in (401, 403, 404, 408, 429, 500, 503)},
    "no credit": Answer(raw=b'{"error": {"message": "Your credit balance is too low."}}', status=400),
    "wrong key": Answer(raw=b'[{"error": {"message": "API key not valid."}}]', status=400),
    "redirect": Answer(raw=b"", status=307, headers={"location": "/v1/chat/completions"}),
    "garbage": Answer(raw=b"<html>not a reply</html>"),
    "dropped": Answer(die_after=0),
    "error event": Answer(raw=b'data: {"error": {"message": "overloaded"}}\n\n'),
}


def tried(provider):
    return [request.model for request in provider.requests]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_model_is_replaced_and_cools_down(installation, cloud, fault):
    cloud.script(FAULTS[fault], model="t1")
    cloud.script(FAULTS[fault], model="t3")
    whole, streamed = installation.chat(GREETING), installation.chat(OFF_TOPIC, stream=True)

    assert (served_by(whole), served_by(streamed), served_by(installation.chat(GREETING))) == (
        "t2",
        "t4",
        "t2",
    )
    assert tried(cloud) == ["t1", "t2", "t3", "t4", "t2"]
    assert [failover["model"] for failover in installation.entry(whole).details["failovers"]] == ["t1"]
    assert len(installation.activity()) == 3


def test_an_unreachable_or_silent_provider_is_replaced(installation, cloud):
    installation.configure(
        Connectors=[
            {"Name": "gone", "BaseUrl": f"http://127.0.0.1:{free_port()}/v1"},
            {"Name": "hasty", "BaseUrl": cloud.openai_url, "Timeout": "00:00:00.3"},
            {"Name": "cloud", "BaseUrl": cloud.openai_url},
        ],
        Models=[model("t1", 1, "gone"), model("t2", 2, "hasty"), model("t3", 3)],
    )
    cloud.script(Answer(hold=threading.Event()), model="t2")
    assert (
        installation.openai().chat.completions.create(model="auto", messages=dialogue(GREETING)).model == "t3"
    )


def test_at_most_three_models_are_tried_and_a_providers_401_is_not_the_clients(installation, cloud):
    cloud.respond = lambda request: Answer(status=401, error="Wrong key made-up-provider-key")
    response = installation.chat(GREETING)
    assert (response.status_code, tried(cloud)) == (502, ["t1", "t2", "t3"])
    assert "made-up-provider-key" not in response.text + str(vars(installation.entry(response)))


def test_other_client_errors_are_relayed_and_cool_nothing(installation, cloud):
    cloud.script(Answer(status=400, error="Temperature is out of range."))
    with pytest.raises(openai.BadRequestError, match="Temperature is out of range"):
        installation.openai().chat.completions.create(model="auto", messages=dialogue(GREETING))
    assert served_by(installation.chat(GREETING)) == "t1"


def test_a_rate_limit_cools_a_model_until_its_retry_after(installation, cloud):
    cloud.script(Answer(status=429, retry_after=2), model="t1")
    assert [served_by(installation.chat(GREETING)) for _ in range(2)] == ["t2", "t2"]
    eventually(lambda: served_by(installation.chat(GREETING)) == "t1", 10)


def test_when_all_are_rate_limited_the_client_learns_how_long_to_wait(installation, cloud):
    cloud.script(Answer(status=429, retry_after=9), Answer(status=429, retry_after=6.2))
    response = installation.chat(OFF_TOPIC)
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert served_by(installation.chat(OFF_TOPIC)) == "t3", "when all are cooling, they are tried anyway"


def test_there_is_no_failover_once_output_has_begun(installation, cloud):
    cloud.script(Answer(["half", " an", " answer"], die_after=1))
    stream = installation.openai().chat.completions.create(
        model="auto", messages=dialogue(GREETING), stream=True
    )
    with pytest.raises(openai.APIError, match="t1"):
        list(stream)
    [entry] = installation.activity()
    assert (tried(cloud), entry.outcome, entry.output_tokens > 0) == (["t1"], "failed", True)


def test_a_stream_that_never_ends_is_ended(installation, cloud):
    installation.configure(**ladder(cloud.openai_url, MaxDuration="00:00:01"))
    cloud.script(Answer(["drip"] * 1000, chunk_delay=0.05))
    assert "did not answer in time" in installation.chat(GREETING, stream=True).text
    assert cloud.requests[0].disconnected.wait(10)


def test_an_overflow_moves_to_a_larger_window(installation, cloud):
    windows = {1: 8000, 2: 4000, 3: 64000}
    installation.configure(
        Models=[model(f"t{tier}", tier, ContextWindow=size) for tier, size in windows.items()]
    )
    cloud.script(Answer(status=400, error="This model's maximum context length is 8000 tokens."), model="t1")
    assert [served_by(installation.chat(GREETING)) for _ in range(2)] == ["t3", "t1"]
    assert tried(cloud) == ["t1", "t3", "t1"]
    assert installation.chat("word " * 100_000).json()["error"]["code"] == "context_length_exceeded"


def test_a_missing_tier_is_degraded_but_one_that_is_down_is_an_error(installation, cloud):
    cloud.respond = lambda request: Answer(status=500 if request.model == "t4" else 200)
    assert installation.chat(PUZZLE).status_code == 502

    installation.configure(AllowBelowRequiredTier=True)
    allowed = installation.chat(PUZZLE)
    installation.configure(AllowBelowRequiredTier=False, Models=[model("t1", 1), model("t2", 2)])
    missing = installation.chat(PUZZLE)

    assert (served_by(allowed), allowed.headers["x-prompt-route-degraded"]) == ("t3", "true")
    assert (served_by(missing), missing.headers["x-prompt-route-degraded"]) == ("t2", "true")
    assert "x-prompt-route-degraded" not in installation.chat(GREETING).headers


def test_a_silent_provider_is_covered_by_keep_alives_and_can_still_be_replaced(
    installation, cloud, monkeypatch
):
    monkeypatch.setattr(replies, "KEEP_ALIVE_SECONDS", 0.1)
    cloud.script(Answer(status=500, hold=(fail := threading.Event())), "Late, but here.")
    create = installation.openai(timeout=20).chat.completions.create
    # While the provider is held, only a keep-alive can begin the reply and let this return.
    stream = create(model="auto", messages=dialogue(GREETING), stream=True)
    fail.set()
    assert (
        "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)
        == "Late, but here."
    )


def test_a_client_that_never_reads_is_given_up_on(installation, cloud, monkeypatch):
    monkeypatch.setattr(replies, "KEEP_ALIVE_SECONDS", 0.05)
    cloud.script(Answer(["x" * 100_000] * 400))
    with installation.openai().chat.completions.create(
        model="auto", messages=dialogue(GREETING), stream=True
    ):
        assert eventually(installation.activity)[0].outcome == "cancelled"
        assert cloud.requests[0].disconnected.wait(10)


@pytest.mark.parametrize("status", [200, 400, 500])
def test_a_key_that_the_provider_quotes_reaches_neither_client_nor_activity(installation, cloud, status):
    quoted = b'{"error": {"message": "Bad grammar from made-up-provider-key.", "code": 400}}'
    cloud.respond = lambda request: Answer(raw=quoted, status=status)
    for stream in (False, True):
        response = installation.chat(GREETING, stream=stream)
        assert "Bad grammar from ***." in response.text
        assert "made-up-provider-key" not in response.text + installation.entry(response).error


@pytest.mark.parametrize("status", [200, 400, 500])
def test_a_key_is_masked_before_a_long_error_is_cut(installation, cloud, status):
    padding = b"x" * (LONGEST_MESSAGE - len("made-up-provider"))
    quoted = b'{"error": {"message": "%smade-up-provider-key%s"}}' % (padding, padding)
    cloud.respond = lambda request: Answer(raw=quoted, status=status)
    response = installation.chat(GREETING)
    assert "xxx***" in response.text
    assert "made-up" not in response.text and "***" + "x" * 20 not in response.text


def test_models_that_are_too_small_do_not_use_up_the_attempts(installation, cloud):
    installation.configure(Models=[model(f"t{n}", n, ContextWindow=1000 * n) for n in (1, 2, 3, 4)])
    cloud.script(*[Answer(status=400, error="maximum context length exceeded")] * 3)
    assert served_by(installation.chat(GREETING)) == "t4"


@pytest.mark.parametrize("second", ["OpenAICompatible", "Responses"])
def test_a_responses_stream_that_a_keep_alive_began_survives_a_failover(
    installation, cloud, monkeypatch, second
):
    monkeypatch.setattr(replies, "KEEP_ALIVE_SECONDS", 0.1)
    installation.configure(
        Connectors=[
            *installation.sections["Connectors"],
            {"Name": "b", "Type": second, "BaseUrl": cloud.openai_url},
        ],
        Models=[model("t1", 1), model("t2", 2, "b")],
    )
    cloud.script(Answer(status=503, delay=1), "Late, but here.")
    with installation.openai().responses.stream(model="auto", input=GREETING) as stream:
        numbers = [event.sequence_number for event in stream]
        final = stream.get_final_response()
    assert final.output_text == "Late, but here." and numbers == list(range(len(numbers)))


def test_a_responses_stream_opens_anew_if_the_failed_models_events_were_never_sent(installation, cloud):
    begun = b'data: {"choices": [{"index": 0, "delta": {"content": "Half"}}]}\n\n'
    cloud.script(Answer(raw=begun + b'data: {"error": {"message": "overloaded"}}\n\n'), "Whole.")
    with installation.openai().responses.stream(model="auto", input=GREETING) as stream:
        assert stream.get_final_response().output_text == "Whole."
