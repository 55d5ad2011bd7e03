"""Rows as conversations, and as the outcomes that follow them."""

from collections.abc import Sequence
from typing import Any

import orjson

from core import tables
from core.errors import Invalid, Refused
from core.uploads import parse_json
from graders.conversations import Incoming, IncomingOutcomes, declared_outcomes
from graders.importing.fields import Fields, as_text
from graders.importing.records import Record
from graders.models import Agent
from protocols import messages as neutral
from protocols.errors import ApiError
from protocols.transcripts import read_transcript

MOST_METADATA_BYTES = 16 * 2**10
# The names under which a review or an outcome may give its conversation.
REFERENCES = ("conversation", "conversationId", "conversation_id", "id")


class ConversationRows:
    usual_ids = ("id", "conversationId", "conversation_id")

    def __init__(self, agent: Agent, fields: Fields) -> None:
        self._agent, self._fields = agent, fields
        self._pair = [fields.options["prompt"], fields.options["answer"]]
        if any(self._pair) and not all(self._pair):
            raise Invalid({"answer" if self._pair[0] else "prompt": "Give prompt and answer together."})

    def csv_columns(self) -> Sequence[tables.Column] | None:
        return [*self._fields.id_columns(*self.usual_ids), *self._pair] if all(self._pair) else None

    def parse(self, record: Record, external_id: str) -> list[Incoming]:
        fields = self._fields
        try:
            local_only = tables.yes_no(fields.get(record, "", "localOnly", "local_only"))
        except ValueError as error:
            raise Invalid({"localOnly": f"{error}."}) from None
        outcomes = declared_outcomes(self._agent, fields.named(record, "outcomes"))
        metadata = _storable(fields.named(record, "metadata"))
        messages, key = self._messages(record), self._agent.split_key
        if key and metadata.get(key) in (None, ""):
            fields.remarks[
                f'Rows whose metadata lacks the split key "{key}", so that repeats may fall apart'
            ] += 1
        return [Incoming(external_id, messages, metadata, outcomes, bool(local_only))]

    def _messages(self, record: Record) -> list[neutral.Message]:
        fields = self._fields
        if all(self._pair):
            raw: Any = []
            for role, option in (("user", "prompt"), ("assistant", "answer")):
                if (content := fields.get(record, option)) is None:
                    raise fields.missing(record, fields.options[option], option)
                raw.append({"role": role, "content": content})
        elif (raw := fields.get(record, "messages", "messages")) is None:
            raise fields.missing(record, fields.options["messages"] or "messages", "messages")
        try:
            if isinstance(raw, list) and any(isinstance(one, dict) and "parts" in one for one in raw):
                messages = _exported(raw)
            else:
                messages = read_transcript(raw, fields.get(record, "system", "system"))
            # Encoding finds what could not be stored, while the fault can still be laid at this row.
            orjson.dumps(messages)
        except ApiError as error:
            raise Refused(error.message) from None
        except (orjson.JSONEncodeError, RecursionError):
            raise Invalid(
                {"messages": "They hold half of a surrogate pair, or are nested too deeply."}
            ) from None
        if not any(part != neutral.Text("") for message in messages for part in message.parts):
            raise Invalid({"messages": 'No message has any "content" or tool call.'})
        return messages


class OutcomeRows:
    """A row has an `outcomes` object, a field for each outcome, or one `outcome` with its `value`."""

    usual_ids = REFERENCES

    def __init__(self, agent: Agent, fields: Fields) -> None:
        self._agent, self._fields = agent, fields
        if not agent.outcomes:
            raise Refused("The agent declares no outcomes. Add them in its settings first.")

    def csv_columns(self) -> Sequence[tables.Column]:
        mapped = self._fields.options["outcomes"]
        return self._fields.id_columns(*REFERENCES) + (
            [] if mapped else [(*self._agent.outcome_keys, "value")]
        )

    def parse(self, record: Record, external_id: str) -> list[IncomingOutcomes]:
        fields = self._fields
        reported = fields.named(record, "outcomes")
        if not fields.options["outcomes"]:
            declared = set(map(tables.column_key, self._agent.outcome_keys))
            reported |= {
                name: fields.at(record, name) for name in record.value if tables.column_key(name) in declared
            }
            if not reported and (key := as_text(fields.get(record, "", "outcome", "key"), "outcome")):
                reported = {key: fields.at(record, "value")}
            if not reported and "outcomes" not in record.value:
                raise Refused(
                    f"The row has none of the declared outcomes: {', '.join(self._agent.outcome_keys)}."
                )
        return [IncomingOutcomes(external_id, declared_outcomes(self._agent, reported))]


def _storable(metadata: dict[str, Any]) -> dict[str, Any]:
    try:
        encoded = orjson.dumps(metadata)
        if len(encoded) > MOST_METADATA_BYTES:
            raise Refused(f"It may be at most {MOST_METADATA_BYTES // 2**10} KiB.")
        return parse_json(encoded)
    except (orjson.JSONEncodeError, Refused) as error:
        raise Invalid({"metadata": str(error)}) from None


def _exported(raw: list[Any]) -> list[neutral.Message]:
    """Messages in the neutral form, as Turnout's own export writes them."""
    messages = []
    for index, message in enumerate(raw):
        try:
            if message["role"] not in ("system", "user", "assistant") or not _well_typed(message["parts"]):
                raise TypeError
            messages += neutral.from_json([message])
        except (KeyError, TypeError, AttributeError):
            why = "This is in neither OpenAI's form, nor Anthropic's, nor that of Turnout's export."
            raise Invalid({f"messages[{index}]": why}) from None
    return messages


def _well_typed(parts: Any) -> bool:
    return isinstance(parts, list) and all(
        _well_typed(value)
        if name == "parts"
        else isinstance(value, bool if name in ("is_error", "essential") else str)
        for part in parts
        for name, value in part.items()
    )
