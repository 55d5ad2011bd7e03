from django.db import models
from django.utils import timezone

from evaluation.cases import Case
from routing.models import FollowsNames, NameChanges


class StoredSet(models.Model):
    class State(models.TextChoices):
        CURRENT = "current"
        REPLACED = "replaced"
        # Still being written, or held for one background run.
        TEMPORARY = "temporary"

    state = models.CharField(max_length=10, choices=State, default=State.TEMPORARY)
    actor = models.CharField(max_length=300)
    size = models.PositiveIntegerField(default=0)
    # Counts edits, so that a report can tell whether it is out of date.
    revision = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    replaced_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["state"], condition=models.Q(state="current"), name="one_current_set"
            )
        ]

    @property
    def stamp(self) -> str:
        return f"{self.pk}.{self.revision}"


class StoredCase(FollowsNames, models.Model):
    set = models.ForeignKey(StoredSet, on_delete=models.CASCADE, related_name="cases")
    digest = models.CharField(max_length=32)
    tier = models.PositiveSmallIntegerField()
    route = models.CharField(max_length=100, blank=True)
    # The route in lower case, which SQLite can compute for ASCII only.
    route_key = models.CharField(max_length=200, blank=True)
    local_only = models.BooleanField(default=False)
    sample = models.BooleanField(default=False)
    labelled_at = models.DateTimeField(default=timezone.now)
    note = models.TextField(blank=True)
    prompt = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["set", "digest"], name="one_label_a_prompt")]
        # Counting reads this alone, and none of the prompts.
        indexes = [models.Index(fields=["set", "sample", "local_only", "route_key"])]

    @classmethod
    def follow(cls, changes: NameChanges) -> None:
        """Cases that were local-only through their route stay so when it is deleted."""
        private = [name.lower() for name in changes.deleted_local_only]
        edited = cls.objects.filter(route_key__in=private).update(local_only=True)
        for old, new in changes.routes.items():
            edited += cls.objects.filter(route_key=old.lower()).update(route=new, route_key=new.lower())
        if edited:
            StoredSet.objects.update(revision=models.F("revision") + 1)

    @property
    def case(self) -> Case:
        return Case(self.prompt, self.tier, self.route or None, self.local_only, self.note, self.sample)


class Report(models.Model):
    """The latest result of each kind of run on the stored set."""

    kind = models.CharField(max_length=20, primary_key=True)
    result = models.JSONField()
    actor = models.CharField(max_length=300)
    config_version = models.PositiveIntegerField()
    # What it was made from: the settings that classify, and the set.
    settings_stamp = models.CharField(max_length=32)
    set_stamp = models.CharField(max_length=50, blank=True)
    # For "learn": the digests of the cases to add, by route.
    additions = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
