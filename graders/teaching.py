"""Turns a published grader's fails into feedback on the router's decisions in those conversations."""

from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import Max

from accounts import audit
from accounts.audit import Actor
from core.errors import Invalid
from feedback import recording
from feedback.models import Kind
from graders import accuracy
from graders.models import Agent, Capture, CapturedTurn, State, TeachingCategory, Verdict
from routing.configuration import versions
from routing.models import Activity


def chosen(agent: Agent) -> list[str]:
    return list(agent.teaching_categories.order_by("key").values_list("key", flat=True))


@transaction.atomic
def choose(actor: Actor, agent: Agent, categories: Collection[str]) -> None:
    """It holds for verdicts from now on."""
    agent.lock()
    criteria = agent.current_criteria()
    if unknown := set(categories) - set(criteria.category_keys if criteria else ()):
        raise Invalid({"categories": f'There is no category with the key "{min(unknown)[:80]}".'})
    agent.teaching_categories.all().delete()
    TeachingCategory.objects.bulk_create(TeachingCategory(agent=agent, key=key) for key in set(categories))
    audit.record(actor, "agent.teaching", agent.name, categories=chosen(agent))


def teach(agent: Agent, settled: Sequence[Verdict]) -> None:
    fails = [verdict for verdict in settled if verdict.state == State.FAIL]
    keys = chosen(agent) if fails else []
    fails = [verdict for verdict in fails if verdict.grader.key in keys]
    if not (fails and versions.current().config.middleware.feedback.enabled):
        return
    captures = Capture.objects.filter(conversation__in=[verdict.conversation_id for verdict in fails])
    if not captures.exists():
        return
    measured = accuracy.of_each(agent, list({verdict.grader for verdict in fails}))
    for verdict in fails:
        if precision := measured[verdict.grader_id].counts.precision.value:
            reason = f'The grader "{verdict.grader.key}" of {agent.name} failed the conversation.'
            for decision in _decisions(verdict):
                recording.record(decision, Kind.GRADER_FAIL, reason, weight=precision)


def _decisions(verdict: Verdict) -> set[str]:
    """Those behind the turns that the verdict saw, except for turns that the same category had passed before."""
    earlier = Verdict.objects.filter(
        conversation=verdict.conversation_id, grader__key=verdict.grader.key, turns__lt=verdict.turns
    )
    passed = earlier.filter(state=State.PASS).aggregate(turns=Max("turns"))["turns"] or 0
    turns = CapturedTurn.objects.filter(
        capture__conversation=verdict.conversation_id, position__gt=passed, position__lte=verdict.turns
    )
    entries = Activity.objects.filter(id__in=turns.values("request_id"), by_router=True)
    return {task or id for id, task in entries.values_list("id", "task")}
