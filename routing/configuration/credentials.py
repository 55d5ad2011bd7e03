"""Keeps provider keys out of stored and shown configuration."""

import re
from collections.abc import Iterator
from secrets import token_hex
from typing import Any

from django.db import transaction

from accounts import audit
from accounts.audit import Actor
from core import changes, secrets
from core.errors import Conflict, Invalid, NotFound, Refused
from core.models import Secret
from routing.configuration.document import Configuration, Connector, Embeddings, parse

MASK = "***"
# A key typed into the document is stored as a secret under a generated name with this prefix.
_TYPED = "typed."
_HEADER_SAFE = re.compile(r"[\x21-\x7e][\x20-\x7e]{0,8000}")


def mask(value: Any) -> Any:
    """A document, or any part of one, as people may see it."""
    if isinstance(value, dict):
        return {key: mask(member) for key, member in value.items()}
    if isinstance(value, list):
        return [mask(member) for member in value]
    return MASK if isinstance(value, str) and value.startswith("${secret:" + _TYPED) else value


def _holders(config: Configuration) -> Iterator[tuple[str, Connector | Embeddings]]:
    yield from ((f"Connectors[{index}]", connector) for index, connector in enumerate(config.connectors))
    yield "Embeddings", config.embeddings


def _unmasked(holder: Connector | Embeddings, known: Configuration) -> str:
    """The key or reference that `holder` means, where *** is the one that `known` has for its address."""
    if holder.api_key != MASK:
        return holder.api_key
    kin = [old for _, old in _holders(known) if type(old) is type(holder) and old.base_url == holder.base_url]
    namesakes = [old for old in kin if getattr(old, "name", "") == getattr(holder, "name", "")]
    # Without a namesake it was renamed, which is clear only if that address has one key.
    keys = {old.api_key for old in namesakes or kin} - {""}
    if len(keys) != 1:
        raise Refused(f"{MASK} keeps a stored key only while its address stays the same; enter the key again")
    return keys.pop()


def _checked(key: str) -> str:
    reference = secrets.REFERENCE.fullmatch(key)
    if reference and reference[1] == "env":
        secrets.check_readable(reference[2])
    elif not reference and key.startswith("${"):
        raise Refused("write a reference as ${env:NAME} or ${secret:name}")
    elif key.startswith(MASK) or key.endswith(MASK):
        raise Refused(f"remove the {MASK} that stands for the old key, then enter the new one")
    elif key and not _HEADER_SAFE.fullmatch(key):
        raise Refused("a key is one line of ASCII text; check what was pasted")
    return key


def key_for(holder: Connector | Embeddings, known: Configuration) -> str:
    """The key to call `holder` with. It may be unsaved settings, with *** for a key in `known`."""
    return _checked(secrets.resolve(_checked(_unmasked(holder, known)), holder.base_url or ""))


def seal(config: Configuration, known: Configuration) -> Configuration:
    """`config` with each *** restored from `known`, and each typed key moved into an encrypted secret."""
    document = config.as_document()
    sections = [*document["Connectors"], document["Embeddings"]]
    for (path, holder), section in zip(_holders(config), sections, strict=True):
        try:
            key = _checked(_unmasked(holder, known))
        except Refused as error:
            raise Invalid({f"{path}.ApiKey": str(error)}) from None
        if key and not secrets.REFERENCE.fullmatch(key):
            name = _TYPED + token_hex(8)
            secrets.store(name, key, holder.base_url or "")
            key = f"${{secret:{name}}}"
        section["ApiKey"] = key
    return parse(document)


def uses(config: Configuration, secret: str) -> bool:
    return any(holder.api_key == f"${{secret:{secret}}}" for _, holder in _holders(config))


def named_secrets() -> Any:
    return Secret.objects.exclude(name__startswith=_TYPED).order_by("name").values("name", "updated_at")


@transaction.atomic
def set_secret(actor: Actor, name: str, value: str) -> None:
    if not secrets.REFERENCE.fullmatch(f"${{secret:{name}}}") or name.startswith(_TYPED):
        raise Invalid({"name": f"use 1 to 100 letters, digits and . - _, not starting with {_TYPED!r}"})
    if not _HEADER_SAFE.fullmatch(value.strip()):
        raise Invalid({"value": "a secret is one line of ASCII text; check what was pasted"})
    secrets.store(name, value.strip())
    audit.record(actor, "secret.set", name)
    changes.announce()


@transaction.atomic
def delete_secret(actor: Actor, name: str, current: Configuration) -> None:
    if uses(current, name):
        raise Conflict(f"The configuration still uses the secret {name}.")
    if name.startswith(_TYPED) or not Secret.objects.filter(name=name).delete()[0]:
        raise NotFound(f"There is no secret named {name}.")
    audit.record(actor, "secret.delete", name)
