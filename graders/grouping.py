"""Grouping failures into proposed categories, approving them, and mapping reviews again."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core import jobs
from core.errors import Conflict
from core.models import Job
from graders import criteria
from graders.asking import Asker, choose_model
from graders.categorizing import Categorizer, Critique
from graders.models import FAIL, Agent, CriteriaVersion, Proposal, Review
from routing.configuration.document import Model

GROUP, MAP, CLIENT = "group-failures", "map-reviews", "(grouping)"


def fail_reviews(agent: Agent) -> QuerySet[Review]:
    """Those that there is something to go by in, and that saw their conversation's last reviewed turn."""
    reviews = agent.reviews.filter(verdict=FAIL, turns=F("conversation__reviewed_turns"))
    return reviews.exclude(critique="", codes=[])


def unmapped(version: CriteriaVersion) -> QuerySet[Review]:
    return fail_reviews(version.agent).exclude(pk__in=version.mappings.values("review"))


def proposal_of(agent: Agent) -> Proposal | None:
    return Proposal.objects.filter(agent=agent).first()


@transaction.atomic
def start_grouping(actor: Actor, agent: Agent, model: str | None = None) -> Job:
    chosen, build = choose_model(model), fail_reviews(agent).filter(conversation__held_out=False)
    if not build.exists():
        raise Conflict(
            "There is nothing to group yet. Categories come from fail reviews of build conversations that "
            "have a critique or open codes."
        )
    if not _readable(build, chosen).exists():
        raise Conflict(
            f"All these critiques are of local-only conversations, and {chosen.name} is not local."
        )
    audit.record(actor, "grouping.start", agent.name, model=chosen.name)
    return jobs.start(GROUP, actor.name, {"agent": agent.pk, "model": chosen.name}, subject=str(agent.pk))


@jobs.kind(GROUP, long=True)
def _group(run: jobs.Run) -> dict[str, Any]:
    agent, model = Agent.objects.get(pk=run.arguments["agent"]), choose_model(run.arguments["model"])
    reviews = fail_reviews(agent)
    state = run.checkpoint or {"at": timezone.now().isoformat(), "notes": [], "mappings": {}}
    with Asker(CLIENT) as asker:
        categorizer = Categorizer(asker, model)
        if "categories" not in state:
            state["categories"] = categorizer.propose(
                _critiques(reviews.filter(conversation__held_out=False), model)
            )
            if lost := categorizer.critiques_lost:
                state["notes"].append(
                    f"The proposal leaves out {lost:,} critiques. {categorizer.last_problem}"
                )
        # Held-out critiques are read only from here on, when the categories are fixed.
        critiques = _critiques(reviews, model)
        waiting = [one for one in critiques if str(one.review) not in state["mappings"]]
        run.progress(len(critiques) - len(waiting), len(critiques), checkpoint=state)
        saved = len(state["mappings"])
        for found in categorizer.mappings(waiting, state["categories"]):
            state["mappings"] |= {str(review): keys for review, keys in found.items()}
            # A checkpoint holds all mappings so far, so it is written a hundred times at most.
            if (done := len(state["mappings"])) - saved >= len(critiques) / 100:
                run.progress(saved := done, max(done, len(critiques)), checkpoint=state)

    mappings = {review: keys for review, keys in state["mappings"].items() if keys is not None}
    failed, withheld = len(state["mappings"]) - len(mappings), reviews.count() - len(critiques)
    notes = state["notes"] + _notes(failed, withheld, categorizer)
    proposal = {"model": model.name, "categories": state["categories"], "mappings": mappings, "notes": notes}
    Proposal.objects.update_or_create(agent=agent, defaults=proposal | {"created_at": state["at"]})
    return proposal


@transaction.atomic
def discard_proposal(actor: Actor, agent: Agent) -> None:
    if Proposal.objects.filter(agent=agent).delete()[0]:
        audit.record(actor, "grouping.discard", agent.name)


