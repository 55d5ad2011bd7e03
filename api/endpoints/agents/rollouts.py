from dataclasses import dataclass
from typing import Any, Literal

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import operation
from api.endpoints.agents.base import AgentEndpoint, agent_path
from api.serializers import ModelSerializer, Serializer
from graders import teaching
from graders.models import Arm, Assignment, Rollout, State
from graders.rollouts import actions, reports
from graders.rollouts.reports import Moment, Prospect, RolloutReport

ARM = "A configuration version's number, or an outside agent's name for the arm as text."


class GatedOutcomeSerializer(Serializer):
    key = serializers.CharField()
    margin = serializers.FloatField(required=False, help_text="The rollout's margin if left out.")


class NewRolloutSerializer(Serializer):
    control = serializers.JSONField(help_text=ARM)
    candidate = serializers.JSONField(help_text=ARM)
    share = serializers.FloatField(help_text="Of new conversations, how many get the candidate.")
    margin = serializers.FloatField(required=False, help_text="How much worse it may be. 0.05 if left out.")
    outcomes = GatedOutcomeSerializer(many=True, required=False, help_text="The outcomes that get a gate.")


class RolloutRowSerializer(ModelSerializer):
    class Meta:
        model = Rollout
        fields = ["id", "state", "control", "candidate", "share", "promoted", "started_at"]


class AssigningSerializer(Serializer):
    conversation = serializers.CharField(max_length=300, help_text="The id that it will be sent under.")


class AssignmentFilterSerializer(Serializer):
    arm = serializers.ChoiceField(Arm.choices, required=False)
    state = serializers.ChoiceField(State.choices, required=False)
    gate = serializers.CharField(
        required=False,
        help_text='Those that count against "critical", "quality", "outcome KEY" or "integrity".',
    )


class AssignmentSerializer(ModelSerializer):
    conversation = serializers.CharField(source="conversation.external_id", allow_null=True)
    state = serializers.CharField(help_text="The overall verdict. Empty until the conversation arrives.")
    role = serializers.CharField(help_text="counted, extra or leftOut.")

    class Meta:
        model = Assignment
        fields = ["name", "conversation", "arm", "role", "state", "cost", "assigned_at"]


class TeachingSerializer(Serializer):
    categories = serializers.ListField(child=serializers.CharField())


@dataclass(frozen=True)
class Assigned:
    arm: Literal["control", "candidate"]


@dataclass(frozen=True)
class Promotion:
    """`version` is the configuration now in force, for gateway arms."""

    version: int | None


class Rollouts(AgentEndpoint):
    access = {"GET": Rule.VIEW, "POST": Rule.MANAGE}

    @operation(pages=RolloutRowSerializer)
    def get(self, request: Request) -> QuerySet[Rollout]:
        """Newest first."""
        return self.agent.rollouts.order_by("-id")

    @operation(body=NewRolloutSerializer, returns=RolloutReport, status=201)
    def post(self, request: Request, body: dict[str, Any]) -> RolloutReport:
        """Starts a rollout, judged by the graders that are live now. 409 says why none can start."""
        return reports.report(actions.start(self.actor, self.agent, **body))


class NextRollout(AgentEndpoint):
    access = Rule.VIEW

    @operation(returns=Prospect)
    def get(self, request: Request) -> Prospect:
        """How a rollout that started now would be judged, and the risk of a false critical alarm."""
        return reports.prospect(self.agent)


class OneRollout(AgentEndpoint):
    access = Rule.VIEW

    @operation(returns=RolloutReport)
    def get(self, request: Request, number: int) -> RolloutReport:
        """Its gates and arms, as of the worker's last look."""
        return reports.report(actions.find(self.agent, number))


class History(AgentEndpoint):
    access = Rule.VIEW

    @operation(lists=Moment)
    def get(self, request: Request, number: int) -> list[Moment]:
        """The gates over time, oldest first."""
        return reports.history(actions.find(self.agent, number))


class Assignments(AgentEndpoint):
    access = Rule.REVIEW

    @operation(query=AssignmentFilterSerializer, pages=AssignmentSerializer)
    def get(self, request: Request, number: int, query: dict[str, Any]) -> QuerySet[Assignment]:
        """Its conversations, newest first. A reviewer sees those they have reviewed."""
        return reports.conversations(actions.find(self.agent, number), self.member, **query)


class Assign(AgentEndpoint):
    access = Rule.MANAGE

    @operation(body=AssigningSerializer, returns=Assigned)
    def post(self, request: Request, number: int, body: dict[str, Any]) -> dict[str, str]:
        """The arm for an outside agent's conversation. Asking again gives the same arm."""
        return {"arm": actions.assign(actions.find(self.agent, number), **body)}


class Stop(AgentEndpoint):
    access = Rule.MANAGE

    @operation(returns=RolloutReport)
    def post(self, request: Request, number: int) -> RolloutReport:
        """Ends it for good."""
        return reports.report(actions.stop(self.actor, actions.find(self.agent, number)))


class Resume(AgentEndpoint):
    access = Rule.MANAGE

    @operation(returns=RolloutReport)
    def post(self, request: Request, number: int) -> RolloutReport:
        """After a critical fail. 409 unless you have reviewed each such conversation as a pass."""
        return reports.report(actions.resume(self.actor, actions.find(self.agent, number)))


class Promote(AgentEndpoint):
    access = Rule.MANAGE

    @operation(returns=Promotion)
    def post(self, request: Request, number: int) -> Promotion:
        """Gives the candidate all traffic. 409 unless it has passed, or if one of its settings has changed since."""
        version = actions.promote(self.actor, actions.find(self.agent, number))
        return Promotion(version.number if version else None)


class Teaching(AgentEndpoint):
    access = {"GET": Rule.VIEW, "PUT": Rule.MANAGE}

    @operation(returns=TeachingSerializer)
    def get(self, request: Request) -> dict[str, list[str]]:
        """The categories whose fails count as feedback on the router."""
        return {"categories": teaching.chosen(self.agent)}

    @operation(body=TeachingSerializer, returns=TeachingSerializer)
    def put(self, request: Request, body: dict[str, Any]) -> dict[str, list[str]]:
        """Chooses them, for verdicts from now on."""
        teaching.choose(self.actor, self.agent, **body)
        return {"categories": teaching.chosen(self.agent)}


urlpatterns = [
    agent_path("rollouts", Rollouts, "rollouts"),
    agent_path("rollouts/prospect", NextRollout, "rollout-prospect"),
    agent_path("rollouts/<int:number>", OneRollout, "rollout"),
    agent_path("rollouts/<int:number>/history", History, "rollout-history"),
    agent_path("rollouts/<int:number>/conversations", Assignments, "rollout-conversations"),
    agent_path("rollouts/<int:number>/assign", Assign, "rollout-assign"),
    agent_path("rollouts/<int:number>/stop", Stop, "rollout-stop"),
    agent_path("rollouts/<int:number>/resume", Resume, "rollout-resume"),
    agent_path("rollouts/<int:number>/promote", Promote, "rollout-promote"),
    agent_path("teaching", Teaching, "teaching"),
]
