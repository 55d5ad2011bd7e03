"""Deleting a conversation with all that quotes it, a review, or a whole agent."""

from django.apps import apps
from django.db import transaction

from accounts import audit
from accounts.audit import Actor
from core import jobs
from core.models import Job
from graders.capture.forgetting import forget_requests, own_request_ids
from graders.models import Agent, Capture, CapturedTurn, Conversation, QuotesConversations, Review
from graders.reviews import summarize

DELETE_AGENT = "delete-agent"


@transaction.atomic
def delete_conversation(actor: Actor, conversation: Conversation) -> None:
    """Raises `Conflict`, and deletes nothing, if something that cannot change still quotes it."""
    conversation.agent.lock()
    _delete_branches(actor, conversation)
    for model in apps.get_models():
        if issubclass(model, QuotesConversations):
            model.forget(conversation)
    forget_requests(conversation)
    audit.record(actor, "conversation.delete", conversation.agent.name, conversation=conversation.external_id)
    conversation.delete()


def _delete_branches(actor: Actor, conversation: Conversation) -> None:
    """Each has a copy of the turns before it parted."""
    copies = CapturedTurn.objects.filter(request_id__in=own_request_ids(conversation), inherited=True)
    branches = Capture.objects.filter(agent=conversation.agent_id, pk__in=copies.values("capture"))
    while branch := branches.first():
        if branch.conversation:
            delete_conversation(actor, branch.conversation)
        else:
            branch.delete()


@transaction.atomic
def delete_review(actor: Actor, review: Review) -> None:
    review.agent.lock()
    conversation = review.conversation
    audit.record(
        actor,
        "review.delete",
        review.agent.name,
        conversation=conversation.external_id,
        reviewer=review.reviewer,
    )
    review.delete()
    summarize(conversation, conversation.reviews.all())


@transaction.atomic
def delete_agent(actor: Actor, agent: Agent) -> Job:
    audit.record(actor, "agent.delete", agent.name)
    return jobs.start(DELETE_AGENT, actor.name, {"agent": agent.pk}, subject=str(agent.pk))


@jobs.kind(DELETE_AGENT, long=True)
def _delete_agent(run: jobs.Run) -> None:
    """In small transactions, so that other writers are not kept waiting."""
    conversations = Conversation.objects.filter(agent=run.arguments["agent"])
    total, done = conversations.count(), 0
    while True:
        with transaction.atomic():
            # An import or a grader may be storing more just now.
            agent = Agent.objects.filter(pk=run.arguments["agent"]).select_for_update().first()
            if agent is None:
                return
            if pks := list(conversations.values_list("pk", flat=True)[:500]):
                Conversation.objects.filter(pk__in=pks).delete()
            else:
                agent.delete()
        done += len(pks)
        run.progress(done, max(done, total))
