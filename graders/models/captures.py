from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from accounts.models import GatewayKey
from graders.models.agents import Agent
from graders.models.conversations import Conversation

DEFAULT_IDLE_SECONDS = 300


class CapturedKey(models.Model):
    """A gateway key whose conversations are recorded for an agent."""

    key = models.OneToOneField(GatewayKey, models.CASCADE, primary_key=True, related_name="+")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="captured_keys")
    idle_seconds = models.PositiveIntegerField(
        default=DEFAULT_IDLE_SECONDS, validators=[MinValueValidator(1), MaxValueValidator(86_400)]
    )


class CaptureBatch(models.Model):
    """Requests and answers as they passed, encrypted, until a worker has masked and sorted them."""

    id = models.CharField(primary_key=True, max_length=32)
    created_at = models.DateTimeField(default=timezone.now)
    ciphertext = models.TextField()


class Capture(models.Model):
    """A line of turns, each of which continued the one before. Once idle, it is stored as a conversation."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="captures", db_index=False)
    conversation = models.OneToOneField(Conversation, models.CASCADE, null=True, related_name="capture")
    # The gateway key's name.
    client = models.CharField(max_length=100)
    # What the client calls it. Its subagents and abandoned branches have the name too, but are not `is_main`.
    name = models.CharField(max_length=200, blank=True)
    is_main = models.BooleanField(default=False)
    local_only = models.BooleanField(default=False)
    # The name of its `Assignment`, if an arm of a rollout served it.
    assignment = models.CharField(max_length=32, blank=True)
    metadata = models.JSONField(default=dict)
    message_count = models.PositiveIntegerField(default=0)
    request_count = models.PositiveIntegerField(default=0)
    began_at = models.DateTimeField()
    active_at = models.DateTimeField()
    # When it counts as idle. Null while all that it has is stored.
    closes_at = models.DateTimeField(null=True)

    # Hashes by which later requests are recognised; see `graders.capture.lineage`.
    opening = models.CharField(max_length=32)
    history = models.CharField(max_length=32)
    last_answer = models.CharField(max_length=32)
    system_lines = models.BinaryField(default=b"")

    class Meta:
        indexes = [
            models.Index(fields=["history", "opening", "id"]),
            models.Index(fields=["agent", "client", "name"]),
            models.Index(fields=["closes_at"], condition=~models.Q(closes_at=None), name="open_captures"),
        ]


class CapturedTurn(models.Model):
    """One request of a captured conversation. Its answer is the transcript's message number `position`."""

    capture = models.ForeignKey(Capture, models.CASCADE, related_name="requests")
    # The id of its activity entry or, for a span, the trace's id followed by the span's.
    request_id = models.CharField(max_length=48, db_index=True)
    position = models.PositiveIntegerField()
    # A branch has a copy of each turn that came before it parted from another capture.
    inherited = models.BooleanField(default=False)
    # It comes from a span for an agent's whole run, and not for one call to a model.
    is_agent_span = models.BooleanField(default=False)
    # Null for a span.
    config_version = models.PositiveIntegerField(null=True)
    route = models.CharField(max_length=100, blank=True)
    model = models.CharField(max_length=100, blank=True)
    cost = models.FloatField(null=True)
    history = models.CharField(max_length=32, db_index=True)
    # A hash of the id by which a Responses client can go on from here without sending the history.
    stored_as = models.CharField(max_length=32, blank=True, db_index=True)
    # The masked messages that it added, until they are in the conversation's transcript.
    added = models.BinaryField(null=True)


class WaitingOutcome(models.Model):
    """Reported for a conversation that is not stored yet."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="waiting_outcomes")
    client = models.CharField(max_length=100)
    reference = models.CharField(max_length=300, db_index=True)
    outcomes = models.JSONField()
    reported_at = models.DateTimeField(default=timezone.now)
