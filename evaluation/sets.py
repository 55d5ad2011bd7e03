"""The team's evaluation set, and the earlier ones that it replaced."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core.errors import NotFound, TooLarge
from evaluation.cases import Case, local_only_routes
from evaluation.models import StoredCase, StoredSet
from evaluation.parsing import MOST_CASES, TOO_MANY, EvaluationSet
from routing.configuration import versions
from routing.conversations import fingerprint
from routing.starter import SAMPLE_SET

EARLIER_SETS_KEPT = 20
_BATCH = 500
_LABEL_FIELDS = ["tier", "route", "route_key", "local_only", "sample", "note", "labelled_at"]
State = StoredSet.State


def digest_of(prompt: str) -> str:
    return fingerprint(prompt.strip())


def current() -> StoredSet:
    return StoredSet.objects.get_or_create(state=State.CURRENT, defaults={"actor": "init"})[0]


def earlier() -> QuerySet[StoredSet]:
    return StoredSet.objects.filter(state=State.REPLACED).order_by("-replaced_at", "-id")


def _private() -> Q:
    return Q(local_only=True) | Q(route_key__in=local_only_routes(versions.current().config))


def rows(*, with_local_only: bool) -> QuerySet[StoredCase]:
    """A case that names a local-only route counts as local-only."""
    found = current().cases.order_by("id")
    return found if with_local_only else found.exclude(_private())


def own_labels() -> QuerySet[StoredCase]:
    """The team's labels, local-only ones too, and no samples."""
    return StoredCase.objects.filter(set__state=State.CURRENT, sample=False).order_by("id")


def cases_of(found: QuerySet[StoredCase]) -> list[Case]:
    columns = found.values_list("prompt", "tier", "route", "local_only", "note", "sample")
    return [Case(prompt, tier, route or None, *rest) for prompt, tier, route, *rest in columns]


def counts() -> dict[str, int]:
    return current().cases.aggregate(
        count=Count("set"),
        samples=Count("set", filter=Q(sample=True)),
        localOnly=Count("set", filter=_private()),
    )


def is_local_only(prompt: str) -> bool:
    return current().cases.filter(_private(), digest=digest_of(prompt)).exists()


def find(digest: str) -> StoredCase:
    if row := current().cases.filter(digest=digest).first():
        return row
    raise NotFound("The evaluation set has no such case.")


def store_samples() -> None:
    """Gives a new installation the sample set. One that has ever had a set is left as it is."""
    with transaction.atomic():
        versions.lock()
        if not StoredSet.objects.exists():
            samples = [replace(case, sample=True) for case in EvaluationSet.parse(SAMPLE_SET.read_bytes())]
            _make_current(hold(Actor.system("init"), samples))


def hold(actor: Actor, cases: Sequence[Case]) -> StoredSet:
    """Stores a set that is not in use. Each batch commits alone, so a large one holds up no other writer."""
    held = StoredSet.objects.create(actor=actor.name, size=len(cases))
    for batch in _batches(cases):
        StoredCase.objects.bulk_create([_row(held, case) for case in batch])
    return held


def replace_all(actor: Actor, cases: EvaluationSet) -> StoredSet:
    held = hold(actor, cases.cases)
    with transaction.atomic():
        _make_current(held)
        audit.record(actor, "evaluation.set.replace", f"set {held.pk}", cases=held.size)
    return held


@transaction.atomic
def restore(actor: Actor, number: int) -> StoredSet:
    """The set in use becomes an earlier one, so restoring can be undone in the same way."""
    versions.lock()
    if not (wanted := earlier().filter(pk=number).first()):
        raise NotFound(f"There is no earlier set {number}.")
    _make_current(wanted)
    audit.record(actor, "evaluation.set.restore", f"set {number}")
    return wanted


@transaction.atomic
def add(actor: Actor, cases: Sequence[Case], *, may_make_public: bool = False) -> int:
    """A prompt that is labelled again gets the new label. Returns how many prompts are new.

    It stays local-only if it was, unless the caller says that the flag was taken off on purpose.
    """
    stored = _locked()
    size = stored.size
    for batch in _batches(EvaluationSet.of(cases).cases):
        added = [_row(stored, case) for case in batch]
        known = stored.cases.filter(digest__in=[row.digest for row in added])
        was_local_only = dict(known.values_list("digest", "local_only"))
        size += len(added) - len(was_local_only)
        if size > MOST_CASES:
            raise TooLarge(TOO_MANY)
        for row in added:
            row.local_only |= was_local_only.get(row.digest, False) and not may_make_public
        StoredCase.objects.bulk_create(
            added, update_conflicts=True, unique_fields=["set", "digest"], update_fields=_LABEL_FIELDS
        )
    new = size - stored.size
    _edited(stored, size)
    audit.record(actor, "evaluation.case.add", f"set {stored.pk}", new=new, relabelled=len(cases) - new)
    return new


@transaction.atomic
def remove(actor: Actor, digest: str) -> None:
    stored = _locked()
    find(digest).delete()
    _edited(stored, stored.size - 1)
    audit.record(actor, "evaluation.case.remove", f"set {stored.pk}")


@transaction.atomic
def remove_samples(actor: Actor) -> int:
    stored = _locked()
    removed = stored.cases.filter(sample=True).delete()[0]
    _edited(stored, stored.size - removed)
    audit.record(actor, "evaluation.samples.remove", f"set {stored.pk}", cases=removed)
    return removed


def forget_old() -> None:
    abandoned = Q(state=State.TEMPORARY, created_at__lt=timezone.now() - timedelta(days=1))
    surplus = Q(pk__in=list(earlier().values_list("pk", flat=True)[EARLIER_SETS_KEPT:]))
    for stored in StoredSet.objects.filter(abandoned | surplus):
        stored.delete()


def _locked() -> StoredSet:
    # Replacing changes which row is current, so writers queue on a row that never changes.
    versions.lock()
    return current()


def _make_current(stored: StoredSet) -> None:
    versions.lock()
    StoredSet.objects.filter(state=State.CURRENT, size=0).delete()
    StoredSet.objects.filter(state=State.CURRENT).update(state=State.REPLACED, replaced_at=timezone.now())
    stored.state, stored.replaced_at = State.CURRENT, None
    stored.save()


def _edited(stored: StoredSet, size: int) -> None:
    stored.size, stored.revision = size, stored.revision + 1
    stored.save()


def _batches(cases: Sequence[Case]) -> Iterator[Iterable[Case]]:
    return (cases[start : start + _BATCH] for start in range(0, len(cases), _BATCH))


def _row(stored: StoredSet, case: Case) -> StoredCase:
    return StoredCase(
        set=stored,
        digest=digest_of(case.prompt),
        prompt=case.prompt,
        tier=case.tier,
        route=case.route or "",
        route_key=(case.route or "").lower(),
        local_only=case.local_only,
        note=case.note,
        sample=case.sample,
    )
