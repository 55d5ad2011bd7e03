from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import operation
from api.endpoints.agents.alignment import GraderDraftSerializer
from api.endpoints.agents.base import AgentEndpoint, agent_path
from api.serializers import ModelSerializer, Serializer
from core.errors import NotFound
from core.models import Job
from graders import allowance, backlog, calibration, publishing, standings, verdicts
from graders.models import Cause, PublishedGrader, State, Verdict
from graders.standings import Standing


class PublishingSerializer(Serializer):
    sha256 = serializers.CharField(required=False, help_text="If given, only this very draft is published.")


class PublishedSerializer(Serializer):
    version = serializers.IntegerField()
    sha256 = serializers.CharField()


class GraderVersionSerializer(PublishedSerializer):
    published_by = serializers.CharField()
    published_at = serializers.DateTimeField()
    draft = GraderDraftSerializer()


class BackfillSerializer(Serializer):
    since = serializers.DateTimeField(
        required=False, help_text="Only conversations that arrived from then on."
    )


class VerdictFilterSerializer(Serializer):
    conversation = serializers.CharField(required=False)
    grader = serializers.CharField(required=False, help_text="A category's key.")
    state = serializers.ChoiceField(State.choices, required=False)


class GraderVerdictSerializer(ModelSerializer):
    conversation = serializers.CharField(source="conversation.external_id")
    grader = serializers.CharField(source="grader.key")
    version = serializers.IntegerField(source="grader.version")
    cause = serializers.ChoiceField(Cause.choices, allow_blank=True)

    class Meta:
        model = Verdict
        fields = [
            "conversation",
            "grader",
            "version",
            "turns",
            "state",
            "cause",
            "reason",
            "cost",
            "judged_at",
        ]


class StratifySerializer(Serializer):
    stratify = serializers.CharField(default="", max_length=200, help_text="A metadata key to hold fixed.")


@dataclass(frozen=True)
class Queued:
    conversations: int


@dataclass(frozen=True)
class AllowanceState:
    """`stopped` says why the live graders give no verdicts just now."""

    allowance: int
    used: int
    sample_rate: float
    stopped: str | None


@dataclass(frozen=True)
class OutcomeCalibration:
    results: list[calibration.Result]
    note: str = calibration.CAVEAT


class Graders(AgentEndpoint):
    access = Rule.VIEW

    @operation(lists=Standing)
    def get(self, request: Request) -> list[Standing]:
        """Each category's newest published grader."""
        return standings.standings(self.agent, standings.newest_versions(self.agent), self.member)


class OneGrader(AgentEndpoint):
    access = Rule.VIEW

    @operation(returns=Standing)
    def get(self, request: Request, key: str) -> Standing:
        """How the category's newest published grader is doing in production."""
        grader = publishing.newest(self.agent, key)
        if grader is None:
            raise NotFound(f'The category "{key[:80]}" has no published grader.')
        return standings.standings(self.agent, [grader], self.member)[0]


class GraderVersions(AgentEndpoint):
    access = Rule.MANAGE

    @operation(pages=GraderVersionSerializer)
    def get(self, request: Request, key: str) -> QuerySet[PublishedGrader]:
        """Every published version with what it froze, newest first."""
        return backlog.published(self.agent).filter(key=key).order_by("-version")


class Publish(AgentEndpoint):
    access = Rule.MANAGE

    @operation(body=PublishingSerializer, returns=PublishedSerializer, status=201)
    def post(self, request: Request, key: str, body: dict[str, Any]) -> PublishedGrader:
        """Freezes the aligned draft as the next version. 409 says why it may not be published."""
        return publishing.publish(self.actor, self.agent, key, **body)


class Stop(AgentEndpoint):
    access = Rule.MANAGE

    @operation()
    def post(self, request: Request, key: str) -> None:
        """Stops the grader. Its verdicts stay."""
        publishing.stop(self.actor, self.agent, key)


class Backfill(AgentEndpoint):
    access = Rule.MANAGE

    @operation(body=BackfillSerializer, job=True)
    def post(self, request: Request, key: str, body: dict[str, Any]) -> Job:
        """Queues the conversations that it has not seen or has skipped. They are then `pending`."""
        return backlog.start_backfill(self.actor, publishing.find_live(self.agent, key), **body)


class Retry(AgentEndpoint):
    access = Rule.MANAGE

    @operation(returns=Queued)
    def post(self, request: Request, key: str) -> Queued:
        """Queues again what got no verdict, or was skipped for want of allowance or budget."""
        return Queued(backlog.retry(self.actor, publishing.find_live(self.agent, key)))


class Verdicts(AgentEndpoint):
    access = Rule.REVIEW

    @operation(query=VerdictFilterSerializer, pages=GraderVerdictSerializer)
    def get(self, request: Request, query: dict[str, Any]) -> QuerySet[Verdict]:
        """Production verdicts, and what is pending, skipped or failed. A reviewer sees those they have reviewed."""
        return verdicts.search(self.agent, self.member, **query)


class Allowance(AgentEndpoint):
    access = Rule.VIEW

    @operation(returns=AllowanceState)
    def get(self, request: Request) -> AllowanceState:
        """How many production conversations a model has judged this month."""
        agent = self.agent
        stopped = verdicts.stoppage(agent, backlog.live_graders(agent))
        return AllowanceState(agent.allowance, allowance.used(agent), agent.sample_rate, stopped or None)


class Calibration(AgentEndpoint):
    access = Rule.VIEW

    @operation(query=StratifySerializer, returns=OutcomeCalibration)
    def get(self, request: Request, query: dict[str, Any]) -> OutcomeCalibration:
        """Each declared outcome's rate after a pass and after a fail, for `overall` and each category."""
        return OutcomeCalibration(calibration.calibrate(self.agent, **query))


urlpatterns = [
    agent_path("graders", Graders, "graders"),
    agent_path("graders/<str:key>", OneGrader, "grader"),
    agent_path("graders/<str:key>/versions", GraderVersions, "grader-versions"),
    agent_path("graders/<str:key>/publish", Publish, "grader-publish"),
    agent_path("graders/<str:key>/stop", Stop, "grader-stop"),
    agent_path("graders/<str:key>/backfill", Backfill, "grader-backfill"),
    agent_path("graders/<str:key>/retry", Retry, "grader-retry"),
    agent_path("verdicts", Verdicts, "verdicts"),
    agent_path("allowance", Allowance, "allowance"),
    agent_path("calibration", Calibration, "outcome-calibration"),
]
