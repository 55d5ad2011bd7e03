"""Making and upgrading the installation in the data folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command

from config.commands import has_pending_migrations
from core.errors import Refused
from evaluation import sets
from routing.configuration import versions


def initialise() -> None:
    """Does only what is still to do. Of two at once, the second waits and then finds nothing left."""
    with (settings.DATA_DIR / "init.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if has_pending_migrations():
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
        versions.store_first()
        sets.store_samples()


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
