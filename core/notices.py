"""Tells the team of an event, once: in the portal and, if one is set, through the webhook."""

import hashlib

from django.db import transaction
from django.db.models import QuerySet

from core import webhook
from core.models import Notice, Webhook

Kind = Notice.Kind


@transaction.atomic
def notify(kind: Kind, key: str, text: str, link: str = "") -> None:
    """Does nothing if this `kind` and `key` have been told already. `link` is a path in the portal.

    Every member reads `text`, and it may leave the installation: keep prompts and transcripts out of it.
    """
    digest = hashlib.sha256(key.encode()).hexdigest()
    if Notice.objects.filter(kind=kind, key=digest).exists():
        return
    delivery = Notice.Delivery.WAITING if Webhook.objects.exists() else Notice.Delivery.NONE
    Notice.objects.get_or_create(
        kind=kind, key=digest, defaults={"text": text.replace("\0", ""), "link": link, "delivery": delivery}
    )
    webhook.wake()


def listed(*, dismissed: bool | None = None) -> QuerySet[Notice]:
    notices = Notice.objects.order_by("-id")
    return notices if dismissed is None else notices.filter(dismissed_at__isnull=not dismissed)
