from typing import TYPE_CHECKING

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone

if TYPE_CHECKING:
    from graders.models.criteria import CriteriaVersion

NAME = RegexValidator(
    r"\A[A-Za-z0-9][A-Za-z0-9._-]*\Z",
    "Use letters, digits, dots, hyphens and underscores, and start with a letter or digit.",
)


class Agent(models.Model):
    """An application whose conversations are graded."""

    name = models.CharField(max_length=64, unique=True, validators=[NAME])
    # [{"key": "resolved", "good": true}]. `good` says whether a yes is the good result.
    outcomes = models.JSONField(default=list, blank=True)
    held_out_share = models.FloatField(default=0.5, validators=[MinValueValidator(0), MaxValueValidator(1)])
    # Conversations that have the same value under this metadata key fall in the same split.
    split_key = models.CharField(max_length=100, blank=True)
    # How many production conversations a model may judge in a month.
    allowance = models.PositiveIntegerField(default=10_000, validators=[MaxValueValidator(2**31 - 1)])
    sample_rate = models.FloatField(default=1.0, validators=[MinValueValidator(0), MaxValueValidator(1)])
    # The first keys seen in its conversations' metadata, kept here so that no page has to scan for them.
    metadata_keys = models.JSONField(default=list, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def outcome_keys(self) -> list[str]:
        return [outcome["key"] for outcome in self.outcomes]

    def current_criteria(self) -> "CriteriaVersion | None":
        return self.criteria_versions.order_by("-number").first()

    def lock(self) -> None:
        """Makes this agent's writers take turns until the transaction ends, and reloads its fields."""
        self.refresh_from_db(from_queryset=Agent.objects.select_for_update(no_key=True))
