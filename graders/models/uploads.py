from django.db import models
from django.utils import timezone


class UploadChunk(models.Model):
    """A piece of a file that waits to be imported. It is in the database so that any worker can read it."""

    upload = models.UUIDField(db_index=True)
    created_at = models.DateTimeField(default=timezone.now)
    data = models.BinaryField()
