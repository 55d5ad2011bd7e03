"""Making and upgrading the installation."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection

from config import preflight
from core import secrets
from core.errors import Refused
from core.models import KeyCheck
from evaluation import sets
from routing.configuration import versions

# Any number would do, as long as every host takes the same.
_SETUP_LOCK = int.from_bytes(b"turnout")


def initialise(*, new_secret_key: bool = False) -> None:
    """Does only what is still to do. Of two at once, the second waits and then finds nothing left."""
    with setting_up():
        if not new_secret_key:
            preflight.require_secret_key()
        bring_up_to_date()


def bring_up_to_date() -> None:
    if preflight.has_pending_migrations():
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    call_command("createcachetable", verbosity=0)
    KeyCheck.objects.update_or_create(pk=1, defaults={"ciphertext": secrets.encrypt("turnout")})
    versions.store_first()
    sets.store_samples()


@contextmanager
def setting_up() -> Iterator[None]:
    """One at a time, on whichever host."""
    if connection.vendor == "sqlite":
        with (settings.DATA_DIR / "init.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    else:
        with preflight.connect_directly() as holder:
            preflight.require_fit_for_tables(holder)
            holder.execute("SELECT pg_advisory_lock(%s)", [_SETUP_LOCK])
            yield


def place() -> str:
    if connection.vendor == "sqlite":
        return str(settings.DATA_DIR)
    return f"the PostgreSQL database {connection.settings_dict['NAME']}"


@contextmanager
def sole_server() -> Iterator[None]:
    """The system releases the lock however its holder ends, so none is ever stale."""
    with (settings.DATA_DIR / "serve.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(
                f"Turnout is already running on {settings.DATA_DIR}, at {last_address()}. "
                "Stop it first, or give this one its own TURNOUT_DATA_DIR."
            ) from None
        yield


def remember_address(address: str) -> None:
    (settings.DATA_DIR / "address").write_text(address)


def last_address() -> str:
    """The URL at which `serve` listens or last listened, for the links that commands print."""
    try:
        return (settings.DATA_DIR / "address").read_text()
    except FileNotFoundError:
        return "http://127.0.0.1:8000"
