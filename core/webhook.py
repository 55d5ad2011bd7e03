"""Delivers notices to the webhook, at least once."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from html import escape
from typing import Any

import aiohttp
from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from core import jobs, outbound, secrets
from core.errors import Refused
from core.models import Job, Notice, Webhook

JOB = "deliver-notices"
RETRY_SECONDS = (30, 120, 600, 3600, 6 * 3600)
_TIMEOUT_SECONDS = 10
_MOST_IN_A_JOB = 20
# Slack takes one message a second.
_PAUSE_SECONDS = 1


def message(notice: Notice, webhook: Webhook) -> dict[str, Any]:
    url = (settings.PUBLIC_URL or webhook.portal_url) + (notice.link or "/notices")
    if webhook.format == Webhook.Format.SLACK:
        # Slack reads &, < and > as markup, which could mention a whole channel.
        text = escape(f"{notice.get_kind_display()}: {notice.text}", quote=False)
        return {"text": f"{text}\n<{escape(url, quote=False)}|Open in Turnout>"}
    return {
        "id": notice.pk,
        "kind": notice.kind,
        "text": notice.text,
        "url": url,
        "createdAt": notice.created_at.isoformat(),
    }


def _due() -> QuerySet[Notice]:
    waiting = Notice.objects.filter(delivery=Notice.Delivery.WAITING)
    return waiting.filter(next_attempt_at__lte=timezone.now()).order_by("id")


def wake() -> None:
    if _due().exists():
        with suppress(jobs.AlreadyRunning):
            jobs.start(JOB, "notices", subject="all")


@jobs.kind(JOB)
def _deliver_due(run: jobs.Run) -> None:
    Job.objects.filter(kind=JOB).exclude(state__in=Job.UNFINISHED).delete()
    for count in range(_MOST_IN_A_JOB):
        notice, webhook = _due().first(), Webhook.objects.first()
        if not (notice and webhook):
            return
        pause = _PAUSE_SECONDS if count and webhook.format == Webhook.Format.SLACK else 0
        error, may_pass = asyncio.run(_post(webhook, message(notice, webhook), pause))
        notice.attempts, notice.delivery_error = notice.attempts + 1, error
        if may_pass and notice.attempts <= len(RETRY_SECONDS):
            notice.next_attempt_at = timezone.now() + timedelta(seconds=RETRY_SECONDS[notice.attempts - 1])
        else:
            notice.delivery = Notice.Delivery.FAILED if error else Notice.Delivery.DELIVERED
        notice.save(update_fields=["attempts", "delivery", "delivery_error", "next_attempt_at"])


async def _post(webhook: Webhook, body: dict[str, Any], pause: float) -> tuple[str, bool]:
    """What went wrong, and whether that may pass. An exception's own words could quote the address."""
    await asyncio.sleep(pause)
    try:
        url = secrets.decrypt(webhook.encrypted_url)
        async with (
            outbound.Client(_TIMEOUT_SECONDS) as client,
            client.request("POST", url, json=body) as reply,
        ):
            status = reply.status
    except Refused as error:
        return f"The address cannot be read: {error}.", False
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return f"{webhook.host} could not be reached ({type(error).__name__}).", True
    if 200 <= status < 300:
        return "", False
    return f"{webhook.host} answered {status}.", status in (408, 429) or status >= 500
