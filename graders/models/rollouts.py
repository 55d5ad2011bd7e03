import secrets
from dataclasses import asdict
from typing import Any

from django.db import models
from django.utils import timezone

from graders.models.agents import Agent
from graders.models.conversations import Conversation
from graders.models.drafts import PublishedGrader
from graders.models.verdicts import State as VerdictState
from graders.rollouts.gates import Evidence, Terms
from graders.statistics import Confusion


class Arm(models.TextChoices):
    CONTROL = "control"
    CANDIDATE = "candidate"


def new_salt() -> str:
    return secrets.token_hex(16)


class Rollout(models.Model):
    """Written with its agent locked."""

    class State(models.TextChoices):
        RUNNING = "running"
        PASSED = "passed"
        FAILED = "failed"
        STOPPED = "stopped"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="rollouts")
    # Configuration versions, as numbers, or an outside agent's names for its arms.
    control = models.JSONField()
    candidate = models.JSONField()
    # For gateway arms: the version that was in force at the start, and whether it differed from the control.
    base = models.PositiveIntegerField(null=True)
    pins_control = models.BooleanField(default=False)
    # The candidate's.
    share = models.FloatField()
    salt = models.CharField(max_length=32, default=new_salt)

    margin = models.FloatField()
    # [{"key": "resolved", "good": true, "margin": 0.05}]
    outcomes = models.JSONField(default=list)
    graders = models.ManyToManyField(PublishedGrader, related_name="+")
    # The fields of `Confusion`: for the overall verdict, and by key for each critical category.
    accuracy = models.JSONField()
    critical = models.JSONField(default=dict)
    started_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    failed_gate = models.CharField(max_length=80, blank=True)
    promoted = models.BooleanField(default=False)
    # Why grading has stopped, while it has.
    pause = models.TextField(blank=True)
    # The latest `Evidence`.
    counts = models.JSONField(default=dict)
    looked_at = models.DateTimeField(default=timezone.now)
    # [{"at", "actor", "text"}], oldest first.
    events = models.JSONField(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["agent"], condition=models.Q(state="running"), name="one_running_rollout"
            )
        ]

    def __str__(self) -> str:
        return f"Rollout {self.pk} of {self.agent.name}"

    @property
    def is_gateway(self) -> bool:
        return self.base is not None

    @property
    def is_closed(self) -> bool:
        return self.promoted or self.state == self.State.STOPPED

    @property
    def terms(self) -> Terms:
        margins = {outcome["key"]: outcome["margin"] for outcome in self.outcomes}
        return Terms(self.share, Confusion(**self.accuracy), self.margin, margins, bool(self.critical))

    @property
    def evidence(self) -> Evidence:
        return Evidence.read(self.counts)

    @evidence.setter
    def evidence(self, evidence: Evidence) -> None:
        self.counts = asdict(evidence)

    def note(self, actor: str, text: str) -> None:
        event: dict[str, Any] = {"at": timezone.now().isoformat(), "actor": actor, "text": text}
        self.events.append(event)


class Assignment(models.Model):
    """A conversation's arm, and what became of it."""

    class Role(models.TextChoices):
        COUNTED = "counted"
        # A subagent, a branch or a repeat under one name. It is no sample of its own, but can fail critically.
        EXTRA = "extra"
        # It began while no arms were drawn, or went to local models outside the arms.
        LEFT_OUT = "leftOut"

    rollout = models.ForeignKey(Rollout, models.CASCADE, related_name="assignments", db_index=False)
    # The id that an outside agent gave, or the gateway's hash of what identifies the conversation.
    name = models.CharField(max_length=300)
    arm = models.CharField(max_length=10, choices=Arm)
    role = models.CharField(max_length=10, choices=Role, default=Role.COUNTED)
    assigned_at = models.DateTimeField(default=timezone.now)

    # Deleting a conversation does not take its result out of the gates.
    conversation = models.ForeignKey(Conversation, models.SET_NULL, null=True, related_name="assignments")
    seconds_to_arrive = models.FloatField(null=True)
    # The overall verdict of the rollout's graders. Empty until the conversation arrives.
    state = models.CharField(max_length=10, choices=VerdictState, blank=True)
    cost = models.FloatField(null=True)
    # The most turns on which a critical grader failed it, and the most on which an admin overruled that.
    critical_turns = models.PositiveIntegerField(default=0)
    overruled_turns = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["rollout", "name"], condition=~models.Q(role="extra"), name="one_arm_per_name"
            )
        ]
        indexes = [
            models.Index(fields=["name", "rollout"]),
            models.Index(fields=["rollout", "arm", "state", "id"]),
            models.Index(fields=["rollout"], condition=models.Q(critical_turns__gt=0), name="critical_fails"),
        ]


class Look(models.Model):
    """A rollout's `Evidence` at one time, for its charts."""

    rollout = models.ForeignKey(Rollout, models.CASCADE, related_name="looks")
    at = models.DateTimeField(default=timezone.now)
    counts = models.JSONField()


class TeachingCategory(models.Model):
    """A category whose fails count as feedback on the router's decisions."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="teaching_categories", db_index=False)
    key = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "key"], name="one_teaching_category")]
