"""The same seven jobs, as each protocol does them."""

from collections.abc import Callable
from typing import NamedTuple

from protocols.anthropic import from_client as anthropic_from_client
from protocols.anthropic import passing as anthropic_passing
from protocols.anthropic import survey as anthropic_survey
from protocols.anthropic import to_provider as anthropic_to_provider
from protocols.anthropic.from_provider import MessagesReader
from protocols.anthropic.to_client import MessagesWriter
from protocols.chat import from_client as chat_from_client
from protocols.chat import passing as chat_passing
from protocols.chat import survey as chat_survey
from protocols.chat import to_provider as chat_to_provider
from protocols.chat.from_provider import ChatReader
from protocols.chat.to_client import ChatWriter
from protocols.messages import Message
from protocols.prompt import Prompt
from protocols.reply import Reader, Writer
from protocols.responses import from_client as responses_from_client
from protocols.responses import passing as responses_passing
from protocols.responses import survey as responses_survey
from protocols.responses import to_provider as responses_to_provider
from protocols.responses.from_provider import ResponsesReader
from protocols.responses.to_client import ResponsesWriter
from protocols.survey import Survey
from protocols.target import Fitting
from protocols.wire import Json, Protocol


class Dialect(NamedTuple):
    survey: Callable[[Json], Survey]
    read_messages: Callable[[Json], list[Message]]
    read_prompt: Callable[[Json, list[Message]], Prompt]
    write_prompt: Callable[[Prompt, Fitting], Json]
    pass_through: Callable[[Json, Survey, Fitting], Json]
    reader: type[Reader]
    writer: type[Writer]


DIALECTS = {
    Protocol.CHAT: Dialect(
        chat_survey.survey_request,
        chat_from_client.read_messages,
        chat_from_client.read_prompt,
        chat_to_provider.write_prompt,
        chat_passing.pass_through,
        ChatReader,
        ChatWriter,
    ),
    Protocol.MESSAGES: Dialect(
        anthropic_survey.survey_request,
        anthropic_from_client.read_messages,
        anthropic_from_client.read_prompt,
        anthropic_to_provider.write_prompt,
        anthropic_passing.pass_through,
        MessagesReader,
        MessagesWriter,
    ),
    Protocol.RESPONSES: Dialect(
        responses_survey.survey_request,
        responses_from_client.read_messages,
        responses_from_client.read_prompt,
        responses_to_provider.write_prompt,
        responses_passing.pass_through,
        ResponsesReader,
        ResponsesWriter,
    ),
}
