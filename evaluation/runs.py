"""Evaluating, comparing, checking routes and trying what could be learned: here and now, or as a job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core import jobs, secrets
from core.errors import Refused
from core.models import Job
from evaluation import sets
from evaluation.cases import Case
from evaluation.comparison import compare
from evaluation.evaluator import Progress, RoutingEvaluator
from evaluation.health import RouteHealthAnalyzer
from evaluation.lessons import lesson
from evaluation.models import Report, StoredCase
from routing.classification.classifier import Classifier
from routing.configuration import versions
from routing.configuration.classification import ClassificationSettings
from routing.configuration.credentials import key_for
from routing.configuration.document import Configuration, Embeddings
from routing.conversations import fingerprint
from routing.embeddings import open_embedder
from routing.vectors import classifier_for, stored

JOB, LONG_JOB = "evaluation", "large-evaluation"
# A run over more cases and utterances than this queues with the long jobs; a smaller one does not wait for them.
MOST_QUICK_TEXTS = 5000
LONGEST_QUOTE = 2000


class Kind(StrEnum):
    EVALUATE = "evaluate"
    COMPARE = "compare"
    HEALTH = "health"
    LEARN = "learn"


@dataclass(frozen=True)
class Run:
    kind: Kind
    cases: Sequence[Case] | None = None
    """None for the stored set. Only then is the result kept as the latest report."""
    calibrate: bool = False
    embeddings: Embeddings | None = None


def settings_stamp(config: Configuration) -> str:
    return fingerprint(config.model_dump_json(include=set(ClassificationSettings.model_fields)))


def perform(actor: Actor, run: Run, progress: Progress | None = None) -> dict[str, Any]:
    _check(run)
    version = versions.current()
    config = version.config
    report = Report(run.kind.value, actor=actor.name, config_version=version.number)
    report.settings_stamp = settings_stamp(config)
    cases = run.cases
    if cases is None and run.kind is not Kind.HEALTH:
        report.set_stamp = sets.current().stamp
        cases = sets.cases_of(sets.rows(with_local_only=True))

    if run.kind is Kind.HEALTH:
        embedder = open_embedder(config.embeddings, key_for(config.embeddings, config))
        result = RouteHealthAnalyzer(config, stored(embedder)).analyze(progress).as_json()
    elif run.kind is Kind.LEARN:
        learned = lesson(
            RoutingEvaluator(classifier_for(config)), cases or (), progress, sets.local_only_check()
        )
        report.additions = {
            route: list(map(sets.digest_of, texts)) for route, texts in learned.additions.items()
        }
        result = learned.as_json()
    elif run.embeddings:
        result = _compared(actor, config, run.embeddings, cases or (), progress)
    else:
        result = _evaluated(config, cases or (), run.calibrate, progress)

    for miss in misses_in(result):
        miss |= {"id": sets.digest_of(miss["prompt"]), "prompt": miss["prompt"][:LONGEST_QUOTE]}
    report.result, report.created_at = result | {"configVersion": version.number}, timezone.now()
    if run.cases is None:
        fields = [field.name for field in Report._meta.fields if not field.primary_key]
        Report.objects.bulk_create(
            [report], update_conflicts=True, unique_fields=["kind"], update_fields=fields
        )
    return report.result


def start(actor: Actor, run: Run) -> Job:
    """Raises `AlreadyRunning` while a job of this kind is at work on the stored set."""
    _check(run)
    arguments = {
        "kind": run.kind.value,
        "calibrate": run.calibrate,
        "set": None if run.cases is None else sets.hold(actor, run.cases).pk,
        # The settings may hold a key as it was typed.
        "embeddings": run.embeddings and secrets.encrypt(run.embeddings.model_dump_json()),
    }
    texts = sum(len(route.utterances) for route in versions.current().config.routes)
    if run.kind is not Kind.HEALTH:
        texts += sets.current().size if run.cases is None else len(run.cases)
    name = LONG_JOB if texts > MOST_QUICK_TEXTS else JOB
    return jobs.start(name, actor.name, arguments, subject=run.kind.value if run.cases is None else "")


def perform_job(claim: jobs.Run) -> dict[str, Any]:
    given = claim.arguments
    held = StoredCase.objects.filter(set=given["set"]).order_by("id") if given["set"] else None
    run = Run(
        Kind(given["kind"]),
        None if held is None else sets.cases_of(held),
        given["calibrate"],
        given["embeddings"] and Embeddings.model_validate_json(secrets.decrypt(given["embeddings"])),
    )
    return perform(Actor.system(claim.job.actor), run, claim.progress)


def latest_job(kind: Kind) -> Job | None:
    found = Job.objects.filter(kind__in=(JOB, LONG_JOB), subject=kind.value).defer("result", "arguments")
    return found.order_by("-created_at").first()


def misses_in(result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Every part of a result that quotes a case."""
    for report in (result, *(result[side]["report"] for side in ("current", "candidate") if side in result)):
        yield from report.get("misrouted", ())
        yield from report.get("wrongRoute", ())


def _check(run: Run) -> None:
    if run.kind is not Kind.HEALTH and not (sets.current().size if run.cases is None else run.cases):
        raise Refused("The evaluation set is empty. Label some prompts, or import a file of them.")
    if run.embeddings:
        key_for(run.embeddings, versions.current().config)


def _evaluated(
    config: Configuration, cases: Sequence[Case], calibrate: bool, progress: Progress | None
) -> dict[str, Any]:
    evaluator = RoutingEvaluator(classifier_for(config))
    prepared = evaluator.prepare(cases, progress)
    if not prepared.cases:
        raise Refused("Every case is local-only, and none may go to the remote embedding model.")
    calibration = evaluator.calibrate(prepared).as_json() if calibrate else None
    return evaluator.evaluate(prepared).as_json() | {"calibration": calibration}


def _compared(
    actor: Actor,
    config: Configuration,
    settings: Embeddings,
    cases: Sequence[Case],
    progress: Progress | None,
) -> dict[str, Any]:
    audit.record(actor, "evaluation.compare", settings.base_url or settings.provider, model=settings.model)
    embedder = open_embedder(settings, key_for(settings, config))
    return compare(
        classifier_for(config),
        settings,
        lambda other: Classifier(other, embedder, stored(embedder)),
        cases,
        sets.local_only_check(),
        progress,
    )
