from typing import Any

from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import operation
from api.endpoints.agents.base import AgentEndpoint, agent_path
from api.endpoints.agents.grouping import ModelChoiceSerializer
from api.serializers import Serializer, serializer_for
from core.errors import NotFound
from core.models import Job
from graders import aligning, drafts
from graders.alignment import Alignment, Report
from graders.criteria import OVERALL
from graders.models import Draft
from graders.specs import EFFORTS, RULE_KINDS, Example


class CodeRuleSerializer(Serializer):
    kind = serializers.ChoiceField(list(RULE_KINDS))
    value = serializers.CharField()


class DraftSettingsSerializer(Serializer):
    model = serializers.CharField(required=False, allow_null=True, help_text="Null for code rules alone.")
    effort = serializers.ChoiceField(EFFORTS, required=False, allow_null=True)
    prompt = serializers.CharField(
        required=False,
        allow_null=True,
        allow_blank=True,
        help_text="Guidance, added to the category's definition.",
    )
    rules = CodeRuleSerializer(many=True, required=False)


class GraderDraftSerializer(Serializer):
    key = serializers.CharField()
    number = serializers.IntegerField()
    sha256 = serializers.CharField()
    model = serializers.CharField(source="spec.model", allow_null=True)
    provider_model = serializers.CharField(source="spec.provider_model", allow_null=True)
    effort = serializers.CharField(source="spec.effort", allow_null=True)
    prompt = serializers.CharField(source="spec.prompt")
    rules = CodeRuleSerializer(source="spec.rules", many=True)
    examples = serializer_for(Example)(source="spec.examples", many=True)
    created_by = serializers.CharField()
    created_at = serializers.DateTimeField()


class OneDraft(AgentEndpoint):
    # A draft quotes critiques, which a reviewer may not have earned the sight of.
    access = Rule.MANAGE

    @operation(returns=GraderDraftSerializer)
    def get(self, request: Request, key: str) -> Draft:
        """A category's current draft."""
        draft = drafts.current_drafts(self.agent).get(key)
        if draft is None:
            raise NotFound(f'The category "{key[:80]}" has no draft.')
        return draft

    @operation(body=DraftSettingsSerializer, returns=GraderDraftSerializer)
    def put(self, request: Request, key: str, body: dict[str, Any]) -> Draft:
        """Saves the draft and picks its examples. Any change makes a new draft, to be aligned again."""
        return drafts.save_draft(self.actor, self.agent, key, **body)


class Drafts(AgentEndpoint):
    access = Rule.MANAGE

    @operation(body=ModelChoiceSerializer, lists=GraderDraftSerializer)
    def post(self, request: Request, body: dict[str, Any]) -> list[Draft]:
        """Gives each category that has no draft one with this model."""
        return drafts.draft_the_rest(self.actor, self.agent, body.get("model"))


class AlignmentReport(AgentEndpoint):
    access = {"GET": Rule.VIEW, "POST": Rule.MANAGE}

    @operation(returns=Report)
    def get(self, request: Request) -> Report:
        """The current drafts against the held-out labels. Each list has up to 500 entries; `counts` has all."""
        alignment = Alignment(self.agent)
        figures = {key: alignment.of(key) for key in (OVERALL, *alignment.categories)}
        listed = alignment.with_mistakes(figures, self.member)
        return Report(listed.pop(OVERALL), listed)

    @operation(job=True)
    def post(self, request: Request) -> Job:
        """Runs each draft on the held-out conversations that it has no result for."""
        return aligning.start_alignment(self.actor, self.agent)


class AlignmentEstimate(AgentEndpoint):
    access = Rule.MANAGE

    @operation(returns=aligning.Estimate)
    def get(self, request: Request) -> aligning.Estimate:
        """What running alignment now would take."""
        return aligning.estimate(self.agent)


urlpatterns = [
    agent_path("drafts", Drafts, "drafts"),
    agent_path("graders/<str:key>/draft", OneDraft, "draft"),
    agent_path("alignment", AlignmentReport, "alignment"),
    agent_path("alignment/estimate", AlignmentEstimate, "alignment-estimate"),
]
