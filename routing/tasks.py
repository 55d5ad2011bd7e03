from datetime import timedelta

from django.utils import timezone

from core.notices import Kind, notify
from core.schedule import every
from routing import budgets
from routing.configuration import versions
from routing.models import UsageTotal, WarmConversation

HOURLY_TOTALS_KEPT = timedelta(days=8)


@every(3600)
def forget_expired() -> None:
    now = timezone.now()
    WarmConversation.objects.filter(expires_at__lt=now).delete()
    UsageTotal.objects.filter(span=UsageTotal.Span.HOUR, start__lt=now - HOURLY_TOTALS_KEPT).delete()


@every(15)
def watch_budgets() -> None:
    """In each period, a budget is told of once at the warning and once when it is spent."""
    for standing in budgets.standings(versions.current().config.budgets, timezone.now()):
        if standing.used and standing.share >= budgets.WARNING_SHARE:
            is_spent = standing.share >= 1
            used = "Nothing is left" if is_spent else f"{int(standing.share * 100)}% is used"
            text = f"{used} of {standing}. It starts again on {standing.resets_at:%Y-%m-%d} (UTC)."
            notify(Kind.BUDGET, f"{standing} {standing.resets_at} {is_spent}", text, "/budgets")
