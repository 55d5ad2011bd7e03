from typing import Any

from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request

from accounts.access import Rule
from api.base import Endpoint, operation
from api.serializers import ModelSerializer, Serializer, serializer_for
from core.downloads import Download
from core.errors import Invalid, NotFound
from core.models import Job
from evaluation import Case, EvaluationSet, labelling, reports, runs, sets
from evaluation.models import StoredSet
from evaluation.parsing import json_lines
from evaluation.runs import Kind, Run
from routing.configuration.base import HIGHEST_TIER
from routing.configuration.document import Embeddings, validate
from routing.configuration.edits import under
from routing.configuration.preview import Preview, preview


class BackgroundSerializer(Serializer):
    background = serializers.BooleanField(default=False, help_text="Answer 202 with a job.")


class EvaluateSerializer(BackgroundSerializer):
    calibrate = serializers.BooleanField(default=False)


class ExportSerializer(Serializer):
    local_only = serializers.BooleanField(default=False, help_text="Include local-only cases (admins only).")


class CaseSerializer(Serializer):
    prompt = serializers.CharField()
    tier = serializers.IntegerField(min_value=1, max_value=HIGHEST_TIER)
    route = serializers.CharField(required=False, allow_null=True, allow_blank=True)
    local_only = serializers.BooleanField(
        required=False, allow_null=True, help_text="Left out, a prompt that was local-only stays so."
    )
    note = serializers.CharField(required=False, allow_null=True, allow_blank=True)


class CompareSerializer(Serializer):
    embeddings = serializers.DictField(help_text="As the configuration's Embeddings section.")
    text = serializers.CharField(
        required=False,
        allow_null=True,
        allow_blank=True,
        trim_whitespace=False,
        help_text="A set of its own.",
    )


class UtteranceSerializer(Serializer):
    utterance = serializers.CharField()
    tier = serializers.IntegerField(
        min_value=1, max_value=HIGHEST_TIER, required=False, allow_null=True, help_text="For a new route."
    )
    local_only = serializers.BooleanField(
        default=False, help_text="The text is local-only, and so is a new route."
    )
    allow_local_only = serializers.BooleanField(
        default=False, help_text="Add it although members can read it."
    )


class EarlierSetSerializer(ModelSerializer):
    class Meta:
        model = StoredSet
        fields = ["id", "size", "actor", "created_at", "replaced_at"]


def _summary() -> dict[str, Any]:
    return {"location": "database", "id": sets.current().pk, **sets.counts()}


def _case_json(case: Case) -> dict[str, Any]:
    unset = {"route": None, "localOnly": False, "note": "", "sample": False}
    given = case.as_json()
    return {"id": sets.digest_of(case.prompt)} | given | {k: v for k, v in unset.items() if k not in given}


class Runs(Endpoint):
    access = Rule.MANAGE

    def run(self, run: Run, query: dict[str, Any]) -> Job | dict[str, Any]:
        return (runs.start if query["background"] else runs.perform)(self.actor, run)


class TheSet(Endpoint):
    access = {"GET": Rule.VIEW, "PUT": Rule.MANAGE, "POST": Rule.MANAGE}

    @operation(returns=dict)
    def get(self, request: Request) -> dict[str, Any]:
        """The stored set. `count` is of all cases; `cases` has the local-only ones for admins only."""
        cases = sets.each_case(sets.rows(with_local_only=self.member.can_manage))
        return _summary() | {"cases": list(map(_case_json, cases))}

    @operation(upload=True, returns=dict)
    def put(self, request: Request) -> dict[str, Any]:
        """Replaces the set with JSON Lines, an array, `{cases}`, CSV, or `{text}` holding one of these."""
        given = EvaluationSet.parse(self.upload().read())
        sets.replace_all(self.actor, given)
        return _summary() | {"repeats": given.repeats}

    @operation(upload=True, returns=dict)
    def post(self, request: Request) -> dict[str, Any]:
        """Adds a file's cases to the set."""
        given = EvaluationSet.parse(self.upload().read())
        added = sets.add(self.actor, given.cases)
        return _summary() | {"added": added, "repeats": given.repeats}


class Export(Endpoint):
    access = Rule.VIEW

    @operation(query=ExportSerializer, returns=bytes)
    def get(self, request: Request, query: dict[str, Any]) -> Download:
        """The set as JSON Lines, without local-only cases unless asked."""
        if query["local_only"] and not self.member.can_manage:
            self.permission_denied(request, "Only admins may download local-only cases.")
        cases = sets.each_case(sets.rows(with_local_only=query["local_only"]))
        return Download(json_lines(cases), "evaluation.jsonl", "application/x-ndjson")


class Cases(Endpoint):
    access = Rule.MANAGE

    @operation(body=CaseSerializer, returns=dict)
    def post(self, request: Request, body: dict[str, Any]) -> dict[str, Any]:
        """Adds a case. A prompt that is labelled again gets the new label."""
        case = Case.read(request.data)
        new = labelling.add_case(self.actor, case, may_make_public=body.get("local_only") is False)
        stored = sets.find(sets.digest_of(case.prompt)).case
        return _case_json(stored) | {"replaced": not new, "count": sets.current().size}


class OneCase(Endpoint):
    access = Rule.MANAGE

    @operation()
    def delete(self, request: Request, id: str) -> None:
        sets.remove(self.actor, id)


