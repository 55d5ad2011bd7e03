"""A client's request: checked, with what routing needs to know of it."""

import re
from collections.abc import Callable, Iterator, Mapping

import orjson

from protocols.dialects import DIALECTS
from protocols.errors import invalid
from protocols.messages import Message
from protocols.outcome import BYTES_PER_TOKEN
from protocols.prompt import Prompt
from protocols.shapes import maybe, need, read_measured_object
from protocols.wire import Json, Protocol

# In bytes. Work on a larger request goes to a thread, or it would stall everyone's streams.
LARGE_REQUEST = 2**20

_IMAGE_TOKENS = 1500
_MOST_IMAGE_TOKENS = 6000
_DOCUMENT_BYTES_PER_TOKEN = 40
_MESSAGE_TOKENS = 4
# Providers wrap tools in instructions of their own, and chat templates add a system prompt.
_TOOL_PREAMBLE_TOKENS = 600
_TEMPLATE_TOKENS = 40
# Roughly where tokenisers cut: short words, three digits, punctuation, indentation, other scripts.
_TOKEN = re.compile(r"[A-Za-z]{1,7}|[0-9]{1,3}|[!-/:-@\[-`{-~]{1,2}|\n\s{0,16}|[\x80-\u052f]{1,2}|\S")
_MOST_CHARACTERS_COUNTED = 200_000


def read_request(protocol: Protocol, body: bytes, headers: Mapping[str, str]) -> "ClientRequest":
    """Raises ApiError, naming the place, for anything malformed. Header names are in lower case."""
    return ClientRequest(protocol, *read_measured_object(body), headers)


class ClientRequest:
    def __init__(self, protocol: Protocol, document: Json, size: int, headers: Mapping[str, str]) -> None:
        self.protocol = protocol
        self.document = document
        self.survey = survey = DIALECTS[protocol].survey(document)
        self.model: str = need(document, "model", str)
        self.stream = bool(maybe(document, "stream", bool))
        self.forwarded_headers = _anthropic_headers(headers) if protocol is Protocol.MESSAGES else {}
        self.max_output_tokens = survey.max_output_tokens
        self.choices = survey.choices
        self.has_tools = survey.has_tools
        self.has_images = survey.images > 0
        self.answers = survey.answers
        self.has_earlier_answer = survey.answers > 0
        self.tool_result_ids = survey.result_ids
        self.is_tool_result = bool(survey.result_ids)
        self.stored_history = survey.stored_history
        self.is_large = size > LARGE_REQUEST
        self.tool_error_turns = survey.failed_turns
        self.user_texts = self._read_user_texts()
        self._text_bytes = size - survey.encoded_bytes - survey.document_bytes
        self.estimated_tokens = self._text_bytes // BYTES_PER_TOKEN + self._attachment_tokens()
        self._messages: list[Message] | None = None

    @property
    def system_text(self) -> str:
        return "\n\n".join(self.survey.system_texts)

    @property
    def most_input_tokens(self) -> int:
        """A bound for budget holds: no tokeniser makes more than one token of a byte."""
        survey = self.survey
        attachments = (survey.images + survey.documents) * _MOST_IMAGE_TOKENS + survey.document_bytes
        return (
            self._text_bytes + attachments + (_TOOL_PREAMBLE_TOKENS if self.has_tools else _TEMPLATE_TOKENS)
        )

    @property
    def texts_after_results(self) -> list[str]:
        """User text beside or after the newest tool results: a client's notes, or a person interrupting."""
        later = self.user_texts[self.survey.slots_before_results :] if self.survey.result_ids else []
        return [text for texts in later for text in texts]

    def texts(self) -> Iterator[str]:
        """Every text in the conversation: system, user, assistant, tool arguments and results."""
        yield from self.survey.system_texts
        for texts in self.user_texts:
            yield from texts
        for text in self.survey.other_texts:
            yield text if isinstance(text, str) else orjson.dumps(text).decode()

    def rewrite_user_texts(self, rewrite: Callable[[str], str]) -> None:
        for slots in self.survey.user_slots:
            for holder, key in slots:
                holder[key] = rewrite(holder[key])
        self.user_texts = self._read_user_texts()
        self._messages = None

    def messages(self) -> list[Message]:
        if self._messages is None:
            self._messages = DIALECTS[self.protocol].read_messages(self.document)
        return self._messages

    def prompt(self) -> Prompt:
        """Raises ApiError if the request depends on something that the neutral form cannot hold."""
        return DIALECTS[self.protocol].read_prompt(self.document, self.messages())

    def count_tokens(self) -> int:
        """A closer and slower estimate than `estimated_tokens`."""
        tools = orjson.dumps(self.document.get("tools")).decode() if self.has_tools else ""
        text = " ".join([*self.texts(), tools])
        sample = text[:_MOST_CHARACTERS_COUNTED]
        counted = len(_TOKEN.findall(sample)) * len(text) // max(len(sample), 1)
        return (
            counted + _MESSAGE_TOKENS * (len(self.user_texts) + self.answers + 1) + self._attachment_tokens()
        )

    def _read_user_texts(self) -> list[list[str]]:
        return [[holder[key] for holder, key in slots] for slots in self.survey.user_slots]

    def _attachment_tokens(self) -> int:
        survey = self.survey
        pictured = (survey.images + survey.documents) * _IMAGE_TOKENS
        return pictured + survey.document_bytes // _DOCUMENT_BYTES_PER_TOKEN


def _anthropic_headers(headers: Mapping[str, str]) -> dict[str, str]:
    found = {name: value for name in ("anthropic-version", "anthropic-beta") if (value := headers.get(name))}
    for name, value in found.items():
        if not (value.isascii() and value.isprintable()):
            raise invalid(name, "must be printable ASCII")
    return found
