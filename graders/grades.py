"""Keeps each conversation's `Grade` in step with its verdicts and outcomes. Call with the agent locked."""

from collections import defaultdict
from collections.abc import Collection

from graders import rulings
from graders.models import RULED, Agent, Grade, Outcome, Verdict


def sum_up(agent: Agent, conversation_ids: set[int]) -> None:
    """For each category a conversation counts once: by its most turns, and by the newest version that ruled."""
    rows = Verdict.objects.filter(conversation__in=conversation_ids, is_latest=True)
    found = rows.values_list("conversation", "turns", "state", "grader__version", "grader__key")
    states: dict[int, dict[str, str]] = defaultdict(dict)
    most_turns: dict[int, int] = {}
    for pk, turns, state, _, key in sorted(found, key=lambda row: (-row[1], row[2] not in RULED, -row[3])):
        if turns == most_turns.setdefault(pk, turns):
            states[pk].setdefault(key, state)
    outcomes = _outcomes(conversation_ids)
    grades = [
        Grade(
            conversation_id=pk,
            agent=agent,
            outcomes=outcomes[pk],
            overall=rulings.overall(by_key.values()),
            ruled=" ".join(f"{key}={state}" for key, state in sorted(by_key.items()) if state in RULED),
        )
        for pk, by_key in states.items()
    ]
    Grade.objects.bulk_create(
        grades,
        update_conflicts=True,
        unique_fields=["conversation"],
        update_fields=["overall", "ruled", "outcomes"],
    )


def copy_outcomes(conversation_ids: Collection[int]) -> None:
    graded = list(Grade.objects.filter(pk__in=conversation_ids).values_list("pk", flat=True))
    outcomes = _outcomes(graded)
    for text in set(outcomes.values()):
        Grade.objects.filter(pk__in=[pk for pk in graded if outcomes[pk] == text]).update(outcomes=text)


def _outcomes(conversation_ids: Collection[int]) -> dict[int, str]:
    found: dict[int, list[str]] = {pk: [] for pk in conversation_ids}
    rows = Outcome.objects.filter(conversation__in=conversation_ids).values_list(
        "conversation", "key", "value"
    )
    for pk, key, value in sorted(rows):
        found[pk].append(f"{key}={value:d}")
    return {pk: " ".join(pairs) for pk, pairs in found.items()}
