"""Running the drafts on the held-out conversations whose reviewers agree, and what that will cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db import transaction

from accounts import audit
from accounts.audit import Actor
from core import jobs
from core.errors import Conflict
from core.models import Job
from graders import asking, drafts, rulings, transcripts
from graders.asking import Asker, Question
from graders.models import FAIL, PASS, Agent, AlignmentResult, Cause, Draft
from graders.rulings import Ruling
from routing.pricing import Prices

JOB, CLIENT = "align", "(alignment)"
_BATCH = 100
_SAMPLED_FOR_ESTIMATE = 40
# An answer, and with an effort also the reasoning before it.
_ANSWER_TOKENS = {None: 120, "none": 120, "minimal": 300, "low": 600, "medium": 1500}
_LONG_ANSWER_TOKENS = 4000
# A verdict or an unreadable reply was paid for. Anything else is tried again by the next run.
_PAID = ("", Cause.UNREADABLE)


@dataclass(frozen=True)
class Task:
    draft: Draft
    conversation_id: int
    turns: int
    local_only: bool


@dataclass(frozen=True)
class Estimate:
    """For what has no result yet. Calls, tokens and cost are scaled up from a sample of the transcripts."""

    verdicts: int
    calls: int
    input_tokens: int
    cost: float


def runnable_drafts(agent: Agent) -> list[Draft]:
    criteria, current, models = agent.current_criteria(), drafts.current_drafts(agent), asking.usable_models()
    return [
        current[category.key]
        for category in (criteria.categories.all() if criteria else ())
        if category.key in current and not drafts.outdated(current[category.key].spec, category, models)
    ]


def open_tasks(agent: Agent, chosen: Sequence[Draft]) -> list[Task]:
    """A conversation's tasks stand together."""
    paid = agent.alignment_results.filter(sha256__in=[draft.sha256 for draft in chosen], cause__in=_PAID)
    done = set(paid.values_list("sha256", "conversation", "turns"))
    quoting = Draft.objects.filter(pk__in=[draft.pk for draft in chosen], quoted__local_only=True)
    quotes_local_text = set(quoting.values_list("pk", flat=True))
    agreed = agent.conversations.filter(held_out=True, consensus__in=[PASS, FAIL])
    # Sorted here, or SQLite would walk all of the agent's conversations to have them in order.
    return [
        Task(draft, pk, turns, local_only or draft.pk in quotes_local_text)
        for pk, turns, local_only in sorted(agreed.values_list("pk", "reviewed_turns", "local_only"))
        for draft in chosen
        if (draft.sha256, pk, turns) not in done
    ]


