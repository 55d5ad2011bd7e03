"""The job that works through an agent's pending verdicts."""

import time
from collections.abc import Sequence

from core import jobs
from core.models import Job
from graders import allowance, asking, backlog, rulings, transcripts, verdicts
from graders.asking import Asker, Question
from graders.models import Agent, Cause, PublishedGrader, State, Verdict
from graders.rulings import Ruling

CLIENT = "(graders)"
_BATCH = 200
# After this long the job ends and the sweep starts another, so that other jobs get a turn at the thread.
_SHIFT_SECONDS = 120


@jobs.kind(backlog.GRADE)
def grade_pending(run: jobs.Run) -> dict[str, int]:
    Job.objects.filter(kind=backlog.GRADE, subject=run.job.subject).exclude(state__in=Job.UNFINISHED).delete()
    agent = Agent.objects.filter(pk=run.arguments["agent"]).first()
    done, ends = 0, time.monotonic() + _SHIFT_SECONDS
    with Asker(CLIENT) as asker:
        while agent and time.monotonic() < ends:
            agent.refresh_from_db()
            batch = list(backlog.due(agent).select_related("conversation")[:_BATCH])
            if not batch:
                break
            decided, questions = _sort_out(agent, batch)
            verdicts.store(agent, decided)
            for replies in asker.replies(questions):
                verdicts.store(agent, [(verdict, rulings.from_reply(reply)) for verdict, reply in replies])
                run.progress(done, done + len(batch))
            done += len(batch)
            run.progress(done, done)
    return {"verdicts": done}


def _sort_out(
    agent: Agent, batch: Sequence[Verdict]
) -> tuple[list[tuple[Verdict, Ruling]], list[tuple[Verdict, Question]]]:
    """What is settled without a model, and what a model is to be asked."""
    graders = backlog.published(agent).in_bulk({verdict.grader_id for verdict in batch})
    quoting = PublishedGrader.objects.filter(pk__in=graders, draft__quoted__local_only=True)
    quotes_local_text = set(quoting.values_list("pk", flat=True))
    messages = transcripts.load_many({verdict.conversation_id for verdict in batch})
    models = asking.usable_models()
    has_allowance = allowance.used(agent) < agent.allowance
    decided: list[tuple[Verdict, Ruling]] = []
    wanted: list[tuple[Verdict, Question]] = []
    for verdict in batch:
        if verdict.conversation_id not in messages:
            continue
        verdict.grader = graders[verdict.grader_id]
        spec, conversation = verdict.grader.spec, verdict.conversation
        turns = messages[conversation.pk][: verdict.turns]
        ruling = rulings.by_rules(spec, turns)
        if spec.model:
            is_required = verdict.priority == Verdict.Priority.REQUIRED
            is_sampled = is_required or allowance.is_sampled(conversation.external_id, agent.sample_rate)
            local_only = conversation.local_only or verdict.grader_id in quotes_local_text
            question = rulings.question(spec, turns, local_only=local_only)
            obstacle = asking.obstacle(question, models.get(spec.model))
            verdict.in_sample = not ruling or (is_sampled and not obstacle and (has_allowance or is_required))
            if not ruling and not is_sampled:
                ruling = Ruling(State.SKIPPED, cause=Cause.NOT_SAMPLED)
            elif not ruling and obstacle:
                ruling = rulings.from_reply(obstacle)
            elif not ruling:
                wanted.append((verdict, question))
        if ruling:
            decided.append((verdict, ruling))

    covered = allowance.draw(agent, [verdict.conversation_id for verdict, _ in wanted]) if wanted else set()
    short = Ruling(State.SKIPPED, cause=Cause.ALLOWANCE)
    decided += [(verdict, short) for verdict, _ in wanted if verdict.conversation_id not in covered]
    return decided, [pair for pair in wanted if pair[0].conversation_id in covered]
