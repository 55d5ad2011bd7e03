"""Replays the evaluation set and recent activity through the draft configuration. No chat model is called."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from accounts.audit import Actor
from core import jobs
from core.models import Job
from evaluation import replay, sets
from evaluation.cases import Case, local_only_routes
from evaluation.evaluator import Progress, measure, part_of
from evaluation.replay import Request
from evaluation.runs import settings_stamp
from routing import activity
from routing.classification.decision import Decision, Reason, decide
from routing.configuration import drafts, versions
from routing.configuration.document import Configuration
from routing.models import Activity
from routing.pricing import TYPICAL_INPUT, TYPICAL_OUTPUT
from routing.redaction import preview
from routing.usage import Totals
from routing.vectors import classifier_for

JOB = "what-if"
RECENT_DAYS, MOST_REQUESTS = 7, 5000
MOST_WITHOUT_A_JOB = 1000

CLIENT_CHOSE, NOT_KEPT, EARLIER_TURNS, LOCAL_ONLY = (
    "clientChose",
    "promptNotKept",
    "earlierTurns",
    "localOnly",
)
_FROM_EARLIER_TURNS = (Reason.CONVERSATION_FLOOR, Reason.RETRY_ESCALATION, Reason.CONVERSATION_AFFINITY)
_USAGE = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "cost")

# What the current configuration and the draft decide, by prompt.
Decisions = dict[str, tuple[Decision, Decision]]


def is_large() -> bool:
    return sets.current().size + _recent().count() > MOST_WITHOUT_A_JOB


def start(actor: Actor) -> Job:
    drafts.outcome()
    activity.catch_up()
    forget_result()
    return jobs.start(JOB, actor.name, subject="draft")


def forget_result() -> None:
    Job.objects.filter(kind=JOB).exclude(state__in=Job.UNFINISHED).delete()


def latest_job() -> Job | None:
    return jobs.latest(JOB, "draft")


def perform(progress: Progress | None = None) -> dict[str, Any]:
    revision, draft, version = drafts.revision_of(drafts.required()), drafts.outcome(), versions.current()
    current = version.config
    activity.catch_up()
    cases, tasks = sets.cases_of(sets.rows(with_local_only=True)), _by_task(list(_recent()))
    # With the same routes and embedder, the recorded decisions still stand, and no prompt's text is needed.
    reclassifies = settings_stamp(current) != settings_stamp(draft)

    private_routes = local_only_routes(current)
    private = {case.prompt for case in cases if case.is_private(private_routes)}
    private |= {turn.preview for turns in tasks for turn in turns if turn.local_only}
    prompts = [case.prompt for case in cases]
    prompts += [turns[0].preview for turns in tasks if reclassifies and not _obstacle(turns[0])]
    decisions = _decisions(current, draft if reclassifies else None, prompts, private, progress)
    return {
        "revision": revision,
        "configVersion": version.number,
        "activity": _activity(current, draft, tasks, decisions if reclassifies else None),
        "evaluationSet": _evaluation_set(current, draft, cases, decisions),
    }


def _recent() -> QuerySet[Activity]:
    since = activity.first_id_at(timezone.now() - timedelta(days=RECENT_DAYS))
    answered = Activity.objects.filter(id__gte=since, outcome=Activity.Outcome.ANSWERED)
    return answered.exclude(client__startswith="(").defer("details").order_by("-id")[:MOST_REQUESTS]


def _by_task(newest_first: Sequence[Activity]) -> list[list[Activity]]:
    tasks = defaultdict(list)
    for entry in reversed(newest_first):
        tasks[entry.task or entry.id].append(entry)
    return list(reversed(tasks.values()))


def _obstacle(entry: Activity) -> str:
    """Why its decision cannot be made again. A cut or masked prompt could be routed unlike the real one."""
    if not entry.by_router:
        return CLIENT_CHOSE
    if entry.reason in _FROM_EARLIER_TURNS:
        return EARLIER_TURNS
    return NOT_KEPT if entry.preview_cut or entry.preview_masked else ""


def _decisions(
    current: Configuration,
    draft: Configuration | None,
    prompts: Sequence[str],
    private: Collection[str],
    progress: Progress | None,
) -> Decisions:
    """Leaves out what is local-only, by its mark or by today's routes, if an embedder is remote."""

    def decided(config: Configuration, texts: list[str], part: int) -> dict[str, Decision]:
        if not texts:
            return {}
        classifier = classifier_for(config)
        measured = measure(classifier, texts, None, part_of(progress, part, 2), keep_vectors=False)
        return dict(zip(texts, decide(classifier.rules, measured), strict=True))

    is_remote = any(config and config.embeddings.is_remote for config in (current, draft))
    before = decided(
        current, [one for one in dict.fromkeys(prompts) if not (is_remote and one in private)], 0
    )
    allowed = [text for text, decision in before.items() if not (is_remote and decision.local_only)]
    after = decided(draft, allowed, 1) if draft else before
    return {text: (before[text], decision) for text, decision in after.items()}


def _activity(
    current: Configuration, draft: Configuration, tasks: list[list[Activity]], decisions: Decisions | None
) -> dict[str, Any]:
    needs = {route.name: frozenset(route.required_capabilities) for route in current.routes}
    decided, left_out, spent = [], Counter[str](), 0.0
    for turns in tasks:
        first = turns[0]
        if decisions is None and first.by_router:
            capabilities = needs.get(first.route, frozenset())
            before = after = Decision(
                first.tier or 1, first.route or None, Reason(first.reason), first.local_only, capabilities
            )
        elif decisions and not _obstacle(first) and first.preview in decisions:
            before, after = decisions[first.preview]
        else:
            left_out[_obstacle(first) or LOCAL_ONLY] += len(turns)
            continue
        usage = Totals(len(turns), **{name: sum(getattr(turn, name) for turn in turns) for name in _USAGE})
        request = Request(
            first.id,
            preview(first.preview, "Redacted").text,
            usage,
            max(turn.input_tokens for turn in turns),
            first.has_tools,
            first.local_only and not before.local_only,
        )
        decided.append((request, before, after))
        spent += usage.cost
    requests, all_spent = sum(map(len, tasks)), sum(turn.cost for turns in tasks for turn in turns)
    report = replay.compare(current, draft, decided)
    return report | {
        "requests": requests,
        "share": report["replayed"] / requests if requests else None,
        "shareOfSpend": spent / all_spent if all_spent else None,
        "leftOut": {why: left_out[why] for why in (CLIENT_CHOSE, NOT_KEPT, EARLIER_TURNS, LOCAL_ONLY)},
    }


def _evaluation_set(
    current: Configuration, draft: Configuration, cases: Sequence[Case], decisions: Decisions
) -> dict[str, Any]:
    usage = Totals(1, input_tokens=TYPICAL_INPUT, output_tokens=TYPICAL_OUTPUT)
    kept = [case for case in cases if case.prompt in decisions]
    decided = [
        (Request("", preview(case.prompt, "Redacted").text, usage, TYPICAL_INPUT), *decisions[case.prompt])
        for case in kept
    ]

    def accuracy(side: int) -> float | None:
        pairs = ((case, decisions[case.prompt][side]) for case in kept)
        correct = sum(
            one.tier == case.tier and (one.local_only or not case.local_only) for case, one in pairs
        )
        return correct / len(kept) if kept else None

    return replay.compare(current, draft, decided) | {
        "cases": len(cases),
        "accuracy": {"before": accuracy(0), "after": accuracy(1)},
    }
