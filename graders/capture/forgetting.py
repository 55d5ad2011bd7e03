"""Takes a captured conversation's text out of what the router kept of its requests."""

from django.db.models import Q, QuerySet

from evaluation import what_if
from feedback.models import Grading, WaitingAnswer
from graders.models import CapturedTurn, Conversation
from routing.models import Activity

_GONE = "Deleted with its conversation."


def own_request_ids(conversation: Conversation) -> list[str]:
    own = CapturedTurn.objects.filter(capture__conversation=conversation, inherited=False)
    return list(own.values_list("request_id", flat=True))


def entries_of(conversation: Conversation) -> QuerySet[Activity]:
    """Failed and cancelled requests are not captured, so those are found by the router's key for it."""
    ids = own_request_ids(conversation)
    keys = Activity.objects.filter(id__in=ids).exclude(conversation="").values_list("conversation", flat=True)
    unanswered = Q(conversation__in=set(keys)) & ~Q(outcome=Activity.Outcome.ANSWERED)
    return Activity.objects.filter(Q(id__in=ids) | unanswered)


def forget_requests(conversation: Conversation) -> None:
    entries = list(entries_of(conversation).defer("preview"))
    if not entries:
        return
    for entry in entries:
        # A provider's error may quote the prompt.
        entry.preview, entry.preview_cut, entry.error = "", True, entry.error and _GONE
        for failover in entry.details.get("failovers", ()):
            failover["error"] = _GONE
    Activity.objects.bulk_update(entries, ["preview", "preview_cut", "error", "details"], batch_size=100)
    ids = [entry.id for entry in entries]
    WaitingAnswer.objects.filter(pk__in=ids).delete()
    Grading.objects.filter(pk__in=ids).exclude(grade=None).update(note="")
    what_if.forget_result()
