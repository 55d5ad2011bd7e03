from django.db import models
from django.utils import timezone

from evaluation.privacy import opening_of
from graders.capture.forgetting import entries_of
from graders.models import Conversation, QuotesConversations
from routing.models import FollowsNames, NameChanges
from routing.redaction import preview
from tuning.setting import Kind, Setting

# Left open in a quotation, one of these would turn the rest of the sentence round.
_NO_DIRECTION = dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)])


class Learning(models.Model):
    """One row: where automatic tuning stands. Writers hold `versions.lock()`."""

    paused = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    last_run_at = models.DateTimeField(null=True)
    last_result = models.TextField(blank=True)
    # The newest configuration version that was checked for learned changes put back by hand.
    seen_version = models.PositiveIntegerField(default=0)

    @classmethod
    def get(cls) -> "Learning":
        return cls.objects.get_or_create(pk=1)[0]


class Change(FollowsNames, QuotesConversations, models.Model):
    """Something that the router learned, suggests or is trying."""

    class State(models.TextChoices):
        APPLIED = "applied"
        SUGGESTED = "suggested"
        TRIAL = "trial", "On trial"
        UNDONE = "undone"
        DISMISSED = "dismissed"
        DROPPED = "dropped"
        STOPPED = "stopped"

    OPEN = (State.SUGGESTED, State.TRIAL)

    kind = models.CharField(max_length=10, choices=Kind)
    route = models.CharField(max_length=100, blank=True)
    # The setting's values as the configuration holds them, where None means not set.
    old = models.JSONField(null=True)
    new = models.JSONField()
    # For a threshold: the value that was in force, which `old` leaves open when it is None.
    start = models.FloatField(null=True)

    state = models.CharField(max_length=10, choices=State)
    why = models.TextField()
    examples = models.JSONField(default=list)
    evidence = models.FloatField(default=0)
    # Turned down, so that its like is not applied again unasked.
    holds = models.BooleanField(default=False)

    created_at = models.DateTimeField(default=timezone.now)
    applied_at = models.DateTimeField(null=True)
    version = models.PositiveIntegerField(null=True)
    ended_at = models.DateTimeField(null=True)
    ended_by = models.CharField(max_length=300, blank=True)
    ended_version = models.PositiveIntegerField(null=True)
    # The fields of `tuning.effects.Effect`, as last counted.
    counted = models.JSONField(null=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["state", "applied_at"]), models.Index(fields=["kind", "version"])]

    @classmethod
    def follow(cls, changes: NameChanges) -> None:
        for old, new in changes.routes.items():
            cls.objects.filter(route=old).update(route=new)
        for change in cls.objects.filter(kind=Kind.MODEL) if changes.models else ():
            change.old, change.new = (
                name and changes.models.get(name, name) for name in (change.old, change.new)
            )
            change.save(update_fields=["old", "new"])

    @classmethod
    def hide_examples(cls, hidden: set[str]) -> None:
        for change in cls.objects.only("examples") if hidden else ():
            if hidden.intersection(change.examples):
                change.examples = [text for text in change.examples if text not in hidden]
                change.save(update_fields=["examples"])

    @classmethod
    def forget(cls, conversation: Conversation) -> None:
        prompts = entries_of(conversation).values_list("preview", flat=True)
        cls.hide_examples(set(map(opening_of, prompts)))

    @property
    def setting(self) -> Setting:
        return Setting(self.kind, self.route, self.new if self.kind == Kind.UTTERANCE else "")

    @property
    def summary(self) -> str:
        if self.kind == Kind.UTTERANCE:
            shown = preview(self.new, "Redacted")
            return f"Example for {self.route}: “{shown.text.translate(_NO_DIRECTION)}{'…' * shown.cut}”"
        if self.kind == Kind.MODEL:
            return f"Preferred model of {self.route}: {self.old or 'by tier'} → {self.new}"
        name = f"Threshold of {self.route}" if self.route else "Default threshold"
        return f"{name} {self.start:g} → {self.new:g}"

    def end(self, state: State, by: str, *, holds: bool = True, version: int | None = None) -> None:
        self.state, self.holds = state, holds
        self.ended_at, self.ended_by, self.ended_version = timezone.now(), by, version
        self.save()


class Trial(models.Model):
    """The running of a change of kind "model"."""

    class Stage(models.TextChoices):
        FIRST_TURNS = "firstTurns"
        PROVING = "proving"
        # It passed, and waits for a person, who turned this model down before.
        PASSED = "passed"

    change = models.OneToOneField(Change, primary_key=True, on_delete=models.CASCADE, related_name="trial")
    incumbent = models.CharField(max_length=100)
    # A digest of the settings that it rests on. It ends when they change.
    premises = models.CharField(max_length=32)
    stage = models.CharField(max_length=10, choices=Stage, default=Stage.FIRST_TURNS)
    # [first activity id, id after the last or None, share] for each stretch in which it was served.
    periods = models.JSONField(default=list)

    turns = models.PositiveIntegerField(default=0)
    with_feedback = models.PositiveIntegerField(default=0)
    # Its share of turns with feedback minus the incumbent's, with the interval.
    difference = models.FloatField(null=True)
    low = models.FloatField(null=True)
    high = models.FloatField(null=True)

    @property
    def share(self) -> float:
        return self.periods[-1][2] if self.periods and self.periods[-1][1] is None else 0.0
