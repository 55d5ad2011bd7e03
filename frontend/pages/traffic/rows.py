"""Activity entries, made ready to show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from accounts.models import Member
from feedback import judge, queries
from feedback.models import Kind
from feedback.queries import Reviewed
from graders import aligning, grouping, production
from routing import explaining, searching
from routing.models import Activity
from tuning.marks import learned_notes

OWN_CALLS = {
    judge.CLIENT: "Judging an answer",
    production.CLIENT: "Grading a conversation",
    aligning.CLIENT: "Aligning a grader",
    grouping.CLIENT: "Grouping failures",
}


class Badge(NamedTuple):
    text: str
    tone: str = ""
    tooltip: str = ""


@dataclass(frozen=True)
class Row:
    entry: Activity
    said: Reviewed
    preview: str
    reason: str
    why: str
    badges: list[Badge]
    # Empty for a client's request.
    purpose: str


def rows(entries: Sequence[Activity], member: Member) -> list[Row]:
    learned = learned_notes(entries)
    return [
        Row(
            said.entry,
            said,
            searching.short_preview(said.entry),
            explaining.short_reason(said.entry),
            _why(said.entry),
            [*_routing_badges(said.entry, learned.get(said.entry.id)), *_feedback_badges(said)],
            OWN_CALLS.get(said.entry.client, ""),
        )
        for said in queries.reviewed(entries, blind=member.reviews_blind)
    ]


def _why(entry: Activity) -> str:
    if purpose := OWN_CALLS.get(entry.client):
        return f"{purpose} is Turnout's own work, and goes to the model that was chosen for it."
    return explaining.decision(entry)


def _routing_badges(entry: Activity, learned: str | None) -> Iterator[Badge]:
    if entry.outcome == Activity.Outcome.FAILED:
        yield Badge(f"failed {entry.status}", "bad", entry.error)
    if entry.outcome == Activity.Outcome.CANCELLED:
        yield Badge("cancelled", tooltip="The client left before the answer was complete.")
    if entry.local_only:
        yield Badge("local-only", "accent", "Only a local model could see it.")
    if entry.degraded:
        yield Badge("degraded", "warn", "A model below the needed tier served it.")
    if failovers := entry.details.get("failovers"):
        yield Badge("failover", "warn", "; ".join(f"{one['model']}: {one['error']}" for one in failovers))
    for model in entry.details.get("unreliable", ()):
        yield Badge(f"skipped {model}", "warn", "It is left out of this work as unreliable.")
    if learned:
        yield Badge("learned", "accent", learned)
    if entry.trial:
        yield Badge("trial", "accent", "A cheaper model is being tried on this route.")
    if entry.sticky:
        yield Badge("sticky", tooltip=entry.selection or "It stayed on the model that answered last.")


def _feedback_badges(said: Reviewed) -> Iterator[Badge]:
    for item in said.feedback:
        if item.kind != Kind.THUMBS_DOWN:
            tooltip = f"{item.reason} It needed at least tier {item.needed_tier}."
            yield Badge(item.get_kind_display(), "warn", tooltip)
    if said.grading and said.grade:
        yield Badge(f"graded {said.grade}/5", "bad" if said.grading.is_low else "good", said.grading.note)
    if said.thumb:
        yield Badge(f"thumbs {said.thumb}", "good" if said.thumb == "up" else "warn", "From the application.")
