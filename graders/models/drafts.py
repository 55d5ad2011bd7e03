from dataclasses import replace
from functools import cached_property

from django.db import models
from django.utils import timezone

from core.errors import Conflict
from graders.models.agents import Agent
from graders.models.base import Immutable, QuotesConversations
from graders.models.conversations import Conversation
from graders.specs import Spec


class Proposal(models.Model):
    """The categories that a model last proposed, until they are approved or discarded."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="+")
    model = models.CharField(max_length=200)
    # [{"key", "name", "definition"}]
    categories = models.JSONField()
    # The keys for each fail review, by its id.
    mappings = models.JSONField()
    notes = models.JSONField(default=list)
    # When the critiques were read.
    created_at = models.DateTimeField()


class Draft(QuotesConversations, Immutable):
    """A category's grader as someone saved it. The highest `number` under a key is its current draft."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="drafts", db_index=False)
    key = models.CharField(max_length=64)
    number = models.PositiveIntegerField()
    content = models.JSONField()
    sha256 = models.CharField(max_length=64)
    quoted = models.ManyToManyField(Conversation, related_name="+")
    created_by = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "key", "number"], name="one_draft_per_number")
        ]

    @cached_property
    def spec(self) -> Spec:
        return Spec.from_json(self.content)

    @classmethod
    def add(cls, agent: Agent, key: str, spec: Spec, created_by: str) -> "Draft":
        """Call with the agent locked."""
        last = agent.drafts.filter(key=key).aggregate(last=models.Max("number", default=0))["last"]
        draft = agent.drafts.create(
            key=key, number=last + 1, content=spec.as_json(), sha256=spec.sha256(), created_by=created_by
        )
        draft.quoted.set(
            agent.conversations.filter(external_id__in=[one.conversation for one in spec.examples])
        )
        return draft

    @classmethod
    def forget(cls, conversation: Conversation) -> None:
        agent = conversation.agent
        if graders := list(agent.graders.filter(draft__quoted=conversation).order_by("key", "version")):
            raise Conflict(
                "A critique of this conversation is frozen in a published grader, so it cannot be deleted: "
                f"{', '.join(map(str, graders))}."
            )
        for draft in cls.objects.filter(quoted=conversation).order_by("number"):
            if not agent.drafts.filter(key=draft.key, number__gt=draft.number).exists():
                kept = tuple(
                    one for one in draft.spec.examples if one.conversation != conversation.external_id
                )
                cls.add(agent, draft.key, replace(draft.spec, examples=kept), draft.created_by)
            draft.delete()


class PublishedGrader(Immutable):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="graders", db_index=False)
    key = models.CharField(max_length=64)
    version = models.PositiveIntegerField()
    draft = models.ForeignKey(Draft, models.RESTRICT, related_name="published")
    # The held-out counts that the publisher accepted: the fields of `graders.statistics.Confusion`.
    accepted = models.JSONField()
    published_by = models.CharField(max_length=300)
    published_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "key", "version"], name="one_grader_per_version")
        ]

    def __str__(self) -> str:
        return f"{self.key} version {self.version}"

    @property
    def spec(self) -> Spec:
        return self.draft.spec

    @property
    def sha256(self) -> str:
        return self.draft.sha256


class GraderStatus(models.Model):
    """What changes about a published grader."""

    grader = models.OneToOneField(PublishedGrader, models.CASCADE, primary_key=True, related_name="status")
    # False once a later version replaces it, or someone stops it.
    is_live = models.BooleanField(default=True)
    # When its model last replied.
    answered_at = models.DateTimeField(null=True)
    last_cause = models.CharField(max_length=20, blank=True)
    # A provider's words, which may quote a transcript.
    last_error = models.TextField(blank=True)
    last_error_at = models.DateTimeField(null=True)
