from django.urls import path

from evaluation.runs import Kind
from frontend.navigation import NavEntry
from frontend.pages.evaluation import cases, checks, labels, results

urlpatterns = [
    path("evaluate", results.Results.as_view(), name="evaluate"),
    path("evaluate/run", results.Start.as_view(kind=Kind.EVALUATE), name="evaluate-run"),
    path("evaluate/use-recommended", results.UseRecommended.as_view(), name="evaluate-use-recommended"),
    path("evaluate/set", cases.Cases.as_view(), name="evaluate-set"),
    path("evaluate/set/import", cases.Import.as_view(), name="evaluate-import"),
    path("evaluate/set/remove-samples", cases.RemoveSamples.as_view(), name="evaluate-remove-samples"),
    path("evaluate/set/restore/<int:number>", cases.Restore.as_view(), name="evaluate-restore"),
    path("evaluate/cases/new", labels.LabelPage.as_view(), name="evaluate-case-new"),
    path("evaluate/cases/<slug:digest>", labels.EditCase.as_view(), name="evaluate-case"),
    path(
        "evaluate/cases/<slug:digest>/add-to-route", labels.AddToRoute.as_view(), name="evaluate-add-to-route"
    ),
    path("evaluate/cases/<slug:digest>/remove", cases.Remove.as_view(), name="evaluate-case-remove"),
    path("activity/<slug:id>/label", labels.LabelEntry.as_view(), name="activity-label"),
    path("evaluate/health", checks.Health.as_view(), name="evaluate-health"),
    path("evaluate/health/run", checks.CheckRoutes.as_view(), name="evaluate-health-run"),
    path("evaluate/learn", checks.Learn.as_view(), name="evaluate-learn"),
    path("evaluate/learn/run", results.Start.as_view(kind=Kind.LEARN), name="evaluate-learn-run"),
    path("evaluate/learn/apply", checks.ApplyLesson.as_view(), name="evaluate-learn-apply"),
    path("evaluate/compare", checks.Comparison.as_view(), name="evaluate-compare"),
    path("evaluate/compare/new", checks.NewComparison.as_view(), name="evaluate-compare-new"),
]
navigation = [NavEntry("Evaluate", "evaluate", section="Routing", order=30, icon="target")]
