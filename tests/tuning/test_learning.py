"""What a run learns from, how far it goes and what it never does."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import AuditEntry
from core import jobs
from core.errors import Conflict
from core.models import Job
from evaluation import sets
from feedback.models import Grading, Kind
from routing.configuration import versions
from routing.models import ConfigVersion
from tests.support.installation import GREETING, PRIVATE, PRIVATE_ROUTE, PUZZLE, ROUTES, SNIPPET, TESTER
from tests.support.tuning import (
    changes,
    config,
    configure,
    edit,
    edit_tuning,
    fell_back,
    label,
    near,
    route,
    run,
    threshold,
)
from tuning import actions, evidence, runs, status
from tuning.models import Learning

pytestmark = pytest.mark.django_db
STRANGERS = [
    "tulips flower in april",
    "quokkas inhabit rottnest",
    "jazz grew from ragtime",
    "basalt cools fast",
]


def test_a_threshold_moves_one_bounded_step_a_run_each_in_its_own_version():
    configure()
    label(near(SNIPPET, 3), 2)
    assert [run()["applied"], run()["applied"]] == [1, 1]
    assert threshold() == 0.86
    assert route("snippets").similarity_threshold is None
    for change, (old, new) in zip(changes(), [(0.9, 0.88), (0.88, 0.86)], strict=True):
        version = versions.get(change.version)
        assert version.source == "auto-tune" and change.why in version.reason
        assert version.diff == [{"path": "DefaultSimilarityThreshold", "old": old, "new": new}]
        assert "3 from the evaluation set" in change.why and len(change.examples) == 3


def test_it_waits_for_enough_labels_and_samples_are_none():
    configure(MinimumPrompts=4)
    prompts = near(SNIPPET, 9)
    label(prompts[:3], 2)
    label(prompts[3:], 2, sample=True)
    assert "wait for 4 labelled prompts; there are 3" in run()["summary"]
    assert not changes()


def test_a_step_that_would_send_one_label_too_low_is_not_taken():
    configure()
    label(near(SNIPPET, 8), 2)
    label(near(SNIPPET, 1, 0.881, 0.9), 3)
    assert run()["applied"] == 0


def test_missed_prompts_become_utterances_two_a_run():
    configure()
    label(STRANGERS, 4, "design")
    run()
    assert len(route("design").utterances) == 3
    assert len({change.version for change in changes(kind="utterance")}) == 2
    run()
    assert set(route("design").utterances) == {PUZZLE, *STRANGERS}


def test_local_only_prompts_become_utterances_only_when_allowed():
    configure(routes=[*ROUTES, PRIVATE_ROUTE])
    label(STRANGERS[:1], 4, "design", local_only=True)
    label(STRANGERS[1:2], 1, "patients")
    # Labelled as public, but it once came in through a local-only key.
    label(STRANGERS[2:3], 1, "smalltalk")
    fell_back(STRANGERS[2:3], failed=0, local_only=True)
    run()
    assert not changes()
    edit_tuning(local_only_utterances=True)
    run()
    assert route("patients").utterances == (PRIVATE, STRANGERS[1])
    assert not any(change.examples for change in changes())


def test_no_local_only_prompt_is_shown_as_an_example_even_one_marked_later(reader_api, reader_client):
    configure()
    public, private, later = near(SNIPPET, 3)
    label([public, later], 2)
    fell_back([private], failed=0, local_only=True)
    label([private], 2)
    run()
    assert set(changes()[0].examples) == {public, later}
    label([later], 2, local_only=True)
    run()
    for text in reader_api.get("/api/tuning").text, reader_client.get("/learned").text:
        assert public in text and private not in text and later not in text


def test_feedback_that_keeps_coming_moves_a_threshold_and_says_so():
    configure()
    fell_back(near(PUZZLE, 6))
    run()
    assert threshold() == 0.88
    assert "6 from feedback: retried" in changes()[0].why and changes()[0].evidence == 3


@pytest.mark.parametrize(
    "columns", [{"turns": 20}, {"preview_cut": True}, {"preview_masked": True}, {"ago": 31 * 86400}], ids=str
)
def test_stray_cut_or_old_feedback_moves_nothing(columns):
    configure(MinimumPrompts=0)
    fell_back(near(PUZZLE, 6), **columns)
    assert run()["applied"] == 0


def test_on_a_busy_gateway_a_sample_of_quiet_turns_stands_for_them_all():
    configure()
    fell_back(["the same again"], failed=0, turns=6000)
    (quiet,) = evidence.unremarked(timezone.now() - timedelta(days=1))
    assert quiet.turns == pytest.approx(6000, rel=0.03) and quiet.turns != 6000


def test_the_retry_itself_is_no_sign_that_the_answer_was_fine():
    configure()
    fell_back(near(PUZZLE, 6), turns=2)
    assert run()["applied"] == 1


@pytest.mark.parametrize(("elsewhere", "applied"), [(0, 1), (30, 0)])
def test_feedback_must_stand_out_from_what_other_turns_draw(elsewhere, applied):
    configure()
    moved, others = near(PUZZLE, 30), near(GREETING, 50, 0.5, 0.8)
    fell_back(moved[:20], kind=Kind.CORRECTED)
    fell_back(moved[20:], failed=0)
    fell_back(others[:elsewhere], kind=Kind.CORRECTED)
    fell_back(others[elsewhere:], failed=0)
    assert run()["applied"] == applied


def test_the_judges_labels_count_at_its_weight():
    configure()
    fell_back(near(PUZZLE, 6), kind=Kind.GRADED_LOW)
    run()
    assert changes()[0].evidence == 6 * 0.75


def test_a_judge_that_never_agrees_with_the_team_is_ignored():
    configure(JudgeAgreementPairs=1)
    label(STRANGERS[:1], 3)
    digest = sets.digest_of(STRANGERS[0])
    Grading.objects.create(activity_id="a", model_tier=3, prompt_hash=digest, grade=1, is_low=True)
    fell_back(near(PUZZLE, 6), kind=Kind.GRADED_LOW)
    assert run()["labels"] == 1


def test_the_teams_label_outranks_feedback_on_the_same_prompt():
    configure()
    prompts = near(PUZZLE, 6)
    fell_back(prompts)
    label(prompts, 3)
    assert run()["applied"] == 0


def test_suggestions_wait_keep_their_place_and_go_with_their_evidence():
    configure(Mode="Suggest")
    prompts = near(SNIPPET, 3)
    label(prompts, 2)
    before = versions.current().number
    assert run()["changes"] == run()["changes"] == [changes("suggested")[0].pk]
    assert versions.current().number == before
    label(prompts, 3)
    run()
    assert not changes()


def test_no_more_utterances_are_suggested_than_would_be_applied():
    configure(Mode="Suggest", MaxStep=0)
    label(STRANGERS, 4, "design")
    assert run()["suggested"] == 2
    actions.apply(TESTER, changes()[0].pk)
    assert route("design").utterances == (PUZZLE, changes()[0].new)


def test_a_suggestion_is_checked_again_when_it_is_applied():
    configure(Mode="Suggest")
    label(near(SNIPPET, 3), 2)
    label(STRANGERS[:1], 4, "design")
    run()
    step, utterance = changes()
    label(near(GREETING, 1, 0.881, 0.9), 3)
    with pytest.raises(Conflict, match="no longer safe"):
        actions.apply(TESTER, step.pk)
    edit(default_similarity_threshold=0.95)
    with pytest.raises(Conflict, match="has changed since"):
        actions.apply(TESTER, step.pk)
    label(STRANGERS[:1], 4, "design", local_only=True)
    with pytest.raises(Conflict, match="local-only"):
        actions.apply(TESTER, utterance.pk)


def test_off_and_pause_change_nothing_until_they_end():
    configure(Mode="Off")
    label(near(SNIPPET, 12), 2)
    assert run()["summary"] == "Tuning is off." and not runs.is_due(config(), timezone.now())
    edit_tuning(mode="Apply")
    actions.set_paused(TESTER, True)
    assert run()["summary"] == "Learning is paused." and status.status().next_run is None
    assert not changes()
    actions.set_paused(TESTER, False)
    assert run()["applied"] == 1
    assert AuditEntry.objects.filter(action__in=["tuning.pause", "tuning.resume"]).count() == 2


def test_a_run_is_due_after_the_interval_or_after_enough_new_labels():
    configure()
    run()
    now, prompts = timezone.now(), near(SNIPPET, 10)
    assert not runs.is_due(config(), now + timedelta(hours=23))
    assert runs.is_due(config(), now + timedelta(hours=24))
    label(prompts[:9], 2)
    assert not runs.is_due(config(), now)
    label(prompts[9:], 2)
    runs.start_if_due()
    runs.start_if_due()
    jobs.execute(Job.objects.get(state="queued").pk)
    assert threshold() == 0.88 and not runs.is_due(config(), timezone.now())


def test_feedback_starts_an_early_run_at_most_once_an_hour():
    configure()
    run()
    fell_back(near(PUZZLE, 10), ago=0)
    assert not runs.is_due(config(), timezone.now())
    assert runs.is_due(config(), timezone.now() + timedelta(hours=1))


def test_a_failed_run_waits_for_its_next_turn():
    configure()
    Learning.get()
    Learning.objects.update(last_run_at=timezone.now() - timedelta(days=2))
    runs.start_if_due()
    Job.objects.update(state="failed")
    assert not runs.is_due(config(), timezone.now())
    assert "failed" in status.status().last_result


def test_there_are_never_two_runs_at_once(owner_api):
    configure()
    assert owner_api.post("/api/tuning/run?background=true").status_code == 202
    assert owner_api.post("/api/tuning/run").status_code == 409


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda: edit(default_similarity_threshold=0.5),
        lambda: label(["one more label"], 3),
        lambda: actions.set_paused(TESTER, True),
    ],
    ids=["edit", "label", "pause"],
)
def test_a_plan_is_not_carried_out_over_what_a_person_did_meanwhile(meanwhile):
    configure()
    label(near(SNIPPET, 3), 2)
    planned = runs.plan()
    assert planned.proposals.to_apply
    meanwhile()
    runs.carry_out(planned)
    assert not changes() and not ConfigVersion.objects.filter(source="auto-tune").exists()


def test_a_job_that_runs_again_after_it_committed_takes_no_second_step():
    configure()
    label(near(SNIPPET, 3), 2)
    job = runs.start(TESTER)
    Job.objects.update(state="running")
    runs.perform(jobs.Run(job))
    Job.objects.update(state="queued")
    jobs.execute(job.pk)
    assert Job.objects.get().result["applied"] == 1 and threshold() == 0.88
