"""All that was imported or reviewed, in forms that import again."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from django.db.models import QuerySet

from accounts import audit
from accounts.audit import Actor
from core import tables
from core.errors import NotFound
from graders import transcripts
from graders.models import Agent, Conversation, Outcome, Review
from protocols.messages import to_json

_BATCH = 200
_REVIEW_COLUMNS = (
    *("reviewer", "verdict", "critique", "codes", "categories", "mappingModel"),
    *("turns", "blind", "createdAt"),
)


@dataclass(frozen=True)
class Export:
    chunks: Iterator[bytes]
    filename: str
    media_type: str


def conversation_lines(agent: Agent) -> Iterator[bytes]:
    """JSON Lines: each conversation with its metadata, outcomes and reviews."""
    for batch in _batches(agent.conversations.all()):
        messages = transcripts.load_many(one.pk for one in batch)
        outcomes = outcomes_of(batch)
        reviews = defaultdict(list)
        for review, row in _review_rows(
            agent, list(Review.objects.filter(conversation__in=batch).order_by("pk"))
        ):
            reviews[review.conversation_id].append(row)
        yield b"".join(
            orjson.dumps(
                {
                    "id": one.external_id,
                    "messages": to_json(messages[one.pk]),
                    "metadata": one.metadata,
                    "outcomes": {
                        key: value for key, value in outcomes[one.pk].items() if key in agent.outcome_keys
                    },
                    "localOnly": one.local_only,
                    "split": one.split,
                    "arrivedAt": one.arrived_at,
                    "reviews": reviews[one.pk],
                },
                option=orjson.OPT_APPEND_NEWLINE,
            )
            for one in batch
            if one.pk in messages
        )


def review_lines(agent: Agent) -> Iterator[bytes]:
    rows = (
        [review.conversation.external_id, *(_cell(column, row[column]) for column in _REVIEW_COLUMNS)]
        for batch in _batches(agent.reviews.select_related("conversation"))
        for review, row in _review_rows(agent, batch)
    )
    return (line.encode() for line in tables.write(["conversation", *_REVIEW_COLUMNS], rows))


def outcome_lines(agent: Agent) -> Iterator[bytes]:
    def rows() -> Iterator[list[Any]]:
        # By conversation: no index gives an agent's outcomes in order, so each batch of them would sort them all.
        for batch in _batches(agent.conversations.only("agent", "external_id")):
            outcomes = outcomes_of(batch)
            yield from ([one.external_id, *pair] for one in batch for pair in outcomes[one.pk].items())

    return (line.encode() for line in tables.write(["conversation", "outcome", "value"], rows()))


# The lines, file extension and media type of each kind of export.
EXPORTS = {
    "conversations": (conversation_lines, "jsonl", "application/jsonl"),
    "reviews": (review_lines, "csv", "text/csv; charset=utf-8"),
    "outcomes": (outcome_lines, "csv", "text/csv; charset=utf-8"),
}


def export(actor: Actor, agent: Agent, kind: str) -> Export:
    if kind not in EXPORTS:
        raise NotFound(f"Export one of: {', '.join(EXPORTS)}.")
    lines, extension, media_type = EXPORTS[kind]
    audit.record(actor, "agent.export", agent.name, kind=kind)
    return Export(lines(agent), f"{agent.name}-{kind}.{extension}", media_type)


def outcomes_of(conversations: list[Conversation]) -> dict[int, dict[str, bool]]:
    found: dict[int, dict[str, bool]] = defaultdict(dict)
    rows = Outcome.objects.filter(conversation__in=conversations).order_by("key")
    for pk, key, value in rows.values_list("conversation", "key", "value"):
        found[pk][key] = value
    return found


def _review_rows(agent: Agent, reviews: list[Review]) -> Iterator[tuple[Review, dict[str, Any]]]:
    version = agent.current_criteria() if reviews else None
    mappings = {one.review_id: one for one in version.mappings.filter(review__in=reviews)} if version else {}
    for one in reviews:
        mapping = mappings.get(one.pk)
        mapped = (mapping.keys, mapping.mapped_by if mapping.by_model else None) if mapping else (None, None)
        said = one.reviewer, one.verdict, one.critique, one.codes
        values = *said, *mapped, one.turns, one.blind, one.created_at.isoformat()
        yield one, dict(zip(_REVIEW_COLUMNS, values, strict=True))


def _cell(column: str, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    # An empty cell is a review that is not mapped, and a separator inside an item would split it.
    if (column == "categories" and not value) or re.search(r"[;,[]", "".join(value)):
        return orjson.dumps(value).decode()
    return "; ".join(value)


def _batches(rows: QuerySet[Any]) -> Iterator[list[Any]]:
    """A query for each batch, so that a slow download holds no cursor or snapshot open."""
    last = 0
    while batch := list(rows.filter(pk__gt=last).order_by("pk")[:_BATCH]):
        yield batch
        last = batch[-1].pk
