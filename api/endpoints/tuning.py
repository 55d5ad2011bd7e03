from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from accounts.models import Member
from api.base import Endpoint, PositionSerializer, next_link, operation
from api.serializers import ModelSerializer, Serializer, serializer_for
from core.models import Job
from core.paging import slice_after
from evaluation.privacy import opening_of
from tuning import actions, runs, status
from tuning.effects import Effect
from tuning.models import Change, Trial
from tuning.setting import Kind

CHANGES_IN_STATUS = 100


class TrialSerializer(ModelSerializer):
    share = serializers.SerializerMethodField(help_text="Of the route's plain matches, now.")

    class Meta:
        model = Trial
        fields = ["incumbent", "stage", "share", "turns", "with_feedback", "difference", "low", "high"]

    def get_share(self, trial: Trial) -> float:
        return trial.share if trial.change.state in Change.OPEN else 0.0


class LearnedChangeSerializer(ModelSerializer):
    setting = serializers.CharField(source="setting.name")
    route = serializers.SerializerMethodField()
    old = serializers.SerializerMethodField(help_text="For a threshold, the value that was in force.")
    new = serializers.SerializerMethodField()
    summary = serializers.CharField()
    examples = serializers.ListField(child=serializers.CharField())
    effect = serializer_for(Effect)(source="shown.effect", allow_null=True)
    trial = TrialSerializer(source="shown.trial", allow_null=True)

    class Meta:
        model = Change
        exclude = ["start", "counted", "holds"]

    def to_representation(self, shown: Any) -> Any:
        shown.change.shown = shown
        return super().to_representation(shown.change)

    def get_route(self, change: Change) -> str | None:
        return change.route or None

    def get_old(self, change: Change) -> float | str | None:
        return change.old if change.start is None else change.start

    def get_new(self, change: Change) -> float | str:
        # Until it is in the configuration, an utterance is somebody's prompt.
        is_open = change.version or self.context["view"].member.can_manage
        return opening_of(change.new) if change.kind == Kind.UTTERANCE and not is_open else change.new


class TuningStatusSerializer(Serializer):
    mode = serializers.CharField(source="status.mode")
    paused = serializers.BooleanField(source="status.paused")
    standstill = serializers.CharField(
        source="status.standstill", allow_null=True, help_text="Why nothing is being learned."
    )
    running = serializers.BooleanField(source="status.running")
    last_run = serializers.DateTimeField(source="status.last_run", allow_null=True)
    next_run = serializers.DateTimeField(source="status.next_run", allow_null=True)
    last_result = serializers.CharField(source="status.last_result", allow_null=True)
    this_week = serializers.IntegerField(source="status.totals.this_week")
    suggestions = serializers.IntegerField(source="status.totals.suggestions")
    trials = serializers.IntegerField(source="status.totals.trials")
    changes = LearnedChangeSerializer(many=True)


class LearnedChangeFilterSerializer(PositionSerializer):
    state = serializers.ChoiceField(Change.State.values, required=False)


class LearnedChangePageSerializer(Serializer):
    results = LearnedChangeSerializer(many=True)
    next = serializers.URLField(allow_null=True)


class TuningRunOptionsSerializer(Serializer):
    background = serializers.BooleanField(default=False, help_text="Answer 202 with a job.")


class TuningRunSerializer(Serializer):
    summary = serializers.CharField()
    labels = serializers.IntegerField(help_text="The labelled prompts that it learned from.")
    applied = serializers.IntegerField()
    suggested = serializers.IntegerField()
    held = serializers.IntegerField()
    started = serializers.IntegerField(help_text="Trials.")
    dropped = serializers.IntegerField(help_text="Trials.")
    changes = LearnedChangeSerializer(many=True)


class UndoneSerializer(Serializer):
    undone = serializers.IntegerField()
    kept = serializers.IntegerField(help_text="Changes that stay, because their setting was changed since.")
    version = serializers.IntegerField(allow_null=True)
    changes = LearnedChangeSerializer(many=True)


def _status(member: Member) -> dict[str, Any]:
    newest = status.changes()[:CHANGES_IN_STATUS]
    return {"status": status.status(), "changes": status.shown(newest, to_admin=member.can_manage)}


