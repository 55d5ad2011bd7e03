"""The team's evaluation set, and the earlier ones that it replaced."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import Count, Q, QuerySet
from django.db.models.functions import Left
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core.errors import NotFound, TooLarge
from core.rows import insert_statement
from evaluation.cases import Case, local_only_routes
from evaluation.models import StoredCase, StoredSet
from evaluation.parsing import MOST_CASES, TOO_MANY, EvaluationSet
from evaluation.privacy import came_local_only, local_only_openings, opening_of, openings_of
from routing.configuration import versions
from routing.conversations import fingerprint
from routing.starter import SAMPLE_SET

EARLIER_SETS_KEPT = 20
_BATCH = 500
# So many characters single out the few cases that are worth reading.
_START = 40
_COLUMNS = ("digest", "prompt", "tier", "route", "route_key", "local_only", "note", "sample")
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


def each_case(found: QuerySet[StoredCase]) -> Iterator[Case]:
    columns = found.values_list("prompt", "tier", "route", "local_only", "note", "sample").iterator(_BATCH)
    for prompt, tier, route, local_only, note, sample in columns:
        yield Case(prompt, tier, route or None, local_only, note, sample)


def cases_of(found: QuerySet[StoredCase]) -> list[Case]:
    return list(each_case(found))


def counts() -> dict[str, int]:
    return current().cases.aggregate(
        count=Count("set"),
        samples=Count("set", filter=Q(sample=True)),
        localOnly=Count("set", filter=_private()),
    )


def is_local_only(prompt: str) -> bool:
    """By its case, or without one, by how it came through the gateway."""
    case = current().cases.filter(digest=digest_of(prompt))
    return case.filter(_private()).exists() if case.exists() else came_local_only(prompt)


def local_only_check() -> Callable[[str], bool]:
    """For many prompts: whether one begins like a local-only case, or like a local-only request in Activity."""
    openings = set(local_only_openings())
    openings.update(
        map(opening_of, current().cases.filter(_private()).values_list("prompt", flat=True).iterator())
    )
    return lambda prompt: bool(openings) and not openings.isdisjoint(openings_of(prompt))


def local_only_among(openings: Collection[str]) -> set[str]:
    """Those that a local-only case begins with. Quick enough for a page."""
    private = current().cases.filter(_private()).alias(start=Left("prompt", _START))
    alike = private.filter(start__in={text[:_START] for text in openings}).values_list("prompt", flat=True)
    return set(openings).intersection(map(opening_of, alike.iterator()))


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
    statement = insert_statement(StoredCase, ["set_id", "labelled_at", *_COLUMNS])
    shared = held.pk, connection.ops.adapt_datetimefield_value(held.created_at)
    for start in range(0, len(cases), _BATCH):
        rows: list[tuple] = [shared + _row(case) for case in cases[start : start + _BATCH]]
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.executemany(statement, rows)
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


def add(actor: Actor, cases: Sequence[Case], *, may_make_public: bool = False) -> int:
    """A prompt that is labelled again gets the new label. Returns how many prompts are new.

    It stays local-only if it was, unless the caller says that the flag was taken off on purpose.
    """
    held = hold(actor, EvaluationSet.of(cases).cases)
    with transaction.atomic():
        stored = _locked()
        relabelled = stored.cases.filter(digest__in=held.cases.values("digest"))
        if not may_make_public:
            marked = Q(digest__in=relabelled.filter(local_only=True).values("digest"))
            let_out = Q(digest__in=relabelled.filter(_private()).values("digest")) & ~_private()
            held.cases.filter(marked | let_out).update(local_only=True)
        new = held.size - relabelled.delete()[0]
        if stored.size + new > MOST_CASES:
            raise TooLarge(TOO_MANY)
        held.cases.update(set=stored)
        _edited(stored, stored.size + new)
        audit.record(actor, "evaluation.case.add", f"set {stored.pk}", new=new, relabelled=held.size - new)
        held.delete()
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


def _row(case: Case) -> tuple[object, ...]:
    """In the order of `_COLUMNS`."""
    route = case.route or ""
    return (
        digest_of(case.prompt),
        case.prompt,
        case.tier,
        route,
        route.lower(),
        case.local_only,
        case.note,
        case.sample,
    )
