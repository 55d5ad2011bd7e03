import pytest
from django.db import IntegrityError, transaction

from accounts.audit import Actor
from core.errors import Conflict
from graders import criteria, labels
from graders.agents import update_agent
from graders.models import Draft
from graders.specs import Example, Spec
from tests.support.agents import add_conversation, add_review, exchange

CATEGORIES = [
    {"key": "tone", "name": "Rude tone", "definition": "Talks down to the customer."},
    {"key": "facts", "name": "Wrong facts", "definition": "States what is false.", "critical": True},
]


@pytest.fixture
def version(actor, agent):
    update_agent(actor, agent, held_out_share=1.0)
    return criteria.approve_criteria(actor, agent, CATEGORIES)


def test_each_category_is_labelled_and_what_is_left_out_is_counted_with_its_reason(agent, version, owner_api):
    ids = {name: add_conversation(agent, name).pk for name in ("fine", "rude", "torn", "raw", "odd", "new")}
    add_review(agent, "fine", "pass")
    add_review(agent, "rude", "fail", categories=["Rude tone"])
    add_review(agent, "rude", "fail", "reviewer-2")
    add_review(agent, "torn", "fail", categories=["tone"])
    add_review(agent, "torn", "pass", "reviewer-2")
    add_review(agent, "raw", "fail")
    add_review(agent, "odd", "fail", categories=[])

    reviewed = labels.reviewed(agent, version, held_out=True)
    assert labels.labels(reviewed, "tone") == {ids["fine"]: False, ids["rude"]: True}
    assert labels.labels(reviewed, "facts") == {ids["fine"]: False, ids["rude"]: False}
    progress = labels.progress(agent, version)
    assert progress["tone"] == labels.Tally(1, 1, labels.LeftOut(disputed=1, unmapped=1, uncategorized=1))
    assert progress["overall"] == labels.Tally(3, 1, labels.LeftOut(disputed=1))
    assert progress["tone"].labels_needed == 58
    assert progress == {key: labels.tally(reviewed, key) for key in progress}
    assert labels.reviewed(agent, version, held_out=False) == []
    assert owner_api.get("/api/agents/helpdesk/labels").json()["categories"]["tone"]["labelsNeeded"] == 58
    for category, names in {"tone": ["torn", "rude"], "_unmapped": ["raw"], "_none": ["odd"]}.items():
        found = owner_api.get(f"/api/agents/helpdesk/reviews?category={category}").json()["results"]
        assert [review["conversation"] for review in found] == names


def test_a_label_stays_with_the_turns_that_its_reviewers_saw(agent, version):
    add_conversation(agent, "a")
    add_review(agent, "a", "fail", categories=["tone"])
    add_conversation(agent, "a", exchange() + exchange("Thanks", "Sorry about before."))
    [before] = labels.reviewed(agent, version, held_out=True)
    add_review(agent, "a", "pass", "reviewer-2")
    [after] = labels.reviewed(agent, version, held_out=True)
    assert (before.turns, before.consensus, after.turns, after.consensus) == (2, "fail", 4, "pass")


def test_a_new_version_starts_unmapped_and_leaves_the_old_one_as_it_was(owner_api, agent, version):
    add_conversation(agent, "a")
    add_review(agent, "a", "fail", categories=["tone"])
    response = owner_api.post("/api/agents/helpdesk/criteria", {"categories": CATEGORIES[:1]})
    assert (response.status_code, response.json()["version"]) == (201, 2)
    assert labels.progress(agent, agent.current_criteria())["tone"].left_out.unmapped == 1
    assert labels.progress(agent, version)["tone"].fails == 1
    with pytest.raises(IntegrityError), transaction.atomic():
        version.save()


@pytest.mark.parametrize("key", ["Overall", "TONE", "a/b"])
def test_a_category_key_that_could_be_mistaken_is_refused(owner_api, agent, key):
    categories = [CATEGORIES[0], CATEGORIES[1] | {"key": key}]
    response = owner_api.post("/api/agents/helpdesk/criteria", {"categories": categories})
    assert list(response.json()["fields"]) == ["categories[1].key"]


def test_a_model_does_not_replace_a_mapping_that_a_person_corrected(actor, agent, version):
    add_conversation(agent, "a")
    review = add_review(agent, "a", "fail")
    assert criteria.store_mappings(version, {review.pk: ["tone"]}, "small", by_model=True) == 1
    criteria.correct_mapping(actor, review, ["facts"])
    assert criteria.store_mappings(version, {review.pk: ["tone"]}, "small", by_model=True) == 0
    assert version.mappings.get().keys == ["facts"]


def test_the_split_keeps_a_task_together_and_is_fixed_once_reviewed(actor, agent):
    for number in range(60):
        add_conversation(agent, f"c{number}", metadata={"task": number % 20})
    update_agent(actor, agent, split_key="task")
    sides = set(agent.conversations.values_list("metadata__task", "held_out"))
    assert len(sides) == 20
    assert {held_out for _, held_out in sides} == {True, False}
    add_review(agent, "c1", "pass")
    with pytest.raises(Conflict, match="cannot change"):
        update_agent(actor, agent, held_out_share=0.9)


def test_the_split_stays_while_a_draft_quotes_a_deleted_review(agent):
    add_conversation(agent, "a")
    Draft.add(agent, "rude", Spec("Rude", "Is impolite", examples=(Example("a", "Curt", True),)), "admin")
    with pytest.raises(Conflict, match="drafts that quote"):
        update_agent(Actor.command_line(), agent, held_out_share=0.9)
