"""Gathers what a run learns from: the team's labels, feedback's, and the traffic that drew none."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models.functions import Right

from evaluation import judge_agreement, sets
from evaluation.cases import Case, local_only_routes
from evaluation.evaluator import measure
from evaluation.labels import Label, Unremarked
from evaluation.tuner import ThresholdTuner
from feedback import queries
from feedback.models import Feedback, Kind
from routing.activity import first_id_at
from routing.classification.classifier import Classifier
from routing.classification.decision import Reason, decide_all
from routing.configuration.document import Configuration

# A busy installation learns from its newest feedback, and from a sample of the traffic of the same days.
MOST_FEEDBACK = 5000
MOST_UNREMARKED = 4000
_ID_ENDINGS = 16**4


def tuner_for(classifier: Classifier, now: datetime) -> ThresholdTuner:
    config = classifier.config
    since = _window_start(config, now)
    private = local_only_routes(config)
    own = [Label(replace(c, local_only=c.is_private(private))) for c in sets.cases_of(sets.own_labels())]
    judge_weight = judge_agreement.measure(config.tuning).weight
    heard = [
        Label(
            Case(label.prompt, label.tier, local_only=label.local_only),
            label.weight,
            at_least=True,
            signals=tuple(sorted(Kind(kind).label for kind in label.kinds)),
        )
        for label in queries.labels(
            since, feedback_weight=config.tuning.feedback_weight, judge_weight=judge_weight
        )
    ]
    return ThresholdTuner(classifier, own + heard, unremarked(since) if heard else ())


def _window_start(config: Configuration, now: datetime) -> datetime:
    since = now - timedelta(days=config.tuning.feedback_days)
    newest = Feedback.objects.filter(decision_id__gte=first_id_at(since)).order_by("-decision_id")
    oldest = newest.values_list("created_at", flat=True)[MOST_FEEDBACK : MOST_FEEDBACK + 1].first()
    return oldest or since


def unremarked(since: datetime) -> list[Unremarked]:
    """Of the same kind as the turns that can become labels, so that the two can be compared."""
    quiet = (
        queries.decisions(since)
        .filter(~queries.drew_feedback(Kind.values), preview_cut=False, preview_masked=False)
        .exclude(preview="")
        .exclude(reason=Reason.CONVERSATION_FLOOR)
    )
    # An id ends in random digits.
    endings = min(_ID_ENDINGS, math.ceil(_ID_ENDINGS * MOST_UNREMARKED / max(1, quiet.count())))
    sample = quiet.alias(ending=Right("id", 4)).filter(ending__lte=f"{endings - 1:04x}")
    turns = Counter(sample.values_list("preview", "local_only"))
    # A retry is a turn of its own, without feedback, but it is no sign of content.
    retried = Feedback.objects.filter(decision_id__gte=first_id_at(since), kind=Kind.RETRIED)
    retries = Counter(retried.filter(decision__preview_cut=False).values_list("decision__preview", flat=True))
    return [
        Unremarked(text, left * _ID_ENDINGS / endings, local_only)
        for (text, local_only), count in turns.items()
        if (left := count - retries[text] * endings / _ID_ENDINGS) > 0
    ]


def privacy_check(classifier: Classifier) -> Callable[[str], bool]:
    """Whether a prompt is local-only by its label, by the routes, or because it once came in that way."""
    is_known, routes = sets.local_only_check(), local_only_routes(classifier.config)

    def is_private(prompt: str) -> bool:
        if is_known(prompt):
            return True
        return bool(routes) and bool(
            decide_all(classifier.rules, measure(classifier, [prompt])).local_only[0]
        )

    return is_private


def labelled_since(moment: datetime | None, most: int, *, by_feedback: bool) -> int:
    """How many prompts got a label, counting no further than about `most`."""
    own = sets.own_labels().filter(labelled_at__gt=moment) if moment else sets.own_labels()
    count = own.order_by()[:most].count()
    if not by_feedback:
        return count
    heard = Feedback.objects.filter(decision__preview_cut=False, decision__preview_masked=False)
    if moment:
        heard = heard.filter(decision_id__gte=first_id_at(moment))
    return count + heard.exclude(decision__preview="").values("decision__preview").distinct()[:most].count()
