"""The whole document: the one in force, its history and the draft."""

from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.serializers import Serializer
from routing.configuration import drafts, versions
from routing.models import ConfigVersion

DOCUMENT = "The configuration document. A stored key reads ***."


class ConfigDocumentSerializer(Serializer):
    version = serializers.IntegerField(source="number")
    config = serializers.SerializerMethodField(help_text=DOCUMENT)

    def get_config(self, version: ConfigVersion) -> dict[str, Any]:
        return versions.export(version.config)


class ConfigChangeSerializer(Serializer):
    path = serializers.CharField()
    old = serializers.JSONField(allow_null=True)
    new = serializers.JSONField(allow_null=True)


class ConfigVersionSerializer(Serializer):
    version = serializers.IntegerField(source="number")
    source = serializers.CharField()  # type: ignore[assignment]
    actor = serializers.CharField()
    reason = serializers.CharField()
    created_at = serializers.DateTimeField()
    diff = ConfigChangeSerializer(many=True)


class WholeConfigVersionSerializer(ConfigVersionSerializer, ConfigDocumentSerializer):
    pass


class ConfigNoteSerializer(Serializer):
    note = serializers.CharField(default="", allow_blank=True, allow_null=True, max_length=2000)

    def validate_note(self, note: str | None) -> str:
        return note or ""


class NewConfigSerializer(ConfigNoteSerializer):
    config = serializers.DictField(help_text=DOCUMENT)
    base_version = serializers.IntegerField(help_text="The version that you loaded. 409 if it is stale.")


class ConfigRollbackSerializer(Serializer):
    base_version = serializers.IntegerField(default=None, help_text="409 unless this is the current version.")


class DraftRevisionSerializer(Serializer):
    revision = serializers.CharField(
        default=None, help_text="409 unless the draft is still at this revision."
    )


class NewDraftSerializer(DraftRevisionSerializer):
    config = serializers.DictField(help_text=DOCUMENT)
    base_version = serializers.IntegerField(default=None, help_text="The version that it was made from.")


class ApplyDraftSerializer(DraftRevisionSerializer, ConfigNoteSerializer):
    pass


class DraftSerializer(Serializer):
    base_version = serializers.IntegerField(source="draft.base_id")
    revision = serializers.CharField()
    actor = serializers.CharField(source="draft.actor")
    updated_at = serializers.DateTimeField(source="draft.updated_at")
    config = serializers.SerializerMethodField(help_text=DOCUMENT)
    diff = ConfigChangeSerializer(many=True)
    conflict = serializers.CharField(help_text="Why it cannot be applied, or empty.")

    def get_config(self, review: drafts.Review) -> dict[str, Any]:
        return versions.export(review.draft.config)


class Config(Endpoint):
    access = {"GET": Rule.VIEW, "PUT": Rule.MANAGE}

    @operation(returns=ConfigDocumentSerializer)
    def get(self, request: Request) -> ConfigVersion:
        """The configuration in force."""
        return versions.current()

    @operation(body=NewConfigSerializer, returns=ConfigDocumentSerializer)
    def put(self, request: Request, body: dict[str, Any]) -> ConfigVersion:
        """Replace the configuration. A section left out takes its default."""
        return versions.apply(
            self.actor, body["config"], base=body["base_version"], source="api", note=body["note"]
        )


class Versions(Endpoint):
    access = Rule.VIEW

    @operation(pages=ConfigVersionSerializer)
    def get(self, request: Request) -> Any:
        """The history, newest first."""
        return versions.history()


class Version(Endpoint):
    access = Rule.VIEW

    @operation(returns=WholeConfigVersionSerializer)
    def get(self, request: Request, number: int) -> ConfigVersion:
        """One version, with its document."""
        return versions.get(number)


class Rollback(Endpoint):
    access = Rule.MANAGE

    @operation(body=ConfigRollbackSerializer, returns=ConfigDocumentSerializer)
    def post(self, request: Request, number: int, body: dict[str, Any]) -> ConfigVersion:
        """Store this version's document as a new version."""
        return versions.roll_back(self.actor, number, base=body["base_version"])


class Draft(Endpoint):
    access = {"GET": Rule.VIEW, "PUT": Rule.MANAGE, "DELETE": Rule.MANAGE}

    @operation(returns=DraftSerializer)
    def get(self, request: Request) -> drafts.Review:
        """The team's draft, or 404 if there is none."""
        return drafts.review()

    @operation(body=NewDraftSerializer, returns=DraftSerializer)
    def put(self, request: Request, body: dict[str, Any]) -> drafts.Review:
        """Make this document the draft."""
        drafts.replace(self.actor, body["config"], base=body["base_version"], revision=body["revision"])
        return drafts.review()

    @operation(query=DraftRevisionSerializer)
    def delete(self, request: Request, query: dict[str, Any]) -> None:
        """Discard the draft."""
        drafts.discard(self.actor, query["revision"])


class ApplyDraft(Endpoint):
    access = Rule.MANAGE

    @operation(body=ApplyDraftSerializer, returns=ConfigDocumentSerializer)
    def post(self, request: Request, body: dict[str, Any]) -> ConfigVersion:
        """Apply the draft as one version. Changes applied since it was begun are kept."""
        return drafts.apply(self.actor, source="api", **body)


class StageDraft(Endpoint):
    access = Rule.MANAGE

    @operation(body=ApplyDraftSerializer, returns=ConfigDocumentSerializer, status=201)
    def post(self, request: Request, body: dict[str, Any]) -> ConfigVersion:
        """Make the draft a version that a rollout can try, without putting it in force."""
        return drafts.stage(self.actor, **body)


urlpatterns = [
    path("config", Config.as_view(), name="config"),
    path("config/versions", Versions.as_view(), name="config-versions"),
    path("config/versions/<int:number>", Version.as_view(), name="config-version"),
    path("config/versions/<int:number>/rollback", Rollback.as_view(), name="config-rollback"),
    path("config/draft", Draft.as_view(), name="config-draft"),
    path("config/draft/apply", ApplyDraft.as_view(), name="config-draft-apply"),
    path("config/draft/stage", StageDraft.as_view(), name="config-draft-stage"),
]
