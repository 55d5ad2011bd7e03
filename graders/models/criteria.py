from django.db import models
from django.utils import timezone

from graders.models.agents import Agent
from graders.models.base import Immutable
from graders.models.reviews import Review


class CriteriaVersion(Immutable):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="criteria_versions")
    number = models.PositiveIntegerField()
    approved_by = models.CharField(max_length=300)
    approved_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="one_criteria_per_number")]

    @property
    def category_keys(self) -> list[str]:
        return [category.key for category in self.categories.all()]


class Category(Immutable):
    version = models.ForeignKey(CriteriaVersion, models.CASCADE, related_name="categories")
    key = models.CharField(max_length=64)
    name = models.CharField(max_length=200)
    definition = models.TextField()
    critical = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["version", "key"], name="one_category_per_key")]


class ReviewMapping(models.Model):
    """The categories that a fail review shows, under one criteria version. No keys: it fits none of them."""

    version = models.ForeignKey(CriteriaVersion, models.CASCADE, related_name="mappings", db_index=False)
    review = models.ForeignKey(Review, models.CASCADE, related_name="mappings")
    keys = models.JSONField(default=list)
    # A model's mapping never replaces a person's.
    by_model = models.BooleanField(default=False)
    mapped_by = models.CharField(max_length=300)
    mapped_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "review"], name="one_mapping_per_review")]
