from typing import Any

from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import operation
from api.endpoints.agents.base import AgentEndpoint, agent_path
from api.serializers import Serializer
from graders.capture import closing, keys
from graders.models import CapturedKey


class CapturedKeySerializer(Serializer):
    key = serializers.CharField(source="key.name")
    idle_seconds = serializers.IntegerField()


class CaptureSerializer(Serializer):
    keys = CapturedKeySerializer(many=True)
    under_way = serializers.IntegerField(help_text="Conversations with turns that are not stored yet.")
    waiting_outcomes = serializers.IntegerField(help_text="Reports whose conversation is not stored yet.")


class StartCaptureSerializer(Serializer):
    key = serializers.CharField(max_length=100, help_text="The gateway key's name.")
    idle_seconds = serializers.IntegerField(required=False)


class StopCaptureSerializer(Serializer):
    key = serializers.CharField(max_length=100)


class ClosedSerializer(Serializer):
    conversations = serializers.IntegerField()


class Capture(AgentEndpoint):
    access = Rule.MANAGE

    @operation(returns=CaptureSerializer)
    def get(self, request: Request) -> dict[str, Any]:
        return {
            "keys": keys.captured_keys().filter(agent=self.agent),
            "under_way": closing.under_way(self.agent).count(),
            "waiting_outcomes": self.agent.waiting_outcomes.count(),
        }

    @operation(body=StartCaptureSerializer, returns=CapturedKeySerializer, status=201)
    def post(self, request: Request, body: dict[str, Any]) -> CapturedKey:
        """Records the key's conversations from now on, or changes their idle time."""
        return keys.start(self.actor, self.agent, **body)

    @operation(query=StopCaptureSerializer)
    def delete(self, request: Request, query: dict[str, Any]) -> None:
        """Stops recording the key's conversations. Those recorded so far stay."""
        keys.stop(self.actor, self.agent, **query)


class CloseCaptures(AgentEndpoint):
    access = Rule.MANAGE

    @operation(returns=ClosedSerializer)
    def post(self, request: Request) -> dict[str, int]:
        """Has the conversations under way stored within seconds, as if they were idle."""
        return {"conversations": closing.close_now(self.actor, self.agent)}


urlpatterns = [
    agent_path("capture", Capture, "capture"),
    agent_path("capture/close", CloseCaptures, "capture-close"),
]
