"""What a provider is sent. Every request here also passes the real APIs' rules."""

import copy
import json
import re

import pytest

from protocols.errors import ApiError, ErrorKind
from protocols.exchange import Exchange, Target
from protocols.wire import Protocol
from tests.protocols.harness import (
    CHAT,
    MESSAGES,
    PIXEL,
    PIXEL_URL,
    RESPONSES,
    assistant,
    exchange_of,
    request_of,
    text,
    tool_turn,
    user,
)
from tests.support.sdk_conversations import PAIRS

every_pair = pytest.mark.parametrize(("client", "provider"), PAIRS)
IMAGES = {
    CHAT: {"type": "image_url", "image_url": {"url": PIXEL_URL}},
    MESSAGES: {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}},
    RESPONSES: {"type": "input_image", "image_url": PIXEL_URL, "detail": "auto"},
}
CLOSED = {
    "type": "object",
    "properties": {"a": {"type": "string"}},
    "required": ["a"],
    "additionalProperties": False,
}


def turns_of(exchange):
    return exchange.sent.get("messages") or exchange.sent["input"]


@pytest.mark.parametrize("protocol", Protocol)
def test_unknown_fields_pass_through_to_the_same_protocol(protocol):
    request = request_of(protocol, [user([{"type": "hologram"}]) | {"mood": 1}], novelty={"a": [1]})
    exchange = Exchange(request, Target(protocol, "m"))
    assert json.loads(exchange.body) == request.document | {"model": "m"} and exchange.dropped == []


@every_pair
def test_an_image_reaches_the_provider(client, provider):
    request = request_of(client, [user([IMAGES[client]])])
    assert request.has_images and turns_of(exchange_of(request, provider))[0]["content"] == [IMAGES[provider]]


@pytest.mark.parametrize("client", [MESSAGES, RESPONSES])
def test_an_image_in_a_tool_result_follows_in_a_user_message_for_chat(client):
    request = request_of(client, [user("Go"), *tool_turn(client, "a", result=[IMAGES[client]])])
    *_, result, following = turns_of(exchange_of(request, CHAT))
    assert (result["role"], following["role"], following["content"][-1]) == ("tool", "user", IMAGES[CHAT])


@pytest.mark.parametrize("client", Protocol)
def test_odd_and_repeated_tool_ids_become_valid_for_anthropic_and_stay_the_same(client):
    history = [user("Go"), *tool_turn(client, "functions.ls:0")]
    longer = [*history, *tool_turn(client, "functions.ls:0"), *tool_turn(client, "functions_ls_0")]
    first, second = (turns_of(exchange_of(request_of(client, each), MESSAGES)) for each in (history, longer))
    assert second[:3] == first and first[1]["content"][0]["id"] == first[2]["content"][0]["tool_use_id"]


@pytest.mark.parametrize(("client", "provider"), [pair for pair in PAIRS if pair != (RESPONSES, RESPONSES)])
def test_empty_arguments_in_history_are_an_empty_object(client, provider):
    exchange = exchange_of(request_of(client, [user("Go"), *tool_turn(client, "a", "")]), provider)
    assert re.search(rb'"arguments":"\{\}"|"input":\{\}', exchange.body)


@every_pair
def test_structured_output_is_carried(client, provider):
    spec = {"name": "answer", "schema": CLOSED, "strict": True}
    forms = {
        CHAT: {"response_format": {"type": "json_schema", "json_schema": spec}},
        MESSAGES: {"output_config": {"format": {"type": "json_schema", "schema": CLOSED}}},
        RESPONSES: {"text": {"format": {"type": "json_schema", **spec}}},
    }
    assert forms[provider].items() <= exchange_of(request_of(client, **forms[client]), provider).sent.items()


@every_pair
def test_a_required_tool_and_one_call_at_a_time_are_carried(client, provider):
    function = {"type": "function", "name": "ls"}
    forms = {
        CHAT: {"tool_choice": {"type": "function", "function": {"name": "ls"}}, "parallel_tool_calls": False},
        MESSAGES: {"tool_choice": {"type": "tool", "name": "ls", "disable_parallel_tool_use": True}},
        RESPONSES: {"tool_choice": function, "parallel_tool_calls": False},
    }
    tool = {CHAT: forms[CHAT]["tool_choice"], MESSAGES: {"name": "ls", "input_schema": CLOSED}}.get(
        client, function
    )
    exchange = exchange_of(request_of(client, tools=[tool], **forms[client]), provider)
    assert forms[provider].items() <= exchange.sent.items()


@pytest.mark.parametrize("client", Protocol)
def test_the_catalog_chooses_the_limits_name_and_what_to_leave_out(client):
    limit = "max_output_tokens" if client is RESPONSES else "max_tokens"
    exchange = exchange_of(
        request_of(client, temperature=0.2, **{limit: 128000}),
        CHAT,
        max_output_tokens=4000,
        max_tokens_field="max_completion_tokens",
        unsupported_parameters=frozenset({"temperature", "top_p"}),
    )
    assert exchange.sent.keys() == {"model", "messages", "max_completion_tokens"}
    assert exchange.sent["max_completion_tokens"] == 4000 and exchange.dropped == [limit, "temperature"]


