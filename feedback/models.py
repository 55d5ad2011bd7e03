from typing import Any

from django.db import models
from django.utils import timezone

from routing.models import Activity, FollowsNames, NameChanges

# An entry passes through the journal, and so may be stored after the rows that point at it.
_LOOSELY: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False, "related_name": "+"}


class Kind(models.TextChoices):
    RETRIED = "Retried", "retried"
    CORRECTED = "Corrected", "corrected"
    OVERRIDDEN = "Overridden", "overridden"
    TOOL_ERRORS = "ToolErrors", "tool errors"
    EMPTY_REPLY = "EmptyReply", "empty reply"
    GRADED_LOW = "GradedLow", "graded low"
    THUMBS_DOWN = "ThumbsDown", "thumbs down"
    GRADER_FAIL = "GraderFail", "failed by a grader"


class Feedback(models.Model):
    """A sign that a decision of the router was not good enough. It holds no prompt text."""

    activity = models.ForeignKey(Activity, db_index=False, **_LOOSELY)
    # The turn that it counts against: for a tool-result turn, the one that started the task.
    decision = models.ForeignKey(Activity, db_index=False, **_LOOSELY)
    kind = models.CharField(max_length=30, choices=Kind)
    reason = models.CharField(max_length=300)
    # The automatic label: the decision needed at least this tier.
    needed_tier = models.PositiveSmallIntegerField()
    # What the label counts for beside a person's own. Empty takes the weight that the Tuning settings give.
    weight = models.FloatField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    client = models.CharField(max_length=100)
    route = models.CharField(max_length=100, blank=True)
    model = models.CharField(max_length=100)
    tier = models.PositiveSmallIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["activity", "kind"], name="one_feedback_of_a_kind")]
        indexes = [
            models.Index(fields=["kind", "activity"]),
            models.Index(fields=["decision", "route", "model", "client", "kind"]),
        ]


class Rating(models.Model):
    """An application's latest thumbs up or down on its own request."""

    activity = models.OneToOneField(Activity, primary_key=True, **_LOOSELY)
    is_up = models.BooleanField()


class WaitingAnswer(models.Model):
    """A sampled request and its answer, encrypted, until the judge takes them. Not for backups."""

    id = models.CharField(primary_key=True, max_length=32)
    ciphertext = models.TextField()
    expires_at = models.DateTimeField()


class Grading(models.Model):
    """One call to the judge. It counts toward the daily limit whether or not it gave a grade."""

    activity = models.OneToOneField(Activity, primary_key=True, **_LOOSELY)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    judge = models.CharField(max_length=100)
    model = models.CharField(max_length=100)
    model_tier = models.PositiveSmallIntegerField()
    prompt_hash = models.CharField(max_length=32, db_index=True)
    grade = models.PositiveSmallIntegerField(null=True)
    # By the FailingGrade of the time.
    is_low = models.BooleanField(default=False)
    # The judge's reason, or why there is no grade.
    note = models.TextField(blank=True)


class Standing(FollowsNames, models.Model):
    """How a model does on one kind of work: a route or, where `route` is empty, requests with tools."""

    model = models.CharField(max_length=100)
    route = models.CharField(max_length=100, blank=True)
    # Set when the model is offered again: earlier turns no longer count.
    counted_from = models.DateTimeField(null=True)
    turns = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    peer_rate = models.FloatField(null=True)
    excluded_since = models.DateTimeField(null=True)
    excluded_until = models.DateTimeField(null=True)
    # The figures in words; for a model that is left out, those that decided it.
    detail = models.TextField(blank=True)

    class Meta:
        ordering = ["model", "route"]
        constraints = [models.UniqueConstraint(fields=["model", "route"], name="one_standing")]

    @classmethod
    def follow(cls, changes: NameChanges) -> None:
        for column, names in (("route", changes.routes), ("model", changes.models)):
            for old, new in names.items():
                cls.objects.filter(**{column: new}).delete()
                cls.objects.filter(**{column: old}).update(**{column: new})

    @property
    def rate(self) -> float | None:
        return self.failed / self.turns if self.turns else None

    @property
    def is_excluded(self) -> bool:
        return self.excluded_until is not None and self.excluded_until > timezone.now()

    @property
    def work(self) -> str:
        return f"route {self.route}" if self.route else "requests with tools"
