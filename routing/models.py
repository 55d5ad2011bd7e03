from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from django.db import models
from django.utils import timezone

from routing.configuration.document import Configuration, parse


@lru_cache(maxsize=8)
def _parsed(document: str) -> Configuration:
    return parse(orjson.loads(document))


class StoredConfiguration(models.Model):
    # Text, because PostgreSQL's JSON type reorders keys, and the order of ModelAliases matters.
    document = models.TextField()
    actor = models.CharField(max_length=300)

    class Meta:
        abstract = True

    @property
    def config(self) -> Configuration:
        return _parsed(self.document)


class ConfigVersion(StoredConfiguration):
    number = models.PositiveIntegerField(primary_key=True)
    source = models.CharField(max_length=30)
    reason = models.TextField(blank=True)
    changes = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-number"]

    def save(self, **options: Any) -> None:
        """History is immutable: saving a version a second time is an integrity error."""
        options["force_insert"] = True
        super().save(**options)

    @property
    def diff(self) -> list[dict[str, Any]]:
        """`{path, old, new}` for each setting that differs from the version before, with keys masked."""
        return orjson.loads(self.changes)


class ConfigDraft(StoredConfiguration):
    """The team's one draft."""

    base = models.ForeignKey(ConfigVersion, on_delete=models.PROTECT, related_name="+")
    updated_at = models.DateTimeField(auto_now=True)


class Activity(models.Model):
    """One request: how it was routed, and its usage record."""

    class Outcome(models.TextChoices):
        ANSWERED = "answered"
        CANCELLED = "cancelled"
        FAILED = "failed"

    # Sorts by the time the request arrived; see `routing.activity.first_id_at`.
    id = models.CharField(primary_key=True, max_length=32)
    created_at = models.DateTimeField()
    # The gateway key's name, or one such as "(judge)" for Turnout's own calls.
    client = models.CharField(max_length=100)
    protocol = models.CharField(max_length=20)
    requested_model = models.CharField(max_length=100, blank=True)
    streamed = models.BooleanField(default=False)
    config_version = models.PositiveIntegerField()

    preview = models.TextField(blank=True)
    preview_cut = models.BooleanField(default=False)
    preview_masked = models.BooleanField(default=False)

    route = models.CharField(max_length=100, blank=True)
    tier = models.PositiveSmallIntegerField(null=True)
    reason = models.CharField(max_length=30, blank=True)
    similarity = models.FloatField(null=True)
    complexity = models.FloatField(null=True)
    local_only = models.BooleanField(default=False)
    # False when the client chose the model, and for its housekeeping.
    by_router = models.BooleanField(default=False)
    has_tools = models.BooleanField(default=False)
    conversation = models.CharField(max_length=12, blank=True)
    first_turn = models.BooleanField(default=False)
    # For a turn that returns tool results: the id of the turn that started the task.
    task = models.CharField(max_length=32, blank=True)

    model = models.CharField(max_length=100, blank=True)
    connector = models.CharField(max_length=100, blank=True)
    model_tier = models.PositiveSmallIntegerField(null=True)
    selection = models.TextField(blank=True)
    sticky = models.BooleanField(default=False)
    degraded = models.BooleanField(default=False)
    trial = models.BooleanField(default=False)

    outcome = models.CharField(max_length=10, choices=Outcome)
    status = models.PositiveSmallIntegerField()
    error = models.TextField(blank=True)
    first_output_ms = models.PositiveIntegerField(null=True)
    duration_ms = models.PositiveIntegerField(default=0)

    # All input, of which the cache reads and writes are parts.
    input_tokens = models.BigIntegerField(default=0)
    cache_read_tokens = models.BigIntegerField(default=0)
    cache_write_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    # Input that was not read from a cache, and would have been if one caching model served every turn.
    lost_cache_tokens = models.BigIntegerField(default=0)
    usage_estimated = models.BooleanField(default=False)
    cost = models.FloatField(default=0)

    # Each only where it applies. scores: [[route, score]]; prices: {input, output, cacheRead, cacheWrite};
    # failovers: [{model, error}]; unreliable: [model]; dropped: [field];
    # localOnly: {cause, origins, route, score}.
    details = models.JSONField(default=dict)

    class Meta:
        indexes = [
            models.Index(fields=["route", "id"]),
            models.Index(fields=["model", "id"]),
            models.Index(fields=["client", "id"]),
            models.Index(fields=["reason", "id"]),
            models.Index(fields=["tier", "id"]),
            models.Index(fields=["conversation", "id"]),
            *(
                models.Index(fields=["id"], condition=models.Q(**{flag: True}), name=f"activity_{flag}")
                for flag in ("local_only", "degraded", "trial", "sticky")
            ),
            models.Index(
                fields=["outcome", "id"], condition=~models.Q(outcome="answered"), name="unanswered"
            ),
        ]


