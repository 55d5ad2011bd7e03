"""Stored activity and feedback, for tests that need more history than is worth sending through the gateway."""

from itertools import count
from random import Random
from time import time

from feedback import recording
from feedback.models import Feedback, Kind
from routing import activity

_serial, _endings = count(), Random(0)


def store_turns(number=1, *, failed=0, kind=Kind.RETRIED, ago=60, **columns):
    """Stores answered decisions of the router, of which the first `failed` drew feedback. Returns their ids."""
    moment = time() - ago
    usual = {
        "created_at": moment,
        "client": "app",
        "protocol": "chat",
        "config_version": 1,
        "preview": "a stored prompt",
        "route": "snippets",
        "tier": 2,
        "reason": "SemanticMatch",
        "by_router": True,
        "model": "t2",
        "connector": "cloud",
        "model_tier": 2,
        "outcome": "answered",
        "status": 200,
    }
    ids = [
        f"{int(moment * 1e6):014x}{next(_serial):014x}{_endings.getrandbits(16):04x}" for _ in range(number)
    ]
    activity.store([usual | columns | {"id": one} for one in ids])
    for one in ids[:failed]:
        recording.record(one, kind, "For a test.")
    return ids


def id_of(response):
    return response.headers["x-prompt-route-id"]


def feedback_on(response):
    """The tier that each kind of feedback on this gateway reply asks for."""
    activity.catch_up()
    return dict(Feedback.objects.filter(activity_id=id_of(response)).values_list("kind", "needed_tier"))
