from datetime import timedelta

from django.utils import timezone

from core.schedule import every
from routing.models import UsageTotal, WarmConversation

HOURLY_TOTALS_KEPT = timedelta(days=8)


@every(3600)
def forget_expired() -> None:
    now = timezone.now()
    WarmConversation.objects.filter(expires_at__lt=now).delete()
    UsageTotal.objects.filter(span=UsageTotal.Span.HOUR, start__lt=now - HOURLY_TOTALS_KEPT).delete()
