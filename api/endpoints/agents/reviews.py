from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import operation
from api.endpoints.agents.base import AgentEndpoint, agent_path
from api.endpoints.agents.imports import ImportEndpoint, imports
from api.serializers import ModelSerializer, Serializer
from core.models import Job
from graders import labels, searching
from graders.agreement import Agreement, agreement
from graders.criteria import OVERALL, correct_mapping
from graders.deletion import delete_review
from graders.importing.fields import REVIEWS
from graders.importing.running import ImportReport
from graders.models import FAIL, PASS, Conversation, Review


class ReviewSerializer(ModelSerializer):
    conversation = serializers.CharField(source="conversation.external_id")
    codes = serializers.ListField(child=serializers.CharField())
    categories = serializers.ListField(
        child=serializers.CharField(),
        allow_null=True,
        help_text="Null if not mapped under the current criteria.",
    )

    class Meta:
        model = Review
        fields = [
            *("id", "conversation", "turns", "reviewer", "verdict", "critique", "codes", "categories"),
            *("blind", "created_at", "updated_at"),
        ]


class ReviewSearchSerializer(Serializer):
    q = serializers.CharField(required=False, max_length=300, help_text="Text in the critique or a code.")
    verdict = serializers.ChoiceField([PASS, FAIL], required=False)
    reviewer = serializers.CharField(required=False)
    category = serializers.CharField(
        required=False, max_length=64, help_text="A key, `_unmapped` or `_none`."
    )
    conversation = serializers.CharField(required=False)


class ReviewMappingSerializer(Serializer):
    categories = serializers.ListField(child=serializers.CharField(), source="keys")


class DisputeSerializer(Serializer):
    conversation = serializers.CharField(source="external_id")
    reviews = ReviewSerializer(many=True, source="disputing")


@dataclass(frozen=True)
class LabelProgress:
    overall: labels.Tally
    categories: dict[str, labels.Tally]


class Reviews(ImportEndpoint):
    access = Rule.REVIEW

    @operation(query=ReviewSearchSerializer, pages=ReviewSerializer)
    def get(self, request: Request, query: dict[str, Any]) -> QuerySet[Review]:
        """Newest first. A reviewer gets the reviews of conversations that they have reviewed."""
        return searching.find_reviews(self.agent, self.member, **query)

    @imports(REVIEWS)
    def post(self, request: Request, query: dict[str, Any]) -> ImportReport | Job:
        """Takes `{conversation, verdict, critique?, codes?, categories?, reviewer?, turns?}` rows, or CSV."""
        return self.run_import(REVIEWS, query)


class OneReview(AgentEndpoint):
    access = Rule.MANAGE

    @operation()
    def delete(self, request: Request, id: int) -> None:
        """Deletes a review, such as one imported by mistake."""
        delete_review(self.actor, self.agent.reviews.get(pk=id))


class ReviewCategories(AgentEndpoint):
    access = Rule.MANAGE

    @operation(body=ReviewMappingSerializer, returns=ReviewMappingSerializer)
    def put(self, request: Request, id: int, body: dict[str, Any]) -> Any:
        """Corrects a fail review's mapping under the current criteria. No model changes it afterwards."""
        return correct_mapping(self.actor, self.agent.reviews.get(pk=id), body["keys"])


class Disputes(AgentEndpoint):
    access = Rule.REVIEW

    @operation(pages=DisputeSerializer)
    def get(self, request: Request) -> QuerySet[Conversation]:
        """Conversations whose reviewers disagree."""
        return searching.disputes(self.agent, self.member)


class ReviewerAgreement(AgentEndpoint):
    access = Rule.VIEW

    @operation(returns=Agreement)
    def get(self, request: Request) -> Agreement:
        """How often reviewers of the same turns give the same verdict."""
        return agreement(self.agent)


class Labels(AgentEndpoint):
    access = Rule.MANAGE

    @operation(returns=LabelProgress)
    def get(self, request: Request) -> LabelProgress:
        """The held-out labels under the current criteria, how many are still needed, and what was left out."""
        progress = labels.progress(self.agent, self.agent.current_criteria())
        return LabelProgress(progress.pop(OVERALL), progress)


urlpatterns = [
    agent_path("reviews", Reviews, "reviews"),
    agent_path("reviews/<int:id>", OneReview, "review"),
    agent_path("reviews/<int:id>/categories", ReviewCategories, "review-categories"),
    agent_path("disputes", Disputes, "disputes"),
    agent_path("agreement", ReviewerAgreement, "reviewer-agreement"),
    agent_path("labels", Labels, "labels"),
]
