"""Runs exchanges with no sockets: the scripted provider's rules and formats on one side, an SDK on the other."""

import json

import httpx2

from protocols.errors import ApiError
from protocols.exchange import Exchange, Target
from protocols.requests import read_request
from protocols.wire import Protocol
from tests.support.providers import Answer, Received, formats, rules
from tests.support.sdk_conversations import converse

CHAT, MESSAGES, RESPONSES = Protocol
PIXEL = "iVBORw0KGgoAAAANSUhEUg=="
PIXEL_URL = f"data:image/png;base64,{PIXEL}"


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def request_of(protocol, turns=None, headers=None, **fields):
    body = {
        "model": "auto",
        "input" if protocol is RESPONSES else "messages": turns or [user("Name a river.")],
    }
    if protocol is MESSAGES:
        body["max_tokens"] = 4096
    return read_request(protocol, json.dumps(body | fields).encode(), headers or {})


def exchange_of(request, provider, model="m", **target):
    """An exchange whose request the real provider would accept, with that request as `sent`."""
    exchange = Exchange(request, Target(provider, model, **target))
    exchange.sent = json.loads(exchange.body)
    rules.check(provider, exchange.sent, exchange.headers)
    return exchange


def tool_turn(protocol, call_id, arguments="{}", result="done"):
    """A call and its result, as a client of this protocol keeps them."""
    if protocol is CHAT:
        call = {"id": call_id, "type": "function", "function": {"name": "ls", "arguments": arguments}}
        return [
            assistant(None, tool_calls=[call]),
            {"role": "tool", "tool_call_id": call_id, "content": result},
        ]
    if protocol is MESSAGES:
        call = {"type": "tool_use", "id": call_id, "name": "ls", "input": json.loads(arguments or "{}")}
        return [assistant([call]), user([{"type": "tool_result", "tool_use_id": call_id, "content": result}])]
    return [
        {"type": "function_call", "call_id": call_id, "name": "ls", "arguments": arguments},
        {"type": "function_call_output", "call_id": call_id, "output": result},
    ]


def stream_of(events):
    return b"".join(map(formats.encode, events))


def provider_events(provider, answer):
    return formats.events(provider, answer, {"model": "m", "stream_options": {"include_usage": True}})


def chat_chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


def events_in(stream):
    data = [line[6:] for line in stream.decode().split("\n") if line.startswith("data: ")]
    return [each if each == "[DONE]" else json.loads(each) for each in data]


class Bridge:
    """`answers` holds an Answer for each request, or the provider's bytes as a list of reads."""

    def __init__(self, client, provider, *answers, stream=True, **target):
        self.client, self.provider, self.target = client, provider, target
        self.answers = list(answers)
        self.received = []
        http = httpx2.Client(transport=httpx2.MockTransport(self._handle))
        self.conversation = converse(client, "http://gateway.test", "key", stream=stream, http_client=http)
        self.say, self.give_results = self.conversation.say, self.conversation.give_results

    def _handle(self, http):
        request = read_request(self.client, http.content, http.headers)
        self.exchange = exchange = exchange_of(request, self.provider, **self.target)
        self.received.append(Received(self.provider, "", exchange.headers, exchange.sent))
        answer = self.answers.pop(0)
        if not request.stream:
            whole = (
                formats.whole(self.provider, answer, exchange.sent) if isinstance(answer, Answer) else answer
            )
            body = exchange.reply(json.dumps(whole).encode())
            return httpx2.Response(200, content=body, headers={"content-type": "application/json"})
        if isinstance(answer, Answer):
            answer = map(formats.encode, formats.events(self.provider, answer, exchange.sent))
        self.written = b""
        try:
            for read in answer:
                self.written += exchange.keep_alive() if read is None else exchange.feed(read)
            self.written += exchange.finish()
        except ApiError as error:
            self.written += exchange.fail(error)
        return httpx2.Response(200, content=self.written, headers={"content-type": "text/event-stream"})
