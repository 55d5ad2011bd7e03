"""The configuration's history. Every change is a new, immutable version."""

from collections.abc import Callable
from typing import Any

import orjson
from django.db import transaction
from django.db.models import QuerySet

from accounts import audit
from accounts.audit import Actor
from core import changes
from core.errors import Conflict, NotFound
from routing.configuration import credentials, diff, renaming
from routing.configuration.document import Configuration, parse
from routing.models import ConfigVersion

Edit = Callable[[Configuration], Configuration]
# The source of a version that is stored for a rollout, and is not put in force.
CANDIDATE = "candidate"


def current() -> ConfigVersion:
    return ConfigVersion.objects.exclude(source=CANDIDATE).first() or store_first()


def get(number: int) -> ConfigVersion:
    if version := ConfigVersion.objects.filter(number=number).first():
        return version
    if number == 1:
        return store_first()
    raise NotFound(f"There is no configuration version {number}.")


def history() -> QuerySet[ConfigVersion]:
    """Newest first, without the documents."""
    current()
    return ConfigVersion.objects.defer("document").order_by("-number")


def export(config: Configuration | None = None) -> dict[str, Any]:
    """The document with typed keys masked. Applying it again keeps them."""
    return credentials.mask((config or current().config).as_document())


def differences(old: Configuration, new: Configuration) -> list[dict[str, Any]]:
    return [credentials.mask(vars(change)) for change in diff.changes(old.as_document(), new.as_document())]


def store_first() -> ConfigVersion:
    """Version 1, the starting configuration, which is stored if it is not there yet."""
    first = {"source": "init", "actor": "init", "reason": "The starting configuration", "changes": "[]"}
    defaults = first | {"document": lambda: parse({}).model_dump_json()}
    return ConfigVersion.objects.get_or_create(number=1, defaults=defaults)[0]


def lock() -> ConfigVersion:
    """The current version, which no one else can replace until this transaction ends."""
    # Writers queue on the first version's row, since the newest row is a different one after each write.
    list(ConfigVersion.objects.select_for_update().filter(number=1).values("number"))
    return current()


@transaction.atomic
def apply(
    actor: Actor, document: object, *, base: int | None = None, source: str, note: str = ""
) -> ConfigVersion:
    """Stores a document or a `Configuration` as the next version. `Conflict` if `base` is not the current one."""
    previous = lock()
    if base is not None and base != previous.number:
        raise Conflict(
            f"The configuration is now at version {previous.number} (by {previous.actor}), not {base}. "
            "Load it again and repeat your change."
        )
    config = credentials.seal(parse(document), previous.config)
    version = ConfigVersion.objects.create(
        number=ConfigVersion.objects.values_list("number", flat=True)[0] + 1,
        document=config.model_dump_json(),
        source=source,
        actor=actor.name,
        reason=note.replace("\0", ""),
        changes=orjson.dumps(differences(previous.config, config)).decode(),
    )
    action = "config.stage" if source == CANDIDATE else "config.apply"
    audit.record(actor, action, f"version {version.number}", source=source)
    renaming.record(previous.config, config, is_in_force=source != CANDIDATE)
    changes.announce()
    return version


@transaction.atomic
def edit(actor: Actor, change: Edit, *, source: str, note: str = "") -> ConfigVersion:
    """Applies `change` to whatever is current. If that changes nothing, no version is added."""
    previous = lock()
    config = change(previous.config)
    if diff.same(config.as_document(), previous.config.as_document()):
        return previous
    return apply(actor, config, source=source, note=note)


def merged(base: Configuration, changed: Configuration, onto: Configuration) -> Configuration:
    """`onto` with what `changed` did to `base`. `Conflict` if one of those settings differs in `onto`."""
    return parse(diff.merge(base.as_document(), changed.as_document(), onto.as_document()))


def roll_back(actor: Actor, number: int, *, base: int | None = None) -> ConfigVersion:
    return apply(actor, get(number).config, base=base, source="rollback", note=f"Back to version {number}")
