from datetime import timedelta

import pytest
from django.apps import apps
from django.utils import timezone

from config import retention, tasks
from core.models import Job
from feedback.models import Feedback, Grading, Rating
from feedback.sampling import graded_today
from routing.configuration import versions
from routing.configuration.document import RetentionSettings
from routing.models import Activity, EmbeddedText
from tests.support.installation import CLASSIFICATION, TESTER, run_jobs
from tests.support.traffic import store_turns
from tuning.models import Change

pytestmark = pytest.mark.django_db
DAY = 86400


def prune(**days):
    versions.apply(TESTER, CLASSIFICATION | {"Retention": days}, source="api")
    tasks.apply_retention()
    run_jobs()


def days_ago(days):
    return timezone.now() - timedelta(days=days)


def test_old_activity_goes_with_what_hangs_on_it_and_usage_totals_stay(owner_api, owner_client):
    old, graded_late = store_turns(2, failed=2, ago=1.1 * DAY, cost=0.25, input_tokens=7)
    [new] = store_turns(failed=1, ago=0.9 * DAY, cost=0.5)
    for entry, graded_at in [(old, days_ago(1.1)), (graded_late, days_ago(0)), (new, days_ago(0))]:
        Rating.objects.create(activity_id=entry, is_up=True)
        Grading.objects.create(activity_id=entry, created_at=graded_at, model_tier=2, grade=4)

    def totals():
        usage = owner_api.get("/api/usage").json()
        return usage["requests"], usage["inputTokens"], usage["cost"]

    prune(ActivityDays=0)
    assert Activity.objects.count() == 3 and not Job.objects.exists()
    prune(ActivityDays=1)

    assert Job.objects.get().result == {"feedback": 2, "ratings": 2, "gradings": 1, "activity": 2}
    assert Activity.objects.get().id == Feedback.objects.get().activity_id == Rating.objects.get().pk == new
    assert graded_today() == 2
    assert totals() == (3, 14, 1.0)
    assert [entry["id"] for entry in owner_api.get("/api/activity?feedback=graded").json()["results"]] == [
        new
    ]
    assert [owner_client.get(page).status_code for page in ("/", "/usage", "/activity")] == [200] * 3


def test_a_learned_change_stays_but_its_example_prompts_go():
    for age in (6, 4):
        Change.objects.create(kind="threshold", new=0.4, examples=["my rent"], created_at=days_ago(age))
    prune(ActivityDays=0)
    assert [change.examples for change in Change.objects.all()] == [["my rent"]] * 2
    prune(ActivityDays=5)
    assert [change.examples for change in Change.objects.all()] == [["my rent"], []]
    assert not retention.is_due()


def test_the_feedback_share_leaves_out_days_whose_feedback_is_gone(owner_api):
    store_turns(6, failed=6, ago=10 * DAY)
    store_turns(2, failed=1, ago=0)
    prune(ActivityDays=5)
    assert owner_api.get("/api/savings").json()["feedbackShare"] == 0.5


def test_every_table_that_points_at_activity_is_pruned_with_it():
    pointing = {
        model
        for model in apps.get_models()
        if any(one.related_model is Activity for one in model._meta.fields)
    }
    assert Feedback in pointing
    assert pointing <= {rows.model for _, rows in retention.expired(RetentionSettings(), timezone.now())}


def test_old_jobs_and_unused_vectors_go_but_the_latest_job_of_each_subject_stays():
    for subject, age in [("a", 50), ("a", 40), ("b", 40), ("b", 20), ("b", 10)]:
        when = dict.fromkeys(("created_at", "finished_at", "expires_at"), days_ago(age))
        Job.objects.create(kind="any", subject=subject, state="done", total=age, **when)
    for age in (91, 89):
        EmbeddedText.objects.create(digest=str(age), vector=b"", used_on=days_ago(age).date())
    prune()
    left = Job.objects.filter(kind="any").order_by("created_at").values_list("subject", "total")
    assert list(left) == [("a", 40), ("b", 20), ("b", 10)]
    assert EmbeddedText.objects.get().digest == "89"