class UsageTotal(models.Model):
    """Activity summed by hour and by day (UTC), in the transaction that stores it. Filter on `span`."""

    class Span(models.TextChoices):
        HOUR = "hour"
        DAY = "day"

    span = models.CharField(max_length=4, choices=Span)
    start = models.DateTimeField()
    client = models.CharField(max_length=100)
    model = models.CharField(max_length=100, blank=True)
    connector = models.CharField(max_length=100, blank=True)
    route = models.CharField(max_length=100, blank=True)

    requests = models.BigIntegerField(default=0)
    failed = models.BigIntegerField(default=0)
    estimated = models.BigIntegerField(default=0)
    # Turns that the router decided, without the tool-result turns that followed them.
    decisions = models.BigIntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    cache_read_tokens = models.BigIntegerField(default=0)
    cache_write_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    lost_cache_tokens = models.BigIntegerField(default=0)
    duration_ms = models.BigIntegerField(default=0)
    cost = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["span", "start", "client", "model", "connector", "route"], name="one_usage_total"
            )
        ]


class NameChanges(NamedTuple):
    """The new name for each old one, and the local-only routes that no local-only route succeeds."""

    routes: dict[str, str]
    models: dict[str, str]
    deleted_local_only: list[str]


class FollowsNames:
    """For a model that refers to the configuration's routes or models by name."""

    @classmethod
    def follow(cls, changes: NameChanges) -> None:
        raise NotImplementedError


class Renaming(models.Model):
    """Activity and usage stay under an old name, and budgets and tuning have to find them there."""

    scope = models.CharField(max_length=10)
    old = models.CharField(max_length=100)
    new = models.CharField(max_length=100)
    created_at = models.DateTimeField(default=timezone.now)


class LocalOnlyMark(models.Model):
    """The hash of a conversation, a client's session or a message that must stay on local models."""

    digest = models.BigIntegerField()
    # For a message: the hash of its opening and its length, by which it is found inside other text.
    opening = models.BigIntegerField(null=True)
    length = models.PositiveIntegerField(null=True)
    # The id of the request that it stems from, whose activity entry may be gone.
    origin = models.CharField(max_length=32, default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["origin", "digest"], name="one_mark_an_origin")]


class WarmConversation(models.Model):
    """The state of a conversation with a warm prompt cache, kept so that a restart does not lose it."""

    key = models.CharField(primary_key=True, max_length=32)
    state = models.JSONField()
    expires_at = models.DateTimeField(db_index=True)


class SteeringList(models.Model):
    """Plain data that the layers above hand to the router; see `routing.steering`."""

    name = models.CharField(primary_key=True, max_length=30)
    items = models.JSONField()


class EmbeddedText(models.Model):
    # Of the embedder's identity and the text together.
    digest = models.CharField(primary_key=True, max_length=32)
    vector = models.BinaryField()
    used_on = models.DateField(default=timezone.localdate, db_index=True)
