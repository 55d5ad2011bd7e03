import uuid

from django.db import models
from django.utils import timezone


class Revision(models.Model):
    """One row, counted up by every change that gateway processes keep a copy of."""

    number = models.BigIntegerField(default=0)


class Secret(models.Model):
    name = models.CharField(max_length=100, primary_key=True)
    ciphertext = models.TextField()
    # A key typed straight into the configuration is tied to the address it was typed for.
    address = models.TextField(blank=True)
    updated_at = models.DateTimeField(auto_now=True)


class Job(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    UNFINISHED = (State.QUEUED, State.RUNNING)

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    kind = models.CharField(max_length=60)
    # What it works on. Two unfinished jobs of one kind never share a subject.
    subject = models.CharField(max_length=200, blank=True)
    actor = models.CharField(max_length=300)
    arguments = models.JSONField(default=dict)
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    checkpoint = models.JSONField(null=True)
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)
    # Counts claims, and so tells a worker whether the claim is still its own.
    attempt = models.PositiveIntegerField(default=0)
    # When the sweep sends it to the workers again, unless a worker has pushed this back.
    expires_at = models.DateTimeField()
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["state", "expires_at"]),
            models.Index(fields=["kind", "subject", "-created_at"]),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "subject"],
                condition=models.Q(state__in=["queued", "running"]) & ~models.Q(subject=""),
                name="one_unfinished_job_per_subject",
            )
        ]


class Notice(models.Model):
    """Something that the team should know. See `core.notices`."""

    class Kind(models.TextChoices):
        GATE_FAILED = "gateFailed", "Gate failed"
        BUDGET = "budget", "Budget"
        MODEL_LEFT_OUT = "modelLeftOut", "Model left out"
        NO_VERDICTS = "noVerdicts", "No verdicts"
        LEARNED = "learned", "Change learned"
        TEST = "test", "Test"

    class Delivery(models.TextChoices):
        NONE = "none"
        WAITING = "waiting"
        DELIVERED = "delivered"
        FAILED = "failed"

    kind = models.CharField(max_length=20, choices=Kind)
    # The hash of what makes this event itself, so that it is told once.
    key = models.CharField(max_length=64)
    text = models.TextField()
    link = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    dismissed_at = models.DateTimeField(null=True)
    delivery = models.CharField(max_length=10, choices=Delivery, default=Delivery.NONE)
    attempts = models.PositiveSmallIntegerField(default=0)
    next_attempt_at = models.DateTimeField(default=timezone.now)
    delivery_error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="one_notice_per_event")]
        indexes = [
            models.Index(fields=["id"], condition=models.Q(dismissed_at=None), name="open_notices"),
            models.Index(fields=["id"], condition=models.Q(delivery="waiting"), name="waiting_notices"),
        ]


class Webhook(models.Model):
    """One row at most: where notices are sent."""

    class Format(models.TextChoices):
        JSON = "json", "JSON"
        SLACK = "slack", "Slack"

    # The whole address is a credential, so only its host is kept in the clear.
    encrypted_url = models.TextField()
    host = models.CharField(max_length=300)
    format = models.CharField(max_length=10, choices=Format)
    # What the links in a message start with.
    portal_url = models.CharField(max_length=300)


class KeyCheck(models.Model):
    """One row, encrypted under the installation's secret key, by which a process knows that it has that key."""

    ciphertext = models.TextField()


class Heartbeat(models.Model):
    """When a process last showed a sign of life. See `core.heartbeats`."""

    role = models.CharField(max_length=10)
    process = models.CharField(max_length=300)
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["role", "process"], name="one_heartbeat")]