@transaction.atomic
def approve(actor: Actor, agent: Agent, categories: Sequence[Mapping[str, Any]]) -> CriteriaVersion:
    """Approves the next criteria version, which ends the proposal.

    The proposal's mappings hold if every category keeps a proposed definition. The model never weighed a
    critique against a new or reworded one, so then the reviews have to be mapped again.
    """
    version, proposal = criteria.approve_criteria(actor, agent, categories), proposal_of(agent)
    if proposal is None:
        return version
    proposed = {one["definition"]: one["key"] for one in proposal.categories}
    origins = {one.key: proposed.get(one.definition) for one in version.categories.all()}
    if all(origins.values()):
        unchanged = agent.reviews.filter(verdict=FAIL, updated_at__lte=proposal.created_at)
        mapped = (
            (pk, [key for key, origin in origins.items() if origin in proposal.mappings[str(pk)]])
            for pk in list(unchanged.values_list("pk", flat=True))
            if str(pk) in proposal.mappings
        )
        while batch := dict(islice(mapped, 500)):
            criteria.store_mappings(version, batch, proposal.model, by_model=True)
    proposal.delete()
    return version


@transaction.atomic
def start_mapping(actor: Actor, agent: Agent, model: str | None = None, again: bool = False) -> Job:
    """Maps the unmapped fail reviews under the current criteria, and with `again` also those that a model mapped."""
    chosen, version = choose_model(model), agent.current_criteria()
    if version is None:
        raise Conflict("Approve criteria before mapping reviews to them.")
    audit.record(actor, "mapping.start", agent.name, model=chosen.name, version=version.number, again=again)
    arguments = {"version": version.pk, "model": chosen.name, "again": again}
    return jobs.start(MAP, actor.name, arguments, subject=str(version.pk))


@jobs.kind(MAP, long=True)
def _map(run: jobs.Run) -> dict[str, Any]:
    version, model = (
        CriteriaVersion.objects.get(pk=run.arguments["version"]),
        choose_model(run.arguments["model"]),
    )
    agent, began = version.agent, timezone.now()
    kept = version.mappings.all()
    if run.arguments["again"]:
        kept = kept.exclude(by_model=True, mapped_at__lt=run.job.created_at)
    reviews = fail_reviews(agent).exclude(pk__in=kept.values("review"))
    critiques = _critiques(reviews, model)
    withheld, mapped, failed = reviews.count() - len(critiques), 0, 0
    with Asker(CLIENT) as asker:
        categorizer = Categorizer(asker, model)
        for found in categorizer.mappings(
            critiques, list(version.categories.values("key", "name", "definition"))
        ):
            with transaction.atomic():
                agent.lock()
                unchanged = agent.reviews.filter(pk__in=found, updated_at__lte=began).values_list(
                    "pk", flat=True
                )
                readable = {pk: keys for pk in unchanged if (keys := found[pk]) is not None}
                mapped += criteria.store_mappings(version, readable, model.name, by_model=True)
                failed += sum(keys is None for keys in found.values())
                run.progress(mapped + failed, len(critiques))
    return {"mapped": mapped, "unmapped": failed + withheld, "notes": _notes(failed, withheld, categorizer)}


def _readable(reviews: QuerySet[Review], model: Model) -> QuerySet[Review]:
    return reviews if model.is_local else reviews.filter(conversation__local_only=False)


def _critiques(reviews: QuerySet[Review], model: Model) -> list[Critique]:
    rows = (
        _readable(reviews, model)
        .order_by("pk")
        .values_list("pk", "critique", "codes", "conversation__local_only")
    )
    return [Critique(*row) for row in rows]


def _notes(failed: int, withheld: int, categorizer: Categorizer) -> list[str]:
    notes = []
    if failed:
        notes.append(f"Reviews left unmapped: {failed:,}. {categorizer.last_problem}")
    if withheld > 0:
        notes.append(f"Reviews of local-only conversations, which only a local model may read: {withheld:,}.")
    return notes
