"""Route health, learning from the set, and comparing embedding models."""

from typing import Any

from django import forms
from django.http import HttpResponse

from accounts.access import Rule
from evaluation import reports, runs
from evaluation.lessons import SKIPS
from evaluation.runs import Kind, Run
from frontend.pages.evaluation.results import ReportPage, Start
from frontend.views import Action, FormPage
from routing.configuration.document import Embeddings, validate


class Health(ReportPage):
    template_name, kind = "evaluation/health.html", Kind.HEALTH

    def details(self, result: dict[str, Any]) -> dict[str, Any]:
        return {"found": sum(result["counts"].values())}


class CheckRoutes(Start):
    access, kind = Rule.VIEW, Kind.HEALTH


class Learn(ReportPage):
    template_name, kind = "evaluation/learn.html", Kind.LEARN

    def details(self, result: dict[str, Any]) -> dict[str, Any]:
        return {"skipped": [(SKIPS[reason], count) for reason, count in result["skipped"].items()]}


class ApplyLesson(Action):
    access = Rule.MANAGE

    def perform(self) -> str:
        return f"The utterances are in force, as version {reports.learn_from_set(self.actor).number}."


class Comparison(ReportPage):
    template_name, kind = "evaluation/compare.html", Kind.COMPARE

    def details(self, result: dict[str, Any]) -> dict[str, Any]:
        return {"sides": [("In use", result["current"]), ("Candidate", result["candidate"])]}


class EmbeddingsForm(forms.Form):
    """Its fields have the configuration's names, so that a refusal lands beside the right one."""

    Provider = forms.ChoiceField(
        choices=[
            ("OpenAICompatible", "An OpenAI-compatible endpoint"),
            ("Onnx", "An ONNX model, in process"),
            ("SentenceTransformers", "A sentence-transformers model, in process"),
            ("Hashing", "Hashing (spelling only, no model)"),
        ]
    )
    Model = forms.CharField(
        required=False, help_text="The endpoint's model id, a Hugging Face name or a folder."
    )
    BaseUrl = forms.CharField(
        label="Base URL", required=False, help_text="For an endpoint: where /embeddings is."
    )
    ApiKey = forms.CharField(
        label="API key",
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "off"}),
        help_text="The key, ${env:NAME} or ${secret:name}. *** is the key in use, at its own address.",
    )
    IsLocal = forms.BooleanField(
        label="The endpoint is on our own hardware and may see local-only text", required=False
    )
    ModelFile = forms.CharField(
        label="Model file", required=False, help_text="For ONNX, if not the usual one."
    )


class NewComparison(FormPage):
    access, form_class = Rule.MANAGE, EmbeddingsForm
    title, submit_label, cancel_url = "Compare embedding models", "Compare", "/evaluate/compare"
    intro = "The set's prompts and the routes' utterances go to this model. Nothing is applied."

    def submit(self, form: EmbeddingsForm) -> HttpResponse:
        settings = validate(Embeddings, {name: value for name, value in form.cleaned_data.items() if value})
        runs.start(self.actor, Run(Kind.COMPARE, embeddings=settings))
        return self.redirect("evaluate-compare")
