"""How often the judge's grades agree with the team's own labels, and what its labels therefore weigh."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, F, OuterRef, Q, Subquery

from evaluation import sets
from feedback.models import Grading
from routing.configuration.learning import TuningSettings

LATEST_SHOWN = 10


@dataclass(frozen=True)
class GradedPair:
    activity_id: str
    created_at: datetime
    model: str
    model_tier: int
    grade: int
    labelled_tier: int
    agrees: bool


@dataclass(frozen=True)
class JudgeAgreement:
    low_grades: int
    low_agreed: int
    good_grades: int
    good_agreed: int
    pairs_needed: int
    full_weight: float
    latest: list[GradedPair]

    @property
    def pairs(self) -> int:
        return self.low_grades + self.good_grades

    @property
    def agreed(self) -> int:
        return self.low_agreed + self.good_agreed

    @property
    def agreement(self) -> float | None:
        return self.agreed / self.pairs if self.pairs else None

    @property
    def weight(self) -> float:
        """What a prompt that only the judge labelled counts for in tuning."""
        return self.full_weight * (self.agreed / self.pairs if self.pairs >= self.pairs_needed else 1)


def measure(settings: TuningSettings) -> JudgeAgreement:
    label = sets.own_labels().filter(digest=OuterRef("prompt_hash")).values("tier")[:1]
    pairs = (
        Grading.objects.exclude(grade=None)
        .annotate(labelled_tier=Subquery(label))
        .exclude(labelled_tier=None)
    )
    agrees = Q(is_low=True, labelled_tier__gt=F("model_tier")) | Q(
        is_low=False, labelled_tier__lte=F("model_tier")
    )
    counts = pairs.aggregate(
        low_grades=Count("pk", filter=Q(is_low=True)),
        low_agreed=Count("pk", filter=Q(is_low=True) & agrees),
        good_grades=Count("pk", filter=Q(is_low=False)),
        good_agreed=Count("pk", filter=Q(is_low=False) & agrees),
    )
    latest: Any = (
        pairs.annotate(agrees=agrees)
        .order_by("-created_at")
        .values("activity_id", "created_at", "model", "model_tier", "grade", "labelled_tier", "agrees")
    )
    return JudgeAgreement(
        **counts,
        pairs_needed=settings.judge_agreement_pairs,
        full_weight=settings.judge_weight,
        latest=[GradedPair(**row) for row in latest[:LATEST_SHOWN]],
    )
