"""Saving a change that was made on what a person had in front of them, which may be out of date by now."""

from dataclasses import dataclass

from django.db import transaction

from accounts.audit import Actor
from core.errors import Conflict
from routing.configuration import credentials, drafts, versions
from routing.configuration.document import Configuration
from routing.models import ConfigVersion


@dataclass(frozen=True)
class Base:
    """What a change was made on: a version, or else a revision of the draft."""

    config: Configuration
    version: int | None = None
    revision: str | None = None

    @classmethod
    def of_version(cls, number: int | None = None) -> "Base":
        version = versions.current() if number is None else versions.get(number)
        return cls(version.config, version=version.number)

    @classmethod
    def of_draft(cls, revision: str | None = None) -> "Base":
        draft = drafts.required(revision)
        return cls(draft.config, revision=drafts.revision_of(draft))

    @classmethod
    def latest(cls, version: int | None = None, in_draft: bool = False) -> "Base":
        """The named version, else the draft if it is wanted and there is one, else the current version."""
        return cls.of_draft() if version is None and in_draft and drafts.exists() else cls.of_version(version)


@transaction.atomic
def save(
    actor: Actor, base: Base, change: versions.Edit, *, source: str, note: str = "", to_draft: bool = False
) -> ConfigVersion | None:
    """Keeps what others changed since `base`, or raises `Conflict`. Returns None if it went to the draft."""

    def onto(latest: Configuration) -> Configuration:
        # Sealed first, or a *** that stands for an unchanged key would count as a change to it.
        return versions.merged(base.config, credentials.seal(change(base.config), base.config), latest)

    if to_draft or base.revision:
        drafts.edit(actor, onto)
        return None
    return versions.edit(actor, onto, source=source, note=note)


@transaction.atomic
def delete_secret(actor: Actor, name: str) -> None:
    current, draft = versions.lock(), drafts.get()
    if draft and credentials.uses(draft.config, name) and not credentials.uses(current.config, name):
        raise Conflict(f"The draft uses the secret {name}.")
    credentials.delete_secret(actor, name, current.config)
