"""The draft: changes that are collected, looked over and then applied as one version."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from django.db import transaction

from accounts import audit
from accounts.audit import Actor
from core.errors import Conflict, Invalid, NotFound
from routing.configuration import credentials, versions
from routing.configuration.document import Configuration, parse
from routing.models import ConfigDraft, ConfigVersion


@dataclass(frozen=True)
class Review:
    draft: ConfigDraft
    revision: str
    diff: list[dict[str, Any]]
    conflict: str
    """Why it cannot be applied, if it cannot."""


def exists() -> bool:
    return ConfigDraft.objects.exists()


def get() -> ConfigDraft | None:
    """The draft, moved onto the current version unless the two conflict."""
    draft = ConfigDraft.objects.select_related("base").first()
    if draft and draft.base_id != (current := versions.current()).number:
        with suppress(Conflict):
            draft.document, draft.base = _onto(draft, current).model_dump_json(), current
    return draft


def revision_of(draft: ConfigDraft) -> str:
    """Changes whenever someone edits the draft, or it moves onto a newer version."""
    return sha256(f"{draft.base_id} {draft.updated_at.isoformat()}".encode()).hexdigest()[:16]


def required(revision: str | None = None) -> ConfigDraft:
    """With `revision`, it is a `Conflict` if the draft is no longer the one that the caller saw."""
    draft = get()
    if revision and (draft is None or revision != revision_of(draft)):
        what = f"changed by {draft.actor}, or by a newer version," if draft else "applied or discarded"
        raise Conflict(f"The draft has been {what} since you loaded it. Load it again.")
    if draft is None:
        raise NotFound("There is no draft.")
    return draft


def review() -> Review:
    draft = required()
    try:
        _onto(draft, versions.current())
        conflict = ""
    except Conflict as error:
        conflict = str(error)
    return Review(draft, revision_of(draft), versions.differences(draft.base.config, draft.config), conflict)


def _onto(draft: ConfigDraft, version: ConfigVersion) -> Configuration:
    try:
        return versions.merged(draft.base.config, draft.config, version.config)
    except Invalid as error:
        raise Conflict(f"The draft does not fit version {version.number}: {error}.") from None


def _store(actor: Actor, draft: ConfigDraft, config: Configuration) -> ConfigDraft:
    draft.document = credentials.seal(config, draft.config).model_dump_json()
    draft.actor = actor.name
    draft.save()
    audit.record(actor, "config.draft.edit")
    return draft


@transaction.atomic
def edit(actor: Actor, change: versions.Edit) -> ConfigDraft:
    """Changes the draft, which starts as a copy of the current version."""
    version = versions.lock()
    draft = get() or ConfigDraft(base=version, document=version.document)
    return _store(actor, draft, change(draft.config))


@transaction.atomic
def replace(
    actor: Actor, document: object, *, base: int | None = None, revision: str | None = None
) -> ConfigDraft:
    """Makes a whole document the draft. `base` is the version that it was made from."""
    version = versions.lock()
    draft = required(revision) if revision else get() or ConfigDraft(base=version, document=version.document)
    if base is not None:
        draft.base = versions.get(base)
    return _store(actor, draft, parse(document))


def outcome() -> Configuration:
    """What applying the draft would give. Versions applied since it was begun are kept, or it is a `Conflict`."""
    return _onto(required(), versions.current())


@transaction.atomic
def apply(actor: Actor, *, source: str, note: str = "", revision: str | None = None) -> ConfigVersion:
    current = versions.lock()
    version = versions.apply(actor, _onto(required(revision), current), source=source, note=note)
    ConfigDraft.objects.all().delete()
    return version


def stage(actor: Actor, *, note: str = "", revision: str | None = None) -> ConfigVersion:
    """Makes the draft a version that a rollout can try, without putting it in force."""
    return apply(
        actor, source=versions.CANDIDATE, note=note or "A candidate, not put in force", revision=revision
    )


@transaction.atomic
def discard(actor: Actor, revision: str | None = None) -> None:
    versions.lock()
    required(revision).delete()
    audit.record(actor, "config.draft.discard")
