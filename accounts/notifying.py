"""What members do about notices: dismiss them, and choose where they are sent."""

import uuid
from urllib.parse import urlsplit

from django.db import transaction
from django.utils import timezone

from accounts.audit import Actor, record
from core import notices, secrets
from core.errors import Conflict, Invalid
from core.models import Notice, Webhook
from core.outbound import LinkLocalAddress, refuse_link_local


@transaction.atomic
def dismiss(actor: Actor, notice_id: int, *, and_earlier: bool = False) -> None:
    """For the whole team. `and_earlier` leaves alone what has come since the member looked."""
    Notice.objects.get(pk=notice_id)
    chosen = notices.listed(dismissed=False).filter(**{"pk__lte" if and_earlier else "pk": notice_id})
    if count := chosen.update(dismissed_at=timezone.now()):
        record(actor, "notice.dismiss", str(notice_id), count=count)


@transaction.atomic
def set_webhook(actor: Actor, url: str, format: str, origin: str) -> Webhook:
    """`origin` is where the member has the portal open. Links use it unless there is a public address."""
    fields = {
        "encrypted_url": secrets.encrypt(url),
        "host": _host_of(url),
        "format": format,
        "portal_url": origin.rstrip("/"),
    }
    webhook, _ = Webhook.objects.update_or_create(pk=1, defaults=fields)
    record(actor, "webhook.set", webhook.host, format=format)
    return webhook


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        host = parts.hostname or ""
        refuse_link_local(host)
        is_whole = parts.scheme in ("http", "https") and parts.port != 0 and 0 < len(host) < 256
    except LinkLocalAddress as error:
        raise Invalid({"url": f"{error.strerror}."}) from None
    except ValueError:
        is_whole = False
    if not is_whole or not url.isprintable() or " " in url:
        raise Invalid({"url": "Write a full address that starts with https:// or http://."})
    return host


@transaction.atomic
def remove_webhook(actor: Actor) -> None:
    if webhook := Webhook.objects.first():
        webhook.delete()
        Notice.objects.filter(delivery=Notice.Delivery.WAITING).update(delivery=Notice.Delivery.NONE)
        record(actor, "webhook.remove", webhook.host)


@transaction.atomic
def send_test(actor: Actor) -> None:
    if not (webhook := Webhook.objects.first()):
        raise Conflict("No webhook is set.")
    notices.notify(notices.Kind.TEST, uuid.uuid4().hex, "An admin is checking that notices arrive here.")
    record(actor, "webhook.test", webhook.host)
