"""Approving failure categories, and mapping fail reviews to them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import transaction

from accounts import audit
from accounts.audit import Actor
from core.errors import Conflict, Invalid
from graders import backlog
from graders.agents import check_key
from graders.models import FAIL, Agent, Category, CriteriaVersion, Review, ReviewMapping

OVERALL = "overall"
MOST_CATEGORIES = 50
LONGEST_DEFINITION = 4000


@transaction.atomic
def approve_criteria(actor: Actor, agent: Agent, categories: Sequence[Mapping[str, Any]]) -> CriteriaVersion:
    """Each category is `{key, name, definition, critical}`. The new version starts with no mappings."""
    rows = _checked(categories)
    agent.lock()
    for grader in backlog.live_graders(agent):
        if not any(row.key == grader.key for row in rows):
            backlog.retire(grader, None)
    previous = agent.current_criteria()
    version = CriteriaVersion.objects.create(
        agent=agent, number=previous.number + 1 if previous else 1, approved_by=actor.name
    )
    for row in rows:
        row.version = version
    Category.objects.bulk_create(rows)
    audit.record(
        actor, "criteria.approve", agent.name, version=version.number, keys=[row.key for row in rows]
    )
    return version


def _checked(categories: Sequence[Mapping[str, Any]]) -> list[Category]:
    if not 1 <= len(categories) <= MOST_CATEGORIES:
        raise Invalid({"categories": f"Give from 1 to {MOST_CATEGORIES} categories."})
    rows: dict[str, Category] = {}
    for index, category in enumerate(categories):
        place = f"categories[{index}]"
        key, name, definition = (
            str(category.get(part) or "").replace("\r\n", "\n").strip()
            for part in ("key", "name", "definition")
        )
        check_key(f"{place}.key", key)
        if key.lower() == OVERALL:
            raise Invalid({f"{place}.key": f'"{OVERALL}" stands for all categories together.'})
        if key.lower() in rows:
            raise Invalid({f"{place}.key": f'Two categories have the key "{key}".'})
        for part, text, longest in (("name", name, 200), ("definition", definition, LONGEST_DEFINITION)):
            if not 0 < len(text) <= longest:
                raise Invalid({f"{place}.{part}": f"Write from 1 to {longest:,} characters."})
        critical = bool(category.get("critical"))
        rows[key.lower()] = Category(key=key, name=name, definition=definition, critical=critical)
    return list(rows.values())


def known_keys(version: CriteriaVersion, named: Iterable[str]) -> list[str]:
    """The keys of the categories so named, by key or name in any letter case, in the version's order."""
    categories = list(version.categories.all())
    spellings = {one.name.casefold(): one.key for one in categories} | {
        one.key.casefold(): one.key for one in categories
    }
    chosen = set()
    for name in named:
        if name.casefold() not in spellings:
            raise Invalid({"categories": f'Criteria version {version.number} has no category "{name[:80]}".'})
        chosen.add(spellings[name.casefold()])
    return [one.key for one in categories if one.key in chosen]


@transaction.atomic
def correct_mapping(actor: Actor, review: Review, keys: Iterable[str]) -> ReviewMapping:
    """A person's mapping of one review under the current criteria."""
    review.agent.lock()
    review.refresh_from_db(fields=["verdict"])
    version = review.agent.current_criteria()
    if version is None:
        raise Conflict("Approve criteria before mapping reviews to them.")
    if review.verdict != FAIL:
        raise Conflict("Only a fail is mapped to failure categories.")
    keys = known_keys(version, keys)
    store_mappings(version, {review.pk: keys}, actor.name, by_model=False)
    audit.record(actor, "review.map", review.agent.name, review=review.pk, version=version.number, keys=keys)
    return version.mappings.get(review=review)


def store_mappings(
    version: CriteriaVersion, keys_by_review: Mapping[int, Sequence[str]], mapped_by: str, *, by_model: bool
) -> int:
    """Call inside an audited transaction, with some hundreds of reviews. Returns how many were stored.

    Skips reviews that are gone or no longer fails and, for a model, those that a person has mapped.
    """
    reviews = Review.objects.filter(agent_id=version.agent_id, verdict=FAIL, pk__in=list(keys_by_review))
    if by_model:
        reviews = reviews.exclude(pk__in=version.mappings.filter(by_model=False).values("review"))
    rows = [
        ReviewMapping(
            version=version,
            review_id=pk,
            keys=list(keys_by_review[pk]),
            by_model=by_model,
            mapped_by=mapped_by,
        )
        for pk in reviews.values_list("pk", flat=True)
    ]
    ReviewMapping.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["version", "review"],
        update_fields=["keys", "by_model", "mapped_by", "mapped_at"],
    )
    return len(rows)
