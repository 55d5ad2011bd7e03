from django.conf import settings
from django.db import models
from django.utils import timezone

from graders.models.agents import Agent
from graders.models.conversations import Conversation

PASS, FAIL = "pass", "fail"


class Review(models.Model):
    """One person's verdict on the first `turns` messages of a conversation. No model writes one."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="reviews")
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="reviews", db_index=False)
    turns = models.PositiveIntegerField()
    # A member's email address, or the name that an import gave.
    reviewer = models.CharField(max_length=254)
    # Set only if the member wrote it in person. An import never replaces such a review.
    member = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="reviews")
    verdict = models.CharField(max_length=4, choices=[(PASS, "Pass"), (FAIL, "Fail")])
    # False once the verdict has been changed while others' verdicts were there to see.
    blind = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)
    codes = models.JSONField(default=list)
    critique = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["conversation", "reviewer", "turns"], name="one_review_each")
        ]
        indexes = [models.Index(fields=["agent", "reviewer"])]