def test_the_output_limit_leaves_room_for_the_prompt():
    request = request_of(CHAT, [user("word " * 4000)], max_tokens=8000)
    assert (
        exchange_of(request, CHAT, context_window=8192).sent["max_tokens"] + request.estimated_tokens < 8192
    )


def marked(words, ttl):
    return text(words, cache_control={"type": "ephemeral", "ttl": ttl})


@pytest.mark.parametrize("client", [CHAT, MESSAGES])
def test_a_clients_cache_markers_are_kept_and_none_is_added(client):
    request = request_of(
        client, [user([marked("a", "1h"), *(marked(each, "5m") for each in "bcd"), text("e")])]
    )
    exchange = exchange_of(request, MESSAGES, cache_ttl="5m")
    assert ["cache_control" in block for block in turns_of(exchange)[0]["content"]] == [True] * 4 + [False]
    assert exchange.cache_seconds == 3600


def test_translated_markers_are_cut_to_four_with_longer_lifetimes_first():
    request = request_of(CHAT, [user([*(marked(each, "5m") for each in "abcd"), marked("e", "1h")])])
    assert exchange_of(request, MESSAGES).body.count(b'"ttl":"1h"') == 4


@pytest.mark.parametrize("client", Protocol)
@pytest.mark.parametrize(("ttl", "markers", "seconds"), [(None, 0, None), ("5m", 2, 300), ("1h", 2, 3600)])
def test_the_connectors_markers_go_on_the_last_two_user_turns(client, ttl, markers, seconds):
    history = [user("a"), assistant("b"), user("c"), *tool_turn(client, "x")]
    exchange = exchange_of(request_of(client, history), MESSAGES, cache_ttl=ttl)
    assert (exchange.body.count(b"cache_control"), exchange.cache_seconds) == (markers, seconds)


@pytest.mark.parametrize("provider", Protocol)
def test_a_beta_field_and_its_header_go_to_anthropic_only(provider):
    request = request_of(
        MESSAGES, headers={"anthropic-beta": "b-1", "x-api-key": "k"}, context_management={"edits": [1]}
    )
    exchange = exchange_of(request, provider)
    own = provider is MESSAGES
    assert ("anthropic-beta" in exchange.headers) == ("context_management" in exchange.sent) == own
    assert exchange.dropped == ([] if own else ["context_management"]) and "x-api-key" not in exchange.headers


@pytest.mark.parametrize("provider", Protocol)
def test_the_billing_line_stays_first_for_anthropic_and_reaches_nobody_else(provider):
    system = [text("x-anthropic-billing-header: cc_version=9;"), text("Be brief.")]
    request = request_of(MESSAGES, system=system)
    exchange = exchange_of(request, provider, cache_ttl="5m")
    assert request.system_text == "Be brief." and b"Be brief." in exchange.body
    assert (
        exchange.sent["system"][0] == system[0] if provider is MESSAGES else b"billing" not in exchange.body
    )


@every_pair
@pytest.mark.parametrize("supported", [True, False])
def test_a_late_system_message_stays_in_place(client, provider, supported):
    history = [user("first"), {"role": "system", "content": "LATE"}, assistant("second"), user("third")]
    turns = turns_of(exchange_of(request_of(client, history), provider, mid_conversation_system=supported))
    assert re.findall("first|LATE|second|third", str(turns)) == ["first", "LATE", "second", "third"]
    assert [turn["role"] for turn in turns if "LATE" in str(turn)] == ["system" if supported else "user"]


@pytest.mark.parametrize("provider", [CHAT, MESSAGES])
def test_a_message_between_a_call_and_its_result_moves_after_the_result(provider):
    call, result = tool_turn(RESPONSES, "a")
    history = [user("Go"), call, {"role": "developer", "content": "Approved."}, result]
    exchange = exchange_of(request_of(RESPONSES, history), provider, mid_conversation_system=True)
    assert exchange.body.index(b"done") < exchange.body.index(b"Approved.")


@pytest.mark.parametrize(
    ("client", "fields", "named"),
    [
        (RESPONSES, {"previous_response_id": "resp_1"}, "previous_response_id"),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "msg_1"}]}, "item_reference"),
        (RESPONSES, {"tools": [{"type": "web_search"}], "tool_choice": "required"}, "tool_choice"),
        (CHAT, {"n": 2}, "n "),
        (
            CHAT,
            {"messages": [user([{"type": "input_audio", "input_audio": {"data": "AA=="}}])]},
            "input_audio",
        ),
        (MESSAGES, {"messages": [user([{"type": "image", "source": {"type": "file"}}])]}, "image.file"),
    ],
)
def test_what_the_answer_depends_on_is_refused_rather_than_dropped(client, fields, named):
    for provider in set(Protocol) - {client}:
        with pytest.raises(ApiError, match=named) as raised:
            exchange_of(request_of(client, **fields), provider)
        assert raised.value.kind is ErrorKind.INVALID


