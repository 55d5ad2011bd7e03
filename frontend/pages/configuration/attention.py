"""The overview's card of what needs a person."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from frontend.pages.traffic.links import to_activity
from graders.models import Rollout
from graders.rollouts.watching import open_rollouts
from routing import activity
from routing.configuration import versions
from routing.configuration.concerns import concerns
from routing.usage import Period, Selection

# For each kind of concern: the button's label, then its page's URL name and arguments.
_REMEDIES = {
    "provider": ("Add a provider", "setup"),
    "embedder": ("Open the embeddings", "settings-section", "embeddings"),
    "budget": ("Open the budgets", "budgets"),
    "draft": ("Review the draft", "draft"),
}


def card(request: HttpRequest) -> dict[str, Any] | None:
    rows = []
    for concern in concerns(versions.current().config, timezone.now()):
        label, url_name, *arguments = _REMEDIES.get(concern.kind, ("Open the models", "models"))
        rows.append((concern, label, reverse(url_name, args=arguments)))
    activity.catch_up()
    selection = Selection(Period.named("24h", timezone.now()))
    today = selection.usage().total
    decided = open_rollouts().exclude(state=Rollout.State.RUNNING).select_related("agent").order_by("-id")
    if not (rows or decided or today.failed):
        return None
    return {
        "rows": rows,
        "rollouts": decided,
        "today": today,
        "failed_url": to_activity(selection, outcome="failed"),
    }
