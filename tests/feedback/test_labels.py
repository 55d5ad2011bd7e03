from datetime import timedelta

import pytest
from django.utils import timezone

from core import journal
from feedback import queries, recording
from feedback.models import Feedback, Kind
from routing.configuration import versions
from tests.support.installation import CLASSIFICATION, TESTER, ladder
from tests.support.traffic import store_turns


@pytest.fixture(autouse=True)
def catalog(db):
    versions.apply(TESTER, CLASSIFICATION | ladder("http://127.0.0.1:9/v1"), source="api")


def labels(judge_weight=0.75):
    found = queries.labels(
        timezone.now() - timedelta(days=30), feedback_weight=0.5, judge_weight=judge_weight
    )
    return {label.prompt: (label.tier, label.weight) for label in found}


def test_a_prompt_gets_its_highest_bound_and_the_weight_of_its_source():
    store_turns(failed=1, preview="both")
    store_turns(failed=1, preview="both", kind=Kind.GRADED_LOW, tier=3, model_tier=3)
    store_turns(failed=1, preview="judged", kind=Kind.GRADED_LOW)
    recording.record(store_turns(preview="weighed")[0], Kind.CORRECTED, "", weight=0.9)
    assert labels() == {"both": (4, 0.5), "judged": (3, 0.75), "weighed": (3, 0.9)}
    assert labels(judge_weight=0) == {"both": (3, 0.5), "weighed": (3, 0.9)}


def test_only_recent_whole_prompts_that_chose_their_own_tier_become_labels():
    for columns in (
        {"preview_cut": True},
        {"preview_masked": True},
        {"preview": ""},
        {"reason": "ConversationFloor"},
        {"ago": 31 * 86400},
    ):
        store_turns(failed=1, **columns)
    assert (Feedback.objects.count(), labels()) == (5, {})


def test_a_cheaper_model_that_fails_does_not_raise_the_routes_tier():
    store_turns(failed=1, preview="tried", tier=3, model_tier=2, trial=True)
    assert labels() == {"tried": (3, 0.5)}


def test_feedback_may_be_stored_twice_and_before_its_entry():
    subject = recording.Subject("a" * 32, "a" * 32, "app", "snippets", "t2", 2, 2)
    for _ in range(2):
        recording.note(subject, Kind.RETRIED, "", 3)
        journal.drain()
    assert Feedback.objects.count() == 1
