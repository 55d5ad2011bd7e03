from typing import Any

from django.db.models import prefetch_related_objects
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import PositionSerializer, next_link, operation
from api.endpoints.agents.base import AgentEndpoint, agent_path
from api.endpoints.agents.imports import ImportEndpoint, imports
from api.endpoints.agents.reviews import ReviewSerializer
from api.serializers import Serializer
from core.errors import NotFound
from core.models import Job
from graders import searching, transcripts
from graders.conversations import find_conversation
from graders.deletion import delete_conversation
from graders.importing.fields import CONVERSATIONS
from graders.importing.running import ImportReport
from graders.models import Conversation
from graders.queue import next_to_review
from protocols.messages import to_json


class ConversationSerializer(Serializer):
    id = serializers.CharField(source="external_id")
    split = serializers.ChoiceField(searching.SPLITS)
    turns = serializers.IntegerField()
    preview = serializers.CharField()
    metadata = serializers.DictField()
    outcomes = serializers.SerializerMethodField()
    local_only = serializers.BooleanField()
    arrived_at = serializers.DateTimeField()
    extended_at = serializers.DateTimeField()
    review_count = serializers.IntegerField()
    consensus = serializers.SerializerMethodField(help_text="Null for a reviewer who has not reviewed it.")

    def get_outcomes(self, conversation: Conversation) -> dict[str, bool]:
        return {outcome.key: outcome.value for outcome in conversation.outcomes.all()}

    def get_consensus(self, conversation: Any) -> str | None:
        return conversation.consensus if conversation.is_revealed else None


class TranscriptSerializer(Serializer):
    id = serializers.CharField(source="external_id")
    turns = serializers.IntegerField()
    messages = serializers.SerializerMethodField(help_text="In the neutral form.")

    def get_messages(self, conversation: Conversation) -> list[dict[str, Any]]:
        return to_json(transcripts.load(conversation))


class WholeConversationSerializer(ConversationSerializer, TranscriptSerializer):
    reviews = serializers.SerializerMethodField(help_text="Those that the caller may see.")

    @extend_schema_field(ReviewSerializer(many=True))
    def get_reviews(self, conversation: Conversation) -> Any:
        view = self.context["view"]
        found = searching.find_reviews(view.agent, view.member, conversation=conversation.external_id)
        return ReviewSerializer(found, many=True).data


class ConversationPageSerializer(Serializer):
    results = ConversationSerializer(many=True)
    next = serializers.URLField(allow_null=True, help_text="A search may go on after a short or empty page.")


class ConversationSearchSerializer(PositionSerializer):
    q = serializers.CharField(required=False, max_length=300, help_text="Text in the transcript or the id.")
    status = serializers.ChoiceField(searching.STATUSES, required=False)
    split = serializers.ChoiceField(searching.SPLITS, required=False)
    outcome = serializers.CharField(required=False, help_text="KEY=yes, KEY=no or KEY=unknown.")
    metadata = serializers.CharField(required=False, max_length=300, help_text="KEY=VALUE.")


class QueueSerializer(Serializer):
    second_opinion = serializers.BooleanField(default=False, help_text="Draw one that others have reviewed.")
    held_out_only = serializers.BooleanField(default=False)


class Conversations(ImportEndpoint):
    access = {"GET": Rule.REVIEW, "POST": Rule.MANAGE}

    @operation(query=ConversationSearchSerializer, returns=ConversationPageSerializer)
    def get(self, request: Request, query: dict[str, Any]) -> dict[str, Any]:
        """Searches the conversations, newest first."""
        found = searching.find_conversations(self.agent, self.member, **query)
        prefetch_related_objects(found.rows, "outcomes")
        return {"results": found.rows, "next": next_link(request, found.next_cursor)}

    @imports(CONVERSATIONS)
    def post(self, request: Request, query: dict[str, Any]) -> ImportReport | Job:
        """Takes an array or JSON Lines of `{id, messages, metadata?, outcomes?, localOnly?}`."""
        return self.run_import(CONVERSATIONS, query)


class OneConversation(AgentEndpoint):
    access = {"GET": Rule.REVIEW, "DELETE": Rule.MANAGE}

    @operation(returns=WholeConversationSerializer)
    def get(self, request: Request, id: str) -> Conversation:
        """A conversation with its transcript."""
        return searching.revealing(self.agent, self.member).get(external_id=id)

    @operation()
    def delete(self, request: Request, id: str) -> None:
        """Deletes it with all that quotes it. 409 names the published grader that still does."""
        delete_conversation(self.actor, find_conversation(self.agent, id))


class Queue(AgentEndpoint):
    access = Rule.REVIEW

    @operation(query=QueueSerializer, returns=TranscriptSerializer)
    def get(self, request: Request, query: dict[str, Any]) -> Conversation:
        """A conversation to review, drawn at random. Send its `turns` with the review."""
        conversation = next_to_review(self.agent, self.member, **query)
        if conversation is None:
            raise NotFound("Nothing is waiting for your review.")
        return conversation


urlpatterns = [
    agent_path("conversations", Conversations, "conversations"),
    agent_path("conversations/<path:id>", OneConversation, "conversation"),
    agent_path("queue", Queue, "review-queue"),
]
