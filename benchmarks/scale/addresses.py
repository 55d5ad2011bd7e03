"""Every address that answers a GET, from the URL map, and awkward filters for the lists."""

import re
from collections.abc import Iterator
from typing import Any

from django.urls import URLResolver, get_resolver

from benchmarks.scale.fill_agent import AGENT, GRADED
from benchmarks.scale.texts import route_name
from core.models import Job
from evaluation import sets
from graders.models import Review, Rollout
from routing.configuration import versions
from routing.models import Activity

# These ask a provider, or are part of signing in. The commands time an agent's exports.
_LEFT_OUT = re.compile(r"/(sso|welcome/|models/setup/|api/connectors/.*/models)|/export/")

_SEARCHES = """
route=topic-1 route=rare route=none model=large model=rare key=app-1 key=rare reason=SemanticMatch
reason=RetryEscalation tier=4 tier=5 outcome=answered outcome=failed outcome=cancelled flag=sticky flag=trial
flag=local-only flag=degraded conversation=rare feedback=any feedback=Retried feedback=EmptyReply feedback=graded
feedback=ThumbsUp q=summar q=nowhere route=topic-0&model=large key=app-1&route=rare until=2020-01-01T00:00
feedback=any&model=rare feedback=any&outcome=failed tier=4&outcome=answered&q=nowhere&flag=sticky&key=app-1
"""
_CONVERSATIONS = """
q=no+such+words q=c-7 metadata=plan%3Dnone status=disputed status=unreviewed outcome=resolved%3Dunknown
status=reviewed&split=heldOut&outcome=resolved%3Dunknown q=no+such+words&outcome=refunded%3Dyes
"""
_VERDICTS = "state=fail state=noVerdict"
# By the end of an address, for the page and for the API.
_FILTERS = {
    "/activity": _SEARCHES,
    "/usage": "period=24h period=7d period=365d&by=key key=app-1&route=topic-1 model=rare",
    "/savings": "period=365d",
    "/audit": "actor=nobody action=key.create",
    "/evaluate/set": "q=nowhere",
    f"{AGENT}/conversations": _CONVERSATIONS,
    f"{AGENT}/reviews": "q=nowhere category=_unmapped category=rude reviewer=reviewer-2&verdict=fail",
    f"{AGENT}/review": "second=on",
    f"{AGENT}/queue": "secondOpinion=true",
    f"{AGENT}/verdicts": f"{_VERDICTS} grader=rude conversation=c-7",
    "/rude/verdicts": _VERDICTS,
    "/calibration": "stratify=plan stratify=customer",
}


def _examples() -> dict[str, list[Any]]:
    """What stands for a parameter, by the part of the address before it."""
    reviewed = Review.objects.select_related("conversation").earliest("pk").conversation
    return {
        "activity": [Activity.objects.latest("id").pk],
        "agents": [AGENT],
        "graders": [GRADED[0]],
        f"api/agents/{AGENT}/conversations": [reviewed.external_id],
        "conversations": [reviewed.pk],
        "review": [reviewed.pk],
        "rollouts": [Rollout.objects.get().pk],
        # Version 2 added every route.
        **dict.fromkeys(("versions", "changes"), (2, versions.current().number)),
        **dict.fromkeys(("routes", "routes/edit"), (route_name(0),)),
        **dict.fromkeys(("models", "models/edit"), ("tiny",)),
        **dict.fromkeys(("connectors", "connectors/edit"), ("synthetic",)),
        "budgets/edit": [0],
        "settings": ["routing", "tuning"],
        "reports": ["evaluate", "health"],
        "cases": [sets.current().cases.earliest("pk").digest],
        "jobs": [Job.objects.latest("created_at").pk],
        **dict.fromkeys(("keys", "members"), (1,)),
    }


def _readable(patterns: list[Any], prefix: str) -> Iterator[str]:
    for one in patterns:
        if isinstance(one, URLResolver):
            yield from _readable(one.url_patterns, f"{prefix}{one.pattern}")
        elif hasattr(one.callback.view_class, "get"):
            yield f"{prefix}{one.pattern}"


def _filled(pattern: str, examples: dict[str, Any]) -> Iterator[str]:
    if not (found := re.search(r"/<.*?>", pattern)):
        yield pattern
        return
    before, after = pattern[: found.start()], pattern[found.end() :]
    fitting = [name for name in examples if before.endswith(f"/{name}")]
    if not fitting:
        raise LookupError(f"{__name__} has no example for {pattern}.")
    for example in examples[max(fitting, key=len)]:
        yield from _filled(f"{before}/{example}{after}", examples)


def addresses() -> Iterator[tuple[str, str]]:
    """Each with a name that is the same at every size."""
    examples = _examples()
    for pattern in _readable(get_resolver().url_patterns, "/"):
        for number, address in enumerate(() if _LEFT_OUT.search(pattern) else _filled(pattern, examples)):
            name = re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", pattern) + (f" ({number + 1})" if number else "")
            yield f"`{name}`", address
            filters = next((text for end, text in _FILTERS.items() if address.endswith(end)), "")
            yield from ((f"`{name}?{query}`", f"{address}?{query}") for query in filters.split())
