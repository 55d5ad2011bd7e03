"""One conversation held through each official SDK, the way its documentation says to keep history."""

import json
from dataclasses import dataclass

import anthropic
import openai

from protocols.wire import Protocol

PAIRS = [(client, provider) for client in Protocol for provider in Protocol]
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOL_NAMES = ("read_file", "list_files")
SYSTEM = "You look after a small repository."


@dataclass
class Turn:
    text: str
    calls: list  # Of (id, name, arguments).
    stop: str
    prompt_tokens: int
    cached_tokens: int
    output_tokens: int


def converse(protocol, url, key, *, stream, **options):
    kind = {"chat": ChatConversation, "messages": MessagesConversation, "responses": ResponsesConversation}
    return kind[protocol](url, key, stream, options)


class Conversation:
    def __init__(self, url, key, stream, options):
        self.client = self.connect(url, api_key=key, max_retries=0, **options)
        self.stream = stream
        self.history = []
        self.settings = {"model": "auto"}

    def connect(self, url, **options):
        return openai.OpenAI(base_url=f"{url}/v1", **options)

    def say(self, content):
        self.history.append({"role": "user", "content": content})
        return self.send()

    def give_results(self, turn, results):
        self.history += self.results(
            [(call[0], text) for call, text in zip(turn.calls, results, strict=True)]
        )
        return self.send()


class ChatConversation(Conversation):
    def results(self, results):
        return [{"role": "tool", "tool_call_id": call_id, "content": text} for call_id, text in results]

    def send(self):
        tools = [
            {"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOL_NAMES
        ]
        request = {"messages": [{"role": "system", "content": SYSTEM}, *self.history], "tools": tools}
        completions = self.client.chat.completions
        if self.stream:
            with completions.stream(
                **request | self.settings, stream_options={"include_usage": True}
            ) as events:
                reply = events.until_done().current_completion_snapshot
        else:
            reply = completions.create(**request | self.settings)
        message, usage = reply.choices[0].message, reply.usage
        self.history.append(message.model_dump(exclude_none=True))
        calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]
        stop = reply.choices[0].finish_reason
        stop = {"stop": "end", "content_filter": "refusal"}.get(stop, stop)
        cached = usage.prompt_tokens_details.cached_tokens
        return Turn(message.content or "", calls, stop, usage.prompt_tokens, cached, usage.completion_tokens)


class MessagesConversation(Conversation):
    def connect(self, url, **options):
        return anthropic.Anthropic(base_url=url, **options)

    def results(self, results):
        blocks = [
            {"type": "tool_result", "tool_use_id": call_id, "content": text} for call_id, text in results
        ]
        return [{"role": "user", "content": blocks}]

    def send(self):
        tools = [{"name": name, "input_schema": SCHEMA} for name in TOOL_NAMES]
        request = {"system": SYSTEM, "messages": self.history, "tools": tools, "max_tokens": 4096}
        if self.stream:
            with self.client.messages.stream(**request | self.settings) as events:
                reply = events.get_final_message()
        else:
            reply = self.client.messages.create(**request | self.settings)
        self.history.append({"role": "assistant", "content": reply.content})
        text = "".join(block.text for block in reply.content if block.type == "text")
        calls = [(block.id, block.name, block.input) for block in reply.content if block.type == "tool_use"]
        stops = {"end_turn": "end", "max_tokens": "length", "tool_use": "tool_calls", "refusal": "refusal"}
        usage = reply.usage
        prompt = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
        return Turn(
            text, calls, stops[reply.stop_reason], prompt, usage.cache_read_input_tokens, usage.output_tokens
        )


class ResponsesFailure(Exception):
    """The SDK hands a response.failed event to its caller instead of raising."""


class ResponsesConversation(Conversation):
    def results(self, results):
        return [
            {"type": "function_call_output", "call_id": call_id, "output": text} for call_id, text in results
        ]

    def send(self):
        tools = [
            {"type": "function", "name": name, "parameters": SCHEMA, "strict": False} for name in TOOL_NAMES
        ]
        request = {"instructions": SYSTEM, "input": self.history, "tools": tools, "store": False}
        if self.stream:
            with self.client.responses.stream(**request | self.settings) as events:
                reply = list(events)[-1].response
        else:
            reply = self.client.responses.create(**request | self.settings)
        if reply.status == "failed":
            raise ResponsesFailure(reply.error.message)
        self.history += [item.model_dump(exclude_none=True, warnings=False) for item in reply.output]
        called = [item for item in reply.output if item.type == "function_call"]
        calls = [(item.call_id, item.name, json.loads(item.arguments)) for item in called]
        stop = "tool_calls" if calls else "end"
        if reply.status == "incomplete":
            stop = {"max_output_tokens": "length", "content_filter": "refusal"}[
                reply.incomplete_details.reason
            ]
        usage = reply.usage
        cached = usage.input_tokens_details.cached_tokens
        return Turn(reply.output_text, calls, stop, usage.input_tokens, cached, usage.output_tokens)
