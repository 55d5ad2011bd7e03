"""Importing a file of any size in batches. Each batch is a transaction, and a second run changes nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

from accounts.audit import Actor
from core.errors import Invalid, Refused
from graders.conversations import Change, store_conversations, store_outcomes
from graders.importing import records
from graders.importing.conversations import ConversationRows, OutcomeRows
from graders.importing.fields import CONVERSATIONS, OUTCOMES, REVIEWS, Fields
from graders.importing.reviews import ReviewRows
from graders.models import Agent
from graders.reviews import store_reviews

BATCH_ROWS = 500
BATCH_BYTES = 4 * 2**20
MOST_LISTED = 10_000

_KINDS: dict[str, tuple[Any, Callable[..., Any]]] = {
    CONVERSATIONS: (ConversationRows, store_conversations),
    REVIEWS: (ReviewRows, store_reviews),
    OUTCOMES: (OutcomeRows, store_outcomes),
}


@dataclass(frozen=True, order=True)
class RefusedRow:
    line: int
    id: str
    cause: str


@dataclass
class ImportReport:
    """`refused` lists the first 10,000. If not `complete`, the last of them says why reading stopped."""

    created: int = 0
    extended: int = 0
    updated: int = 0
    unchanged: int = 0
    refused_count: int = 0
    refused: list[RefusedRow] = field(default_factory=list)
    complete: bool = True
    notes: list[str] = field(default_factory=list)


def check_options(agent: Agent, kind: str, options: Mapping[str, str | None]) -> None:
    _KINDS[kind][0](agent, Fields(kind, options))


def import_file(
    actor: Actor,
    agent: Agent,
    kind: str,
    file: IO[bytes],
    options: Mapping[str, str | None],
    after_batch: Callable[[list[RefusedRow]], None] = lambda refused: None,
) -> ImportReport:
    """Raises `Invalid` if no row can be read at all. `after_batch` is told of every refused row."""
    fields = Fields(kind, options)
    reader, store = _KINDS[kind]
    rows = reader(agent, fields)
    report = ImportReport()
    batch: list[tuple[int, Any]] = []
    refused: list[RefusedRow] = []

    def flush() -> None:
        results = store(actor, agent, [item for _, item in batch]) if batch else []
        for (line, item), result in zip(batch, results, strict=True):
            if isinstance(result, Change):
                setattr(report, result.value, getattr(report, result.value) + 1)
            else:
                refused.append(RefusedRow(line, item.external_id, _printable(result)))
        refused.sort()
        report.refused_count += len(refused)
        report.refused += refused[: MOST_LISTED - len(report.refused)]
        after_batch(refused)
        batch.clear()
        refused.clear()

    flushed_at, line = 0, 0
    try:
        for record in records.read(file, rows.csv_columns()):
            line, external_id = record.line, ""
            try:
                if record.problem or not isinstance(record.value, dict):
                    raise Refused(record.problem or "A row must be a JSON object.")
                fields.notice(record)
                external_id = fields.external_id(record, *rows.usual_ids)
                batch += [(line, item) for item in rows.parse(record, external_id)]
            except Refused as error:
                refused.append(RefusedRow(line, external_id, _printable(error)))
            if len(batch) + len(refused) >= BATCH_ROWS or file.tell() - flushed_at > BATCH_BYTES:
                flush()
                flushed_at = file.tell()
    except Invalid as error:
        if not line:
            raise
        [(place, why)] = error.problems.items()
        line = max(line, int(place.removeprefix("line "))) if place else line + 1
        refused.append(RefusedRow(line, "", f"{why.removesuffix('.')}. The rest of the file was not read."))
        report.complete = False
    flush()
    if report.created or report.extended or report.updated or report.unchanged:
        report.notes = fields.notes()
    return report


def _printable(error: Refused) -> str:
    """A cause may quote the row, and goes to terminals and to PostgreSQL."""
    return "".join(one if one.isprintable() else "\ufffd" for one in str(error)[:1000])