def estimate(agent: Agent) -> Estimate:
    tasks, models = open_tasks(agent, runnable_drafts(agent)), asking.usable_models()
    by_draft: dict[int, list[Task]] = defaultdict(list)
    for task in tasks:
        if task.draft.spec.model:
            by_draft[task.draft.pk].append(task)
    samples = [own[:: 1 + (len(own) - 1) // _SAMPLED_FOR_ESTIMATE] for own in by_draft.values()]
    messages = transcripts.load_many({task.conversation_id for sample in samples for task in sample})
    calls = tokens = cost = 0.0
    for own, sample in zip(by_draft.values(), samples, strict=True):
        spec, weight = own[0].draft.spec, len(own) / len(sample)
        model = models[spec.model or ""]
        for task in sample:
            turns = messages.get(task.conversation_id, [])[: task.turns]
            question = rulings.question(spec, turns, local_only=task.local_only)
            if not (rulings.by_rules(spec, turns) or asking.obstacle(question, model)):
                answer = _ANSWER_TOKENS.get(spec.effort, _LONG_ANSWER_TOKENS)
                calls, tokens = calls + weight, tokens + weight * question.tokens
                cost += weight * Prices.of(model).cost(question.tokens, answer)
    return Estimate(len(tasks), round(calls), round(tokens), cost)


@transaction.atomic
def start_alignment(actor: Actor, agent: Agent) -> Job:
    criteria, current, models = agent.current_criteria(), drafts.current_drafts(agent), asking.usable_models()
    chosen = runnable_drafts(agent)
    if not chosen:
        for category in criteria.categories.filter(key__in=current) if criteria else ():
            raise Conflict(f"{category.key}: {drafts.outdated(current[category.key].spec, category, models)}")
        raise Conflict("There is no draft to align. Approve criteria, and save a draft for a category.")
    audit.record(actor, "alignment.start", agent.name, drafts={one.key: one.number for one in chosen})
    arguments = {"agent": agent.pk, "drafts": [draft.pk for draft in chosen]}
    return jobs.start(JOB, actor.name, arguments, subject=str(agent.pk))


@jobs.kind(JOB, long=True)
def align(run: jobs.Run) -> dict[str, float]:
    """Each result is stored as it comes, so a run that starts again goes on where the last one stopped."""
    agent = Agent.objects.get(pk=run.arguments["agent"])
    work = _Work(run, agent, open_tasks(agent, list(agent.drafts.filter(pk__in=run.arguments["drafts"]))))
    with Asker(CLIENT) as asker:
        for replies in asker.persistent_replies(work.questions()):
            work.answer([(key, rulings.from_reply(reply)) for key, reply in replies])
    return {"verdicts": work.done, "noVerdict": work.without_verdict, "cost": work.cost}


# A draft's sha256, a transcript's digest, and whether it is local-only.
_Key = tuple[str, str, bool]


class _Work:
    def __init__(self, run: jobs.Run, agent: Agent, tasks: Sequence[Task]) -> None:
        self._run, self._agent, self._tasks = run, agent, tasks
        self._asked: dict[_Key, list[Task]] = {}
        self.done, self.without_verdict, self.cost = 0, 0, 0.0
        run.progress(0, len(tasks))

    def questions(self) -> Iterator[tuple[_Key, Question]]:
        """On the way, stores what needs no call: a rule's verdict, or one on the same transcript."""
        for start in range(0, len(self._tasks), _BATCH):
            tasks = self._tasks[start : start + _BATCH]
            loaded = transcripts.load_many({task.conversation_id for task in tasks})
            seen = {
                task.conversation_id: loaded[task.conversation_id][: task.turns]
                for task in tasks
                if task.conversation_id in loaded
            }
            digests = {pk: transcripts.digest(messages) for pk, messages in seen.items()}
            earlier = self._agent.alignment_results.filter(
                sha256__in={task.draft.sha256 for task in tasks}, digest__in=digests.values(), cause__in=_PAID
            )
            known = {(one.sha256, one.digest): Ruling(one.state, one.reason, one.cause) for one in earlier}
            decided, questions = [], []
            for task in (task for task in tasks if task.conversation_id in seen):
                spec, messages = task.draft.spec, seen[task.conversation_id]
                key = task.draft.sha256, digests[task.conversation_id], task.local_only
                if ruling := known.get(key[:2]) or rulings.by_rules(spec, messages):
                    decided.append((task, key[1], ruling))
                elif key in self._asked:
                    self._asked[key].append(task)
                else:
                    self._asked[key] = [task]
                    questions.append((key, rulings.question(spec, messages, local_only=task.local_only)))
            self._store(decided)
            yield from questions

    def answer(self, answers: Sequence[tuple[_Key, Ruling]]) -> None:
        self.cost += sum(ruling.cost for _, ruling in answers)
        self._store([(task, key[1], ruling) for key, ruling in answers for task in self._asked.pop(key)])

    @transaction.atomic
    def _store(self, results: Sequence[tuple[Task, str, Ruling]]) -> None:
        self._agent.lock()
        named = self._agent.conversations.filter(pk__in={task.conversation_id for task, _, _ in results})
        present = set(named.values_list("pk", flat=True))
        rows = {
            (task.draft.sha256, task.conversation_id): AlignmentResult(
                agent=self._agent,
                sha256=task.draft.sha256,
                conversation_id=task.conversation_id,
                turns=task.turns,
                digest=digest,
                state=ruling.state,
                cause=ruling.cause,
                reason=ruling.reason,
            )
            for task, digest, ruling in results
            if task.conversation_id in present
        }
        AlignmentResult.objects.bulk_create(
            rows.values(),
            update_conflicts=True,
            unique_fields=["agent", "sha256", "conversation", "turns"],
            update_fields=["state", "cause", "reason"],
        )
        self.done += len(results)
        self.without_verdict += sum(bool(ruling.cause) for _, _, ruling in results)
        self._run.progress(self.done, len(self._tasks))
