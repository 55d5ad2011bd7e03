from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    from graders.models.conversations import Conversation


class Immutable(models.Model):
    class Meta:
        abstract = True

    def save(self, *args: Any, **options: Any) -> None:
        """Saving a row a second time is an integrity error."""
        super().save(*args, **{**options, "force_insert": True})


class QuotesConversations:
    """For a model that copies a conversation's text, or its reviews', where no foreign key cascades to it."""

    @classmethod
    def forget(cls, conversation: "Conversation") -> None:
        """Runs in the deleting transaction. Removes the copies, or raises `Conflict` to say what keeps one."""
        raise NotImplementedError
