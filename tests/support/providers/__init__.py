"""A scripted model provider: a real server on loopback that speaks all three protocols.

    with ScriptedProvider() as provider:
        provider.openai_url      # BaseUrl for an OpenAICompatible or Responses connector
        provider.anthropic_url   # BaseUrl for an Anthropic connector

        provider.script(Answer("First"), Answer(calls=[Call("ls", {"path": "."})]))  # the next two requests
        provider.script(Answer(status=429, retry_after=7), model="small")            # the next one for a model
        provider.respond = lambda request: Answer(request.last_user_text.upper())    # all others (or a str)

        provider.requests[-1].body, .model, .headers, .protocol, .text, .disconnected

It refuses, with status 400, what the real APIs refuse (see rules.py), and notes why in `provider.refusals`.
It shares no code with the product, so the two cannot agree on a mistake.
"""

from tests.support.providers.script import DEFAULT_TEXT, Answer, Call, Received, Tokens
from tests.support.providers.server import ScriptedProvider

__all__ = ["DEFAULT_TEXT", "Answer", "Call", "Received", "ScriptedProvider", "Tokens"]
