import gzip
import json

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from graders import transcripts
from tests.support.agents import add_conversation, exchange
from tests.support.capture import store_captured


def text(role, content):
    return {"role": role, "parts": [{"type": "text", "content": content}]}


def call(asked, answer, operation="chat", **more):
    return {
        "gen_ai.operation.name": operation,
        "gen_ai.request.model": "their-model",
        "gen_ai.input.messages": json.dumps(asked),
        "gen_ai.output.messages": json.dumps([answer]),
        **more,
    }


def export(installation, *spans, key=None):
    """Posts OTLP's JSON form, gzipped."""
    encoded = [
        {
            "traceId": "5B8EFFF798038103D269B633813FC60C",
            "spanId": f"{number:016x}",
            "endTimeUnixNano": str(1_700_000_000 * 10**9 + number),
            "kind": 3,
            "attributes": [{"key": name, "value": {"stringValue": value}} for name, value in span.items()],
        }
        for number, span in enumerate(spans, 1)
    ]
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": encoded}]}], "laterField": 1})
    headers = {"x-api-key": key or installation.key, "content-type": "application/json"}
    return installation.http.post(
        "/v1/traces", content=gzip.compress(body.encode()), headers=headers | {"content-encoding": "gzip"}
    )


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_the_sdk_s_spans_become_one_conversation(installation, captured, compression):
    exporter = OTLPSpanExporter(
        f"{installation.url}/v1/traces", headers={"x-api-key": installation.key}, compression=compression
    )
    provider = TracerProvider(resource=Resource({"service.name": "shop"}))
    provider.add_span_processor(BatchSpanProcessor(exporter))
    tracer = provider.get_tracer("tests")
    question, answer = text("user", "Refund me. password: hunter22"), text("assistant", "Refunded.")
    calling = {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "c1", "name": "refund", "arguments": {}}],
    }
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": {"ok": True}}]}
    about = {
        "gen_ai.conversation.id": "order-5",
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be kind."}]),
        "turnout.metadata.plan": "team",
    }
    with tracer.start_as_current_span("agent", attributes=call([question], answer, "invoke_agent", **about)):
        tracer.start_span("chat", attributes=call([question], calling, **about)).end()
        tracer.start_span("GET /orders", attributes={"http.request.method": "GET"}).end()
        tracer.start_span("chat", attributes=call([question, calling, result], answer, **about)).end()
    provider.shutdown()

    store_captured()
    conversation = captured.conversations.get()
    assert [step.text for step in transcripts.steps(transcripts.load(conversation))] == [
        *("Be kind.", "Refund me. password: [masked]", "{}", '{"ok":true}', "Refunded.")
    ]
    assert conversation.external_id == "order-5"
    assert (
        conversation.metadata.items() >= {"service": "shop", "plan": "team", "model": "their-model"}.items()
    )


def test_json_exports_may_be_repeated_and_say_which_spans_were_rejected(installation, captured):
    good = call([text("user", "Hi")], text("assistant", "Hello"), **{"turnout.local_only": "true"})
    cut = good | {"gen_ai.input.messages": '[{"role": "us'}
    assert export(installation, good).json() == {}
    rejected = export(installation, good, cut, {"gen_ai.operation.name": "chat"}).json()["partialSuccess"]
    assert rejected["rejectedSpans"] == "2" and "gen_ai.input.messages" in rejected["errorMessage"]

    store_captured()
    conversation = captured.conversations.get()
    assert conversation.external_id == "5b8efff798038103d269b633813fc60c0000000000000001"
    assert (conversation.turns, conversation.local_only) == (2, True)


def test_turns_that_were_also_imported_are_not_stored_twice(installation, captured):
    said = [text(role, f"Turn {n}") for n, role in enumerate(["user", "assistant"] * 3)]
    spans = [call(said[:n], said[n], **{"gen_ai.conversation.id": "order-5"}) for n in (1, 3, 5)]
    export(installation, spans[0])
    store_captured()
    add_conversation(captured, "order-5", exchange("Turn 0", "Turn 1") + exchange("Turn 2", "Turn 3"))
    export(installation, *spans)
    store_captured()
    stored = transcripts.load(captured.conversations.get())
    assert [message.text for message in stored] == [f"Turn {n}" for n in range(6)]


def test_traces_need_a_captured_key_and_a_readable_body(installation, captured):
    def post(kind, body):
        headers = {"x-api-key": installation.key, "content-type": kind}
        return installation.http.post("/v1/traces", content=body, headers=headers).status_code

    assert export(installation, key=installation.add_key("other")).status_code == 403
    assert post("text/plain", b"{}") == 415
    assert post("application/x-protobuf", b"\xff\xff") == 400
    assert post("application/json", b'{"resourceSpans": 3}') == 400
    assert post("application/x-protobuf", b"") == 200


def test_every_agent_span_of_a_trace_without_model_calls_counts_once(installation, captured):
    first = [text("user", "Where is it?"), text("assistant", "At the depot.")]
    spans = [
        call(first[:1], first[1], "invoke_agent"),
        call([*first, text("user", "When?")], text("assistant", "Today."), "invoke_agent"),
        call([text("user", "Are you open?")], text("assistant", "Yes."), "invoke_agent"),
    ]
    for _ in range(2):
        export(installation, *spans)
    store_captured()
    assert sorted(captured.conversations.values_list("turns", flat=True)) == [2, 4]
