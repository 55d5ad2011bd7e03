from django.db import models
from django.utils import timezone

from graders.models.agents import Agent
from graders.models.conversations import Conversation
from graders.models.drafts import PublishedGrader


class State(models.TextChoices):
    PASS = "pass", "Pass"
    FAIL = "fail", "Fail"
    NO_VERDICT = "noVerdict", "No verdict"
    SKIPPED = "skipped", "Skipped"
    PENDING = "pending", "Pending"


RULED = (State.PASS, State.FAIL)


class Cause(models.TextChoices):
    """Why there is no verdict, or none yet."""

    UNREADABLE = "unreadable", "The model's reply could not be read."
    TOO_LONG = "tooLong", "The text is too long for the model."
    REJECTED = "rejected", "The provider rejected the request."
    OUTAGE = "outage", "The call to the model failed."
    MODEL_CHANGED = (
        "modelChanged",
        "The grader's model is turned off, or is no longer the one it was made with.",
    )
    LOCAL_ONLY = "localOnly", "The text is local-only, and the model is not local."
    BUDGET = "budget", "The model's budget is spent."
    ALLOWANCE = "allowance", "This month's allowance is used up."
    NOT_SAMPLED = "notSampled", "It is not in the sample."


class AlignmentResult(models.Model):
    """What the draft with this sha256 said of a held-out conversation's first `turns`."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="alignment_results", db_index=False)
    sha256 = models.CharField(max_length=64)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    turns = models.PositiveIntegerField()
    # Of those turns. The same transcript under another id is not paid for again.
    digest = models.CharField(max_length=64)
    state = models.CharField(max_length=10, choices=State)
    cause = models.CharField(max_length=20, choices=Cause, blank=True)
    reason = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent", "sha256", "conversation", "turns"], name="one_result_per_transcript"
            )
        ]


class Verdict(models.Model):
    """A published grader's work on a production conversation's first `turns`. Pending rows are the queue."""

    class Priority(models.IntegerChoices):
        # Graded whatever the sample rate, and waits out an outage or a spent allowance.
        REQUIRED = 0
        ARRIVAL = 1
        BACKFILL = 2

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="verdicts", db_index=False)
    grader = models.ForeignKey(PublishedGrader, models.CASCADE, related_name="verdicts", db_index=False)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="verdicts", db_index=False)
    turns = models.PositiveIntegerField()
    # False once this grader has a row for more turns.
    is_latest = models.BooleanField(default=True)
    # When the conversation arrived.
    day = models.DateField()
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    cause = models.CharField(max_length=20, choices=Cause, blank=True)
    # False for a rule's fail where the model would not have been asked. Counting those would inflate a fail rate.
    in_sample = models.BooleanField(default=True)
    priority = models.PositiveSmallIntegerField(choices=Priority, default=Priority.ARRIVAL)
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)
    judged_at = models.DateTimeField(null=True)
    cost = models.FloatField(default=0)
    # The grader's reason, or the details of `cause`.
    reason = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["conversation", "grader", "turns"], name="one_verdict_each")
        ]
        indexes = [
            models.Index(fields=["grader", "state", "is_latest", "in_sample", "day"]),
            models.Index(fields=["grader", "id"]),
            models.Index(
                fields=["agent", "priority", "due_at"],
                condition=models.Q(state="pending"),
                name="verdicts_due",
            ),
        ]


class Grade(models.Model):
    """A conversation's newest verdicts in one row, so that reports need not join them all."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True, related_name="grade")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="grades", db_index=False)
    overall = models.CharField(max_length=10, choices=State, default=State.PENDING)
    # The categories that were ruled on, as in "made-up-facts=fail rude=pass".
    ruled = models.TextField(blank=True)
    # A copy of its outcomes, as in "refunded=0 resolved=1".
    outcomes = models.TextField(blank=True)
    # The first day of the last month in which it drew on the allowance.
    charged_in = models.DateField(null=True)

    class Meta:
        indexes = [models.Index(fields=["agent", "overall"])]


class AllowanceUse(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="allowance_uses", db_index=False)
    month = models.DateField()
    used = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "month"], name="one_use_per_month")]