def test_dropped_names_are_fit_for_a_header():
    request = request_of(RESPONSES, tools=[{"type": "web_search"}], **{f"é\r\n{n}": 1 for n in range(100)})
    dropped = exchange_of(request, CHAT).dropped
    assert len(dropped) == 30 and re.fullmatch(r"[\w.,-]+", ",".join(dropped), re.ASCII)


@every_pair
def test_an_exchange_leaves_the_request_as_it_was(client, provider):
    history = [user("Go"), *tool_turn(client, "a:b", ""), {"role": "system", "content": "Late."}]
    request = request_of(client, history, stream=True, temperature=1)
    before = copy.deepcopy(request.document)
    unsupported = frozenset({"temperature"})
    exchange_of(
        request, provider, cache_ttl="1h", mid_conversation_system=False, unsupported_parameters=unsupported
    )
    assert request.document == before


def test_tools_that_are_loaded_in_mid_conversation_are_offered_to_other_providers():
    definition = {"type": "tool_definition", "definition": {"name": "plot", "input_schema": CLOSED}}
    history = [
        user("Go"),
        *tool_turn(MESSAGES, "a", result=[{"type": "tool_reference", "tool_name": "plot"}]),
    ]
    history[-1]["content"].append(text("Tool loaded."))
    history.append({"role": "system", "content": [{"type": "tool_addition", "tool": definition}]})
    request = request_of(MESSAGES, history)
    assert request.user_texts == [["Go"]]
    assert [tool["function"]["name"] for tool in exchange_of(request, CHAT).sent["tools"]] == ["plot"]


@pytest.mark.parametrize(
    "history", [tool_turn(CHAT, "chatcmpl-tool-" + "0" * 32), [assistant("The Elbe.", tool_calls=[])]]
)
def test_what_vllm_left_in_a_chat_history_is_fit_for_openai(history):
    request = request_of(CHAT, [user("Name a river."), *history, user("Another.")])
    assert len(exchange_of(request, CHAT).sent["messages"]) == len(history) + 2


def asking_for(schema):
    output = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    return exchange_of(request_of(CHAT, response_format=output), MESSAGES)


def test_a_schema_keeps_to_the_keywords_that_anthropic_takes():
    choice = {"oneOf": [{"type": "string", "format": "path"}, {"type": "string", "format": "date"}]}
    sent = asking_for({"type": "object", "properties": {"place": choice}}).sent
    assert sent["output_config"]["format"]["schema"]["properties"]["place"] == {
        "anyOf": [{"type": "string", "description": '(format: "path")'}, {"type": "string", "format": "date"}]
    }


def test_a_map_is_asked_for_in_words_since_anthropic_could_only_leave_it_empty():
    lengths = {"type": "object", "additionalProperties": {"type": "integer"}}
    exchange = asking_for({"type": "object", "properties": {"lengths": lengths}})
    assert "output_config" not in exchange.sent
    assert '"lengths"' in exchange.sent["system"][-1]["text"]
    assert exchange.dropped == ["schema_enforcement"]


def test_a_tool_whose_input_is_a_choice_becomes_one_object_for_anthropic():
    branches = [{"properties": {"by": {"const": name}, name: {"type": "string"}}} for name in ("id", "url")]
    tool = {"type": "function", "name": "fetch", "parameters": {"oneOf": branches}}
    schema = exchange_of(request_of(RESPONSES, tools=[tool]), MESSAGES).sent["tools"][0]["input_schema"]
    assert set(schema) == {"type", "properties", "description"}
    assert schema["properties"] == {
        "by": {"anyOf": [{"const": "id"}, {"const": "url"}]},
        "id": {"type": "string"},
        "url": {"type": "string"},
    }


def test_a_text_file_reaches_anthropic_as_text():
    file = {"type": "input_file", "filename": "rivers.csv", "file_data": "data:text/csv;base64,RWxiZQ=="}
    block = exchange_of(request_of(RESPONSES, [user([file])]), MESSAGES).sent["messages"][0]["content"][0]
    assert block["source"] == {"type": "text", "media_type": "text/plain", "data": "Elbe"}


def test_a_failed_result_with_an_image_still_says_that_it_failed():
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/shot.png"}}
    turns = [user("Open it."), *tool_turn(MESSAGES, "a", result=[text("No such button."), image])]
    turns[-1]["content"][0]["is_error"] = True
    said, shown = exchange_of(request_of(MESSAGES, turns), RESPONSES).sent["input"][-1]["output"]
    assert (said["text"], shown["type"]) == ("Error: No such button.", "input_image")


@pytest.mark.parametrize("provider", [CHAT, RESPONSES])
def test_a_documents_context_is_carried_and_its_citations_are_named_as_dropped(provider):
    source = {"type": "text", "media_type": "text/plain", "data": "The Elbe is short."}
    document = {"type": "document", "source": source, "context": "Outdated.", "citations": {"enabled": True}}
    exchange = exchange_of(request_of(MESSAGES, [user([document])]), provider)
    assert b"Outdated." in exchange.body
    assert exchange.dropped == ["citations"]
