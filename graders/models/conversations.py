import secrets

from django.db import models
from django.utils import timezone

from graders.models.agents import Agent

SHUFFLE_RANGE = 2**31 - 1


def random_position() -> int:
    return secrets.randbelow(SHUFFLE_RANGE)


class Consensus(models.TextChoices):
    UNREVIEWED = "unreviewed"
    PASS = "pass"
    FAIL = "fail"
    DISPUTED = "disputed"


class Conversation(models.Model):
    """A small row, so that lists and aggregates scan little. The messages are in `Transcript`."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="conversations")
    # The id that it was sent under.
    external_id = models.CharField(max_length=300)
    held_out = models.BooleanField()
    # The number of messages. It only grows, and earlier messages never change, so it names a version.
    turns = models.PositiveIntegerField()
    # `transcripts.digest` of all the turns.
    digest = models.CharField(max_length=64)
    local_only = models.BooleanField(default=False)
    arrived_at = models.DateTimeField(default=timezone.now)
    # When its last turn arrived. The same as `arrived_at` until it is extended.
    extended_at = models.DateTimeField(default=timezone.now)
    # Its place in the review queue.
    shuffle = models.IntegerField(default=random_position)

    # These three sum up the reviews that saw the most turns. `graders.reviews` keeps them current.
    consensus = models.CharField(max_length=10, choices=Consensus, default=Consensus.UNREVIEWED)
    reviewed_turns = models.PositiveIntegerField(default=0)
    review_count = models.PositiveIntegerField(default=0)

    preview = models.CharField(max_length=200, blank=True)
    metadata = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "external_id"], name="one_conversation_per_id")
        ]
        indexes = [
            models.Index(fields=["agent", "consensus", "held_out"]),
            models.Index(fields=["agent", "extended_at"]),
            models.Index(fields=["agent", "shuffle"]),
        ]

    def __str__(self) -> str:
        return self.external_id

    @property
    def split(self) -> str:
        return "heldOut" if self.held_out else "build"


class Transcript(models.Model):
    """Read and written through `graders.transcripts`."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True)
    # What was said and what tools were given and gave back, case-folded.
    search_text = models.TextField()
    # The neutral form as compressed JSON.
    packed = models.BinaryField()


class Outcome(models.Model):
    """A conversation has no row for an outcome that has not been reported."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="outcomes", db_index=False)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="reported_outcomes", db_index=False)
    key = models.CharField(max_length=64)
    value = models.BooleanField()
    reported_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["conversation", "key"], name="one_outcome_per_key")]
        indexes = [models.Index(fields=["agent", "key", "value", "conversation"])]
