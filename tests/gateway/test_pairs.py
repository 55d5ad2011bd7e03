"""The official packages hold a tool conversation through the gateway, on all nine pairs of protocols."""

import pytest

from protocols.wire import Protocol
from tests.support.installation import PUZZLE
from tests.support.providers import Answer, Call, Tokens
from tests.support.sdk_conversations import SYSTEM, TOOL_NAMES, converse

pytestmark = pytest.mark.wire_format


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("upstream", Protocol)
def test_every_client_finishes_a_conversation_with_parallel_tools(installation, serve_with, upstream, stream):
    provider = serve_with(upstream)
    for client in Protocol:
        provider.reset()
        calls = [
            Call("list_files", {}, "functions.list_files:0"),
            Call("read_file", {"path": "größe.md"}, "b"),
        ]
        provider.script(
            Answer("Let me look.", calls, reasoning="Two things to check."),
            Answer(calls=[Call("read_file", {"path": "next.md"})]),
            Answer("It has two files.", usage=Tokens(25, 7, cache_read=75)),
            "You are welcome.",
        )
        conversation = converse(client, installation.url, installation.key, stream=stream)

        first = conversation.say(PUZZLE)
        assert (first.text, first.stop) == ("Let me look.", "tool_calls")
        assert first.calls == [(call.id, call.name, call.arguments) for call in calls]
        second = conversation.give_results(first, ["größe.md next.md", "See next.md"])
        third = conversation.give_results(second, ["The end"])
        assert (third.text, third.stop) == ("It has two files.", "end")
        assert (third.prompt_tokens, third.cached_tokens, third.output_tokens) == (100, 75, 7)
        assert conversation.say("Thank you").text == "You are welcome."

        last = provider.requests[-1]
        assert (last.protocol, last.system_text, last.tool_names) == (upstream, SYSTEM, list(TOOL_NAMES))
        assert last.tool_results == ["größe.md next.md", "See next.md", "The end"]
        assert "Two things to check." in last.text and provider.refusals == []
        assert [request.model for request in provider.requests] == ["t4"] * 4
