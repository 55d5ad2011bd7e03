from collections.abc import Sequence
from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from accounts.models import Member
from api.base import Endpoint, PositionSerializer, next_link, operation
from api.serializers import ModelSerializer, Serializer
from feedback import queries
from feedback.models import Feedback
from routing import activity, explaining, lifting, searching
from routing.classification.decision import Reason
from routing.configuration.base import HIGHEST_TIER
from routing.models import Activity
from tuning.marks import learned_notes


class ActivityFilterSerializer(PositionSerializer):
    route = serializers.CharField(required=False, help_text="`none` finds the entries without a route.")
    model = serializers.CharField(required=False)
    key = serializers.CharField(required=False, help_text="A gateway key's name.")
    reason = serializers.ChoiceField([reason.value for reason in Reason], required=False)
    tier = serializers.IntegerField(required=False, min_value=1, max_value=HIGHEST_TIER)
    outcome = serializers.ChoiceField(Activity.Outcome.values, required=False)
    flag = serializers.ChoiceField(searching.FLAGS, required=False)
    feedback = serializers.ChoiceField(list(queries.FILTERS), required=False)
    conversation = serializers.CharField(required=False)
    q = serializers.CharField(required=False, max_length=200, help_text="Text in the preview, or an id.")
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False)


class FeedbackSerializer(ModelSerializer):
    class Meta:
        model = Feedback
        fields = ["kind", "reason", "needed_tier", "created_at"]


class EntrySerializer(ModelSerializer):
    key = serializers.CharField(source="client")
    preview = serializers.SerializerMethodField()
    route = serializers.SerializerMethodField()
    why = serializers.SerializerMethodField()
    feedback = FeedbackSerializer(many=True, source="said.feedback")
    grade = serializers.IntegerField(source="said.grade", allow_null=True)
    grade_note = serializers.CharField(source="said.grade_note", allow_null=True)
    rating = serializers.ChoiceField(["up", "down"], source="said.thumb", allow_null=True)
    learned = serializers.BooleanField(help_text="A learned threshold routed it differently.")
    learned_note = serializers.CharField(allow_null=True)
    local_only_why = serializers.DictField(
        source="details.localOnly", default=None, help_text="`{cause, origins, route, score}`"
    )
    scores = serializers.SerializerMethodField()
    prices = serializers.DictField(source="details.prices", child=serializers.FloatField(), default=None)
    failovers = serializers.ListField(source="details.failovers", child=serializers.DictField(), default=list)
    unreliable = serializers.ListField(
        source="details.unreliable", child=serializers.CharField(), default=list
    )
    dropped = serializers.ListField(source="details.dropped", child=serializers.CharField(), default=list)

    class Meta:
        model = Activity
        exclude = ["details"]

    def to_representation(self, said: Any) -> Any:
        said.entry.said = said
        return super().to_representation(said.entry)

    def get_preview(self, entry: Activity) -> str:
        view = self.context["view"]
        # A list of whole prompts could be a hundred megabytes.
        return (
            entry.preview
            if isinstance(view, Entry) and view.member.can_review
            else searching.short_preview(entry)
        )

    def get_route(self, entry: Activity) -> str | None:
        return entry.route or None

    def get_why(self, entry: Activity) -> str:
        return f"{explaining.decision(entry)} {explaining.model_choice(entry)}"

    def get_scores(self, entry: Activity) -> list[dict[str, Any]]:
        return [{"route": route, "score": score} for route, score in entry.details.get("scores", ())]


class EntryPageSerializer(Serializer):
    results = EntrySerializer(many=True)
    next = serializers.URLField(
        allow_null=True, help_text="Follow it until it is null, past an empty page too."
    )


def _reviewed(entries: Sequence[Activity], member: Member) -> list[queries.Reviewed]:
    notes = learned_notes(entries)
    for entry in entries:
        vars(entry).update(learned=entry.id in notes, learned_note=notes.get(entry.id))
    return queries.reviewed(entries, blind=member.reviews_blind)


class Entries(Endpoint):
    access = Rule.VIEW

    @operation(query=ActivityFilterSerializer, returns=EntryPageSerializer)
    def get(self, request: Request, query: dict[str, Any]) -> dict[str, Any]:
        """Requests through the gateway, newest first."""
        activity.catch_up()
        size, cursor = query.pop("limit"), query.pop("cursor", None)
        page = queries.search(**query, blind=self.member.reviews_blind).page(size, cursor)
        return {"results": _reviewed(page.entries, self.member), "next": next_link(request, page.next_cursor)}


class Entry(Endpoint):
    access = Rule.VIEW

    @operation(returns=EntrySerializer)
    def get(self, request: Request, id: str) -> queries.Reviewed:
        """One request, by its X-Prompt-Route-Id."""
        activity.catch_up()
        return _reviewed([searching.entry(id)], self.member)[0]


class LiftedSerializer(Serializer):
    origins = serializers.ListField(child=serializers.CharField())


class LiftMarks(Endpoint):
    access = Rule.MANAGE

    @operation(returns=LiftedSerializer)
    def post(self, request: Request, id: str) -> dict[str, Any]:
        """Lifts the local-only marks that kept this request local. 409 if there are none."""
        return {"origins": lifting.lift(self.actor, id)}


urlpatterns = [
    path("activity/<str:id>/lift-marks", LiftMarks.as_view(), name="activity-lift"),
    path("activity", Entries.as_view(), name="activity"),
    path("activity/<str:id>", Entry.as_view(), name="activity-entry"),
]