def _one(number: int) -> status.Shown:
    return status.shown([actions.find(number)], to_admin=True)[0]


class Tuning(Endpoint):
    access = Rule.VIEW

    @operation(returns=TuningStatusSerializer)
    def get(self, request: Request) -> dict[str, Any]:
        """Where automatic tuning stands, with its newest changes."""
        return _status(self.member)


class Changes(Endpoint):
    access = Rule.VIEW

    @operation(query=LearnedChangeFilterSerializer, returns=LearnedChangePageSerializer)
    def get(self, request: Request, query: dict[str, Any]) -> dict[str, Any]:
        """What the router learned, suggests and tries, newest first."""
        size, cursor = query.pop("limit"), query.pop("cursor", None)
        page = slice_after(status.changes().filter(**query), cursor, size)
        return {
            "results": status.shown(page.rows, to_admin=self.member.can_manage),
            "next": next_link(request, page.next_cursor),
        }


class Run(Endpoint):
    access = Rule.MANAGE

    @operation(query=TuningRunOptionsSerializer, returns=TuningRunSerializer, job=True)
    def post(self, request: Request, query: dict[str, Any]) -> Job | dict[str, Any]:
        """Runs tuning now. 409 during another run."""
        if query["background"]:
            return runs.start(self.actor)
        result = runs.run_now(self.actor)
        return result | {
            "changes": status.shown(status.changes().filter(pk__in=result["changes"]), to_admin=True)
        }


class Undo(Endpoint):
    access = Rule.MANAGE

    @operation(returns=LearnedChangeSerializer)
    def post(self, request: Request, id: int) -> status.Shown:
        """Undoes a change and the later steps of its setting. 409 unless it is applied and unchanged since."""
        actions.undo(self.actor, id)
        return _one(id)


class Apply(Endpoint):
    access = Rule.MANAGE

    @operation(returns=LearnedChangeSerializer)
    def post(self, request: Request, id: int) -> status.Shown:
        """Applies a suggestion. 409 if its setting has changed, or it is no longer safe."""
        return _one(actions.apply(self.actor, id).pk)


class Dismiss(Endpoint):
    access = Rule.MANAGE

    @operation(returns=LearnedChangeSerializer)
    def post(self, request: Request, id: int) -> status.Shown:
        """Turns down a suggestion, which is then held like an undone change."""
        return _one(actions.dismiss(self.actor, id).pk)


class Stop(Endpoint):
    access = Rule.MANAGE

    @operation(returns=LearnedChangeSerializer)
    def post(self, request: Request, id: int) -> status.Shown:
        """Ends a running trial."""
        return _one(actions.stop_trial(self.actor, id).pk)


class UndoAll(Endpoint):
    access = Rule.MANAGE

    @operation(returns=UndoneSerializer)
    def post(self, request: Request) -> dict[str, Any]:
        """Undoes every applied change, in one configuration version."""
        done = actions.undo_all(self.actor)
        return vars(done) | {
            "undone": len(done.changes),
            "changes": status.shown(done.changes, to_admin=True),
        }


class SetPaused(Endpoint):
    access = Rule.MANAGE
    paused = True

    @operation(returns=TuningStatusSerializer)
    def post(self, request: Request) -> dict[str, Any]:
        """While learning is paused, nothing is changed and no trial is served."""
        actions.set_paused(self.actor, self.paused)
        return _status(self.member)


urlpatterns = [
    path("tuning", Tuning.as_view(), name="tuning"),
    path("tuning/changes", Changes.as_view(), name="tuning-changes"),
    path("tuning/changes/<int:id>/undo", Undo.as_view(), name="tuning-undo"),
    path("tuning/changes/<int:id>/apply", Apply.as_view(), name="tuning-apply"),
    path("tuning/changes/<int:id>/dismiss", Dismiss.as_view(), name="tuning-dismiss"),
    path("tuning/changes/<int:id>/stop", Stop.as_view(), name="tuning-stop"),
    path("tuning/run", Run.as_view(), name="tuning-run"),
    path("tuning/undo-all", UndoAll.as_view(), name="tuning-undo-all"),
    path("tuning/pause", SetPaused.as_view(), name="tuning-pause"),
    path("tuning/resume", SetPaused.as_view(paused=False), name="tuning-resume"),
]
