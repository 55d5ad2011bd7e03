"""Gateway keys: what clients send to the model endpoints."""

from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import credentials
from accounts.audit import Actor, record
from accounts.credentials import digest
from accounts.models import GatewayKey
from accounts.validation import check_fields
from core import changes
from core.errors import Invalid, NotFound

__all__ = ["change_key", "create_key", "digest", "listed", "live_key", "live_keys", "revoke_key"]

SETTINGS = ("local_only", "requests_per_minute", "tokens_per_minute")


def live_keys() -> QuerySet[GatewayKey]:
    return GatewayKey.objects.filter(revoked_at=None)


def listed(*, revoked: bool) -> QuerySet[GatewayKey]:
    return GatewayKey.objects.filter(revoked_at__isnull=not revoked).order_by("-id")


def live_key(key_id: int, *, lock: bool = False) -> GatewayKey:
    key = (live_keys().select_for_update() if lock else live_keys()).filter(pk=key_id).first()
    if key is None:
        raise NotFound("There is no such key, or it has been revoked.")
    return key


@transaction.atomic
def create_key(
    actor: Actor,
    name: str,
    *,
    local_only: bool = False,
    requests_per_minute: int | None = None,
    tokens_per_minute: int | None = None,
) -> tuple[GatewayKey, str]:
    secret = credentials.generate("sk-turnout-")
    key = GatewayKey(
        name=name.strip(),
        local_only=local_only,
        requests_per_minute=requests_per_minute,
        tokens_per_minute=tokens_per_minute,
        created_by=actor.name,
        **credentials.stored_form(secret),
    )
    check_fields(key, "name", *SETTINGS)
    try:
        key.save()
    except IntegrityError:
        raise Invalid({"name": f"A key named “{key.name}” is already in use."}) from None
    record(
        actor,
        "key.create",
        key.name,
        **{setting: value for setting in SETTINGS if (value := getattr(key, setting))},
    )
    changes.announce()
    return key, secret


@transaction.atomic
def change_key(actor: Actor, key_id: int, **settings: Any) -> GatewayKey:
    """Takes any of `SETTINGS`. The name stays, because budgets and usage refer to it."""
    key = live_key(key_id, lock=True)
    changed = {name: value for name, value in settings.items() if value != getattr(key, name)}
    if changed:
        for name, value in changed.items():
            setattr(key, name, value)
        check_fields(key, *SETTINGS)
        key.save(update_fields=SETTINGS)
        record(actor, "key.change", key.name, **changed)
        changes.announce()
    return key


@transaction.atomic
def revoke_key(actor: Actor, key_id: int) -> GatewayKey:
    key = live_key(key_id, lock=True)
    key.revoked_at = timezone.now()
    key.save(update_fields=["revoked_at"])
    record(actor, "key.revoke", key.name)
    changes.announce()
    return key