class Samples(Endpoint):
    access = Rule.MANAGE

    @operation()
    def delete(self, request: Request) -> None:
        """Takes the sample cases out of the set."""
        sets.remove_samples(self.actor)


class EarlierSets(Endpoint):
    access = Rule.VIEW

    @operation(lists=EarlierSetSerializer)
    def get(self, request: Request) -> Any:
        """The sets that were replaced, newest first."""
        return sets.earlier()[: sets.EARLIER_SETS_KEPT]


class Restore(Endpoint):
    access = Rule.MANAGE

    @operation(returns=dict)
    def post(self, request: Request, id: int) -> dict[str, Any]:
        sets.restore(self.actor, id)
        return _summary()


class Evaluate(Runs):
    @operation(query=EvaluateSerializer, upload=True, returns=dict, job=True)
    def post(self, request: Request, query: dict[str, Any]) -> Any:
        """Routes the body's set or, with an empty body, the stored one."""
        content = self.upload().read()
        is_empty = content.strip() in (b"", b"{}", b"null")
        return self.run(
            Run(Kind.EVALUATE, None if is_empty else EvaluationSet.parse(content).cases, query["calibrate"]),
            query,
        )


class Compare(Runs):
    @operation(query=BackgroundSerializer, body=CompareSerializer, returns=dict, job=True)
    def post(self, request: Request, query: dict[str, Any], body: dict[str, Any]) -> Any:
        """Reports and calibrations with the `current` embedding model and a `candidate`. Nothing is applied."""
        try:
            settings = validate(Embeddings, body["embeddings"])
        except Invalid as error:
            raise under(error, "embeddings") from None
        cases = EvaluationSet.parse(body["text"]).cases if body.get("text") else None
        return self.run(Run(Kind.COMPARE, cases, embeddings=settings), query)


class Recommended(Endpoint):
    access = Rule.MANAGE

    @operation(returns=dict)
    def post(self, request: Request) -> dict[str, Any]:
        """Puts the thresholds of the stored set's latest calibration in the draft."""
        return reports.use_recommended(self.actor)


class Learn(Runs):
    @operation(query=BackgroundSerializer, returns=dict, job=True)
    def post(self, request: Request, query: dict[str, Any]) -> Any:
        """The cross-validated gain of making the set's labelled prompts utterances. Nothing is applied."""
        return self.run(Run(Kind.LEARN), query)


class ApplyLesson(Endpoint):
    access = Rule.MANAGE

    @operation(returns=dict)
    def post(self, request: Request) -> dict[str, Any]:
        """Adds the utterances of the latest preview. 409 if the set or the routes changed since."""
        return {"version": reports.learn_from_set(self.actor).number}


class LatestReport(Endpoint):
    access = Rule.VIEW

    @operation(returns=dict)
    def get(self, request: Request, kind: str) -> dict[str, Any]:
        """The latest result of `evaluate`, `compare`, `health` or `learn` on the stored set."""
        known = kind in list(Kind)
        if not known or not (report := reports.latest(Kind(kind), with_local_only=self.member.can_manage)):
            raise NotFound(f"There is no such report yet. The kinds are {', '.join(Kind)}.")
        return report.result | {"createdAt": report.created_at, "changedSince": reports.changed_since(report)}


class Health(Endpoint):
    access = Rule.VIEW

    @operation(query=BackgroundSerializer, returns=dict, job=True)
    def get(self, request: Request, query: dict[str, Any]) -> Any:
        """Findings about the routes' utterances, and the closest pairs of routes."""
        return (
            runs.start(self.actor, Run(Kind.HEALTH))
            if query["background"]
            else reports.route_health(self.actor)
        )


class Utterances(Endpoint):
    access = Rule.MANAGE

    @operation(body=UtteranceSerializer, returns=dict)
    def post(self, request: Request, name: str, body: dict[str, Any]) -> dict[str, Any]:
        """Adds an utterance, applies that, and says how the utterance now classifies."""
        version = labelling.add_utterance(self.actor, name, **body)
        routed = serializer_for(Preview)(preview(version.config, body["utterance"], is_draft=False))
        return {"version": version.number, **routed.data}


urlpatterns = [
    path("evaluation/set", TheSet.as_view(), name="evaluation-set"),
    path("evaluation/set/export", Export.as_view(), name="evaluation-export"),
    path("evaluation/cases", Cases.as_view(), name="evaluation-cases"),
    path("evaluation/cases/<slug:id>", OneCase.as_view(), name="evaluation-case"),
    path("evaluation/samples", Samples.as_view(), name="evaluation-samples"),
    path("evaluation/sets", EarlierSets.as_view(), name="evaluation-sets"),
    path("evaluation/sets/<int:id>/restore", Restore.as_view(), name="evaluation-restore"),
    path("evaluation/reports/<slug:kind>", LatestReport.as_view(), name="evaluation-report"),
    path("evaluate", Evaluate.as_view(), name="evaluate"),
    path("evaluate/compare", Compare.as_view(), name="evaluate-compare"),
    path("evaluate/use-recommended", Recommended.as_view(), name="evaluate-use-recommended"),
    path("evaluate/learn", Learn.as_view(), name="evaluate-learn"),
    path("evaluate/learn/apply", ApplyLesson.as_view(), name="evaluate-learn-apply"),
    path("routes/health", Health.as_view(), name="route-health"),
    path("routes/<path:name>/utterances", Utterances.as_view(), name="route-utterances"),
]
