"""The draft: changes that are collected, looked over and then applied as one version."""

from django.db import transaction

from accounts import audit
from accounts.audit import Actor
from core.errors import NotFound
from routing.configuration import credentials, versions
from routing.configuration.document import Configuration
from routing.models import ConfigDraft, ConfigVersion


def get() -> ConfigDraft | None:
    return ConfigDraft.objects.select_related("base").first()


def _required() -> ConfigDraft:
    if draft := get():
        return draft
    raise NotFound("There is no draft.")


@transaction.atomic
def edit(actor: Actor, change: versions.Edit) -> ConfigDraft:
    """Changes the draft, which starts as a copy of the current version."""
    version = versions.lock()
    draft = get() or ConfigDraft(base=version, document=version.document)
    draft.document = credentials.seal(change(draft.config), draft.config).model_dump_json()
    draft.actor = actor.name
    draft.save()
    audit.record(actor, "config.draft.edit")
    return draft


def outcome() -> Configuration:
    """What applying the draft would give. Versions applied since it was begun are kept, or it is a `Conflict`."""
    draft = _required()
    return versions.merged(draft.base.config, draft.config, versions.current().config)


@transaction.atomic
def apply(actor: Actor, *, source: str, note: str = "") -> ConfigVersion:
    versions.lock()
    version = versions.apply(actor, outcome(), source=source, note=note)
    ConfigDraft.objects.all().delete()
    return version


@transaction.atomic
def discard(actor: Actor) -> None:
    _required().delete()
    audit.record(actor, "config.draft.discard")
