"""Takes back local-only marks that were made by mistake."""

from django.db import transaction

from accounts import audit
from accounts.audit import Actor
from core.errors import Conflict
from routing import activity, searching, steering
from routing.configuration import versions
from routing.models import Activity, LocalOnlyMark


def standing_origins(entry: Activity) -> list[str]:
    """The requests whose marks kept this one local, and have not been lifted."""
    origins = entry.details.get("localOnly", {}).get("origins")
    return sorted(set(origins) - steering.load().lifted) if origins else []


def lift(actor: Actor, activity_id: str) -> list[str]:
    """Lifts every mark that stems from those requests, and returns their ids. What came up later stays marked."""
    activity.catch_up()
    with transaction.atomic():
        versions.lock()
        if not (origins := standing_origins(searching.entry(activity_id))):
            raise Conflict("No mark keeps this request local.")
        LocalOnlyMark.objects.filter(origin__in=origins).delete()
        steering.publish_lifted(steering.load().lifted.union(origins))
        audit.record(actor, "local_only.lift", activity_id, origins=origins)
    return origins
