"""Saving a category's draft grader, with the build critiques that it quotes."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import F, OuterRef, Subquery

from accounts import audit
from accounts.audit import Actor
from core.errors import Invalid, NotFound
from graders import labels
from graders.asking import choose_model
from graders.models import FAIL, PASS, Agent, Category, Draft
from graders.specs import CLOSING, EFFORTS, FRAME, RULE_KINDS, CodeRule, Example, Spec
from routing.configuration.document import Model

EXAMPLES_OF_EACH = 8
LONGEST_EXAMPLE = 1000
LONGEST_PROMPT = 20_000
MOST_RULES, LONGEST_RULE = 50, 500


def find_category(agent: Agent, key: str) -> Category:
    criteria = agent.current_criteria()
    category = criteria.categories.filter(key=key).first() if criteria else None
    if category is None:
        raise NotFound(f'The current criteria have no category with the key "{key[:80]}".')
    return category


def current_drafts(agent: Agent) -> dict[str, Draft]:
    newest = agent.drafts.filter(key=OuterRef("key")).order_by("-number").values("number")[:1]
    return {draft.key: draft for draft in agent.drafts.filter(number=Subquery(newest))}


@transaction.atomic
def save_draft(
    actor: Actor,
    agent: Agent,
    key: str,
    model: str | None = None,
    effort: str | None = None,
    prompt: str | None = "",
    rules: Sequence[Mapping[str, Any]] = (),
) -> Draft:
    """Picks the examples afresh. If nothing differs from the current draft, that one is returned."""
    agent.lock()
    category = find_category(agent, key)
    spec = Spec(category.name, category.definition, _checked_rules(rules))
    prompt = (prompt or "").replace("\r\n", "\n").strip()
    if effort and effort not in EFFORTS:
        raise Invalid({"effort": f"Choose one of: {', '.join(EFFORTS)}."})
    if len(prompt) > LONGEST_PROMPT:
        raise Invalid({"prompt": f"Write at most {LONGEST_PROMPT:,} characters."})
    if model:
        chosen = choose_model(model)
        examples = pick_examples(agent, category, may_quote_local=chosen.is_local)
        spec = replace(
            spec,
            model=chosen.name,
            provider_model=chosen.model,
            effort=effort or None,
            prompt=prompt,
            examples=examples,
            frame=FRAME,
            closing=CLOSING,
        )
    elif not spec.rules:
        raise Invalid({"model": "Choose a model, or give at least one code rule."})

    current = current_drafts(agent).get(key)
    if current and current.sha256 == spec.sha256():
        return current
    draft = Draft.add(agent, key, spec, actor.name)
    audit.record(actor, "draft.save", agent.name, key=key, number=draft.number, sha256=draft.sha256)
    return draft


@transaction.atomic
def draft_the_rest(actor: Actor, agent: Agent, model: str | None) -> list[Draft]:
    """Gives each category that has no draft one with this model."""
    agent.lock()
    criteria, drafted, name = agent.current_criteria(), current_drafts(agent), choose_model(model).name
    keys = criteria.category_keys if criteria else []
    return [save_draft(actor, agent, key, name) for key in keys if key not in drafted]


def outdated(spec: Spec, category: Category, models: Mapping[str, Model]) -> str:
    """Why the draft has to be saved again before it is aligned or published, or nothing."""
    if (spec.name, spec.definition) != (category.name, category.definition):
        return "The category's name or definition has changed since this draft. Save the draft again."
    if spec.model and spec.model not in models:
        return f"The model {spec.model} is no longer enabled. Enable it, or choose another."
    if spec.model and (now := models[spec.model].model) != spec.provider_model:
        return f"The model {spec.model} is now {now}, and was {spec.provider_model}. Save the draft again."
    return ""


def pick_examples(agent: Agent, category: Category, *, may_quote_local: bool) -> tuple[Example, ...]:
    """One critique each from build conversations with a label. The same reviews always give the same picks."""
    fails = labels.labels(labels.reviewed(agent, category.version, held_out=False), category.key)
    mapped = category.version.mappings.filter(review__conversation__held_out=False)
    showing = {review for review, keys in mapped.values_list("review", "keys") if category.key in keys}
    reviews = agent.reviews.filter(conversation__held_out=False, turns=F("conversation__reviewed_turns"))
    if not may_quote_local:
        reviews = reviews.filter(conversation__local_only=False)
    rows = reviews.exclude(critique="").order_by("pk")
    candidates: dict[int, tuple[Example, str]] = {}
    for pk, conversation, name, verdict, critique in rows.values_list(
        "pk", "conversation", "conversation__external_id", "verdict", "critique"
    ):
        # Where several reviewers failed it, only some critiques may be about this category.
        if conversation in fails and fails[conversation] == (pk in showing):
            candidates.setdefault(
                conversation, (Example(name, critique[:LONGEST_EXAMPLE], fails[conversation]), verdict)
            )
    shuffled = sorted(
        candidates.values(), key=lambda one: hashlib.sha256(one[0].conversation.encode()).digest()
    )
    positive = [example for example, _ in shuffled if example.shows_failure]
    passes = [example for example, verdict in shuffled if verdict == PASS]
    others = [example for example, verdict in shuffled if verdict == FAIL and not example.shows_failure]
    # Both kinds teach: a pass what is fine, and another category's fail what is not this grader's business.
    passes = passes[: max(EXAMPLES_OF_EACH // 2, EXAMPLES_OF_EACH - len(others))]
    return (*positive[:EXAMPLES_OF_EACH], *(passes + others)[:EXAMPLES_OF_EACH])


def _checked_rules(rules: Sequence[Mapping[str, Any]]) -> tuple[CodeRule, ...]:
    if len(rules) > MOST_RULES:
        raise Invalid({"rules": f"Give at most {MOST_RULES} rules."})
    checked = []
    for index, rule in enumerate(rules):
        value = str(rule.get("value") or "").strip()
        if rule.get("kind") not in RULE_KINDS:
            raise Invalid({f"rules[{index}].kind": f"Choose one of: {', '.join(RULE_KINDS)}."})
        if not 0 < len(value) <= LONGEST_RULE:
            raise Invalid({f"rules[{index}].value": f"Write from 1 to {LONGEST_RULE} characters."})
        checked.append(CodeRule(rule["kind"], value))
    return tuple(dict.fromkeys(checked))
