from datetime import timedelta

import pytest

from core.errors import Conflict
from routing.configuration import versions
from tests.support.installation import ROUTES, SNIPPET, TESTER
from tests.support.tuning import (
    age_holds,
    changes,
    config,
    configure,
    edit,
    edit_route,
    label,
    near,
    route,
    run,
    threshold,
)
from tuning import actions

pytestmark = pytest.mark.django_db
STRANGER = "quokkas inhabit rottnest"


@pytest.fixture
def prompts(db):
    """The first three are labelled, and one step has been taken."""
    configure()
    found = near(SNIPPET, 6)
    label(found[:3], 2)
    run()
    return found


def test_undo_puts_back_one_setting_with_its_later_steps_and_nothing_else(prompts):
    run()
    label([STRANGER], 4, "design")
    run()
    edit(fallback_tier=4)
    first, second, third = changes(kind="threshold")
    assert actions.undo(TESTER, second.pk).changes == [third, second]
    assert (threshold(), config().fallback_tier) == (0.88, 4)
    assert STRANGER in route("design").utterances and first in changes("applied")


def test_a_route_goes_back_to_following_the_default():
    configure()
    label(near(SNIPPET, 3), 2)
    label(near("good morning, lovely to see you", 1, 0.881, 0.9), 3)
    run()
    assert (threshold(), route("snippets").similarity_threshold) == (0.9, 0.88)
    actions.undo(TESTER, changes()[0].pk)
    assert route("snippets").similarity_threshold is None


def test_undo_refuses_what_was_changed_since_or_is_not_applied(prompts, owner_api):
    address = f"/api/tuning/changes/{changes()[0].pk}/undo"
    edit(default_similarity_threshold=0.85)
    run()
    refused = owner_api.post(address)
    assert refused.status_code == 409 and "was changed after this" in refused.text
    assert threshold() == 0.83
    address = f"/api/tuning/changes/{changes()[1].pk}/undo"
    assert owner_api.post(address).json()["state"] == "undone"
    assert owner_api.post(address).status_code == 409
    assert owner_api.post("/api/tuning/changes/999/undo").status_code == 404


def test_an_undone_change_returns_only_on_stronger_evidence_and_as_a_suggestion(prompts):
    actions.undo(TESTER, changes()[0].pk)
    label(prompts[:5], 2)
    assert run()["held"] == 1 and len(changes()) == 1
    label(prompts, 2)
    assert run()["suggested"] == 1 and threshold() == 0.9


def test_after_the_hold_it_is_suggested_and_applying_it_lifts_the_hold(prompts):
    actions.undo(TESTER, changes()[0].pk)
    age_holds(timedelta(days=29))
    assert run()["suggested"] == 0
    age_holds(timedelta(days=31))
    assert run()["suggested"] == 1 and threshold() == 0.9
    actions.apply(TESTER, changes("suggested")[0].pk)
    run()
    assert threshold() == 0.86


def test_a_held_default_leaves_the_routes_that_follow_it_alone(prompts):
    actions.undo(TESTER, changes()[0].pk)
    # Now the default could not move anyway, and only the route's own threshold would help.
    label(near("good morning, lovely to see you", 1, 0.881, 0.9), 3)
    run()
    assert len(changes()) == 1
    edit_route("snippets", similarity_threshold=0.9)
    run()
    assert route("snippets").similarity_threshold == 0.88


def test_a_dismissed_suggestion_is_held():
    configure(Mode="Suggest", MinimumPrompts=1, MaxStep=0)
    label([STRANGER], 4, "design")
    run()
    actions.dismiss(TESTER, changes()[0].pk)
    assert run()["held"] == 1 and not changes("suggested")


def test_a_rollback_counts_as_an_undo(prompts):
    run()
    versions.roll_back(TESTER, changes()[0].version)
    run()
    assert [change.state for change in changes()] == ["applied", "undone"] and threshold() == 0.88


def test_undo_all_is_one_version_and_leaves_a_persons_changes(prompts, owner_api):
    label([STRANGER], 4, "design")
    run()
    before = edit(default_similarity_threshold=0.5).number
    done = owner_api.post("/api/tuning/undo-all").json()
    assert (done["undone"], done["kept"], done["version"]) == (1, 2, before + 1)
    assert threshold() == 0.5 and STRANGER not in route("design").utterances
    assert owner_api.post("/api/tuning/undo-all").json()["version"] is None


def test_undo_refuses_once_the_route_is_gone(prompts):
    label([STRANGER], 4, "design")
    run()
    edit(routes=config().routes[:2])
    with pytest.raises(Conflict):
        actions.undo(TESTER, changes(kind="utterance")[0].pk)


def test_undo_and_its_hold_follow_a_renamed_route():
    configure(routes=[one | {"SimilarityThreshold": 0.9} for one in ROUTES])
    label(near(SNIPPET, 3, 0.8, 0.89), 2)
    assert run()["applied"] == 1
    edit_route("snippets", name="functions")
    actions.undo_all(TESTER)
    assert route("functions").similarity_threshold == 0.9
    edit_route("functions", name="helpers")
    assert run()["applied"] == 0
