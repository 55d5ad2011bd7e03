"""A stored configuration, labels and feedback for tuning, on the hashing embedder."""

import random

from django.utils import timezone

from evaluation import Case, sets
from routing.configuration import versions
from routing.vectors import classifier_for
from tests.support.installation import CLASSIFICATION, ROUTES, TESTER, ladder
from tests.support.traffic import store_turns
from tuning import runs
from tuning.models import Change

_FILLERS = [
    f"{a}{b}{c}" for a in ("kro", "zim", "pul", "vex") for b in ("ba", "du", "fi", "go") for c in "lmnrt"
]


def configure(*, routes=ROUTES, threshold=0.9, middleware=None, sections=None, **tuning):
    """With this threshold, little but a route's own utterance matches. Three labels are enough."""
    document = CLASSIFICATION | ladder("http://127.0.0.1:9/v1") | {"Middleware": middleware or {}}
    document |= {"Routes": routes, "DefaultSimilarityThreshold": threshold}
    document |= {"Tuning": {"MinimumPrompts": 3} | tuning} | (sections or {})
    return versions.apply(TESTER, document, source="api")


def edit(**sections):
    """A person's change to the current configuration."""
    return versions.edit(TESTER, lambda config: config.replace(**sections), source="portal")


def edit_route(name, /, **fields):
    return edit(routes=[r.model_copy(update=fields) if r.name == name else r for r in config().routes])


def edit_tuning(**fields):
    return edit(tuning=config().tuning.model_copy(update=fields))


def config():
    return versions.current().config


def route(name):
    return next(one for one in config().routes if one.name == name)


def threshold():
    return config().default_similarity_threshold


def near(utterance, count, low=0.6, high=0.8, seed=0):
    """Prompts that score from `low` to `high` against the utterance's route."""
    classifier, draw, found = classifier_for(config()), random.Random(seed), {}
    for _ in range(20_000):
        prompt = " ".join([utterance, *draw.sample(_FILLERS, draw.randint(1, 11))])
        if len(prompt) <= 160 and low <= classifier.classify(prompt).similarity < high:
            found[prompt] = None
        if len(found) == count:
            return list(found)
    raise AssertionError(f"no prompts score from {low} to {high}")


def label(prompts, tier, route=None, **fields):
    sets.add(TESTER, [Case(prompt, tier, route, **fields) for prompt in prompts])


def fell_back(prompts, *, failed=1, turns=1, **columns):
    """Turns that matched nothing and got tier 3."""
    usual = {"route": "", "reason": "NoMatchFallback", "tier": 3, "model": "t3", "model_tier": 3}
    for prompt in prompts:
        store_turns(turns, failed=failed, preview=prompt, **usual | columns)


def run():
    return runs.run_now(TESTER)


def changes(state=None, **filters):
    """Oldest first."""
    return list(Change.objects.filter(**filters, **({"state": state} if state else {})).order_by("id"))


def age_holds(delta):
    Change.objects.exclude(ended_at=None).update(ended_at=timezone.now() - delta)
