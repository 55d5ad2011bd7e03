"""What is checked before a command starts, so that a wrong set-up ends in a plain message."""

import logging
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from core import secrets, store
from core.errors import Refused
from core.models import KeyCheck

logger = logging.getLogger(__name__)


def connect_directly() -> Any:
    """A PostgreSQL connection outside the pool, which would report only that it timed out."""
    import psycopg

    try:
        return psycopg.connect(**connection.get_connection_params(), autocommit=True)
    except psycopg.Error as error:
        cause = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
        raise Refused(f"PostgreSQL cannot be used: {cause}. Check TURNOUT_DATABASE_URL.") from None


def require_fit_for_tables(postgres: Any) -> None:
    encoding, may_create = postgres.execute(
        "SELECT current_setting('server_encoding'), has_schema_privilege(current_schema(), 'CREATE')"
    ).fetchone()
    # Under another encoding everything works until the first JSON value that is not ASCII.
    if encoding != "UTF8":
        raise Refused(
            f"The PostgreSQL database is in the encoding {encoding}, and Turnout needs UTF8. "
            "Make one with `createdb --encoding UTF8 --locale C.UTF-8 --template template0`."
        )
    if not may_create:
        raise Refused("The user in TURNOUT_DATABASE_URL may not create tables. Make it the database's owner.")


def has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def require_installation() -> None:
    if connection.vendor != "sqlite":
        connect_directly().close()
    # Connecting to SQLite would create an empty file.
    elif not Path(connection.settings_dict["NAME"]).exists():
        raise Refused(
            f"There is no installation in {settings.DATA_DIR}. "
            "Run `turnout init` to make one, or set TURNOUT_DATA_DIR to where yours is."
        )


def require_database() -> None:
    require_installation()
    if has_pending_migrations():
        raise Refused("The database is not set up for this version of Turnout. Run `turnout init` first.")
    require_secret_key()


def require_secret_key() -> None:
    if KeyCheck._meta.db_table not in connection.introspection.table_names():
        return
    try:
        for ciphertext in KeyCheck.objects.values_list("ciphertext", flat=True):
            secrets.decrypt(ciphertext)
    except Refused:
        problem = (
            "TURNOUT_SECRET_KEY is not the key"
            if settings.SECRET_KEY_IS_GIVEN
            else "TURNOUT_SECRET_KEY is not set, and the key in this data folder is not the one"
        )
        raise Refused(
            f"{problem} that the installation was set up with. Give every host that key: if it was generated, "
            "it is in the file secret-key in the first host's data folder. If it is lost, run "
            "`turnout init --new-secret-key` and enter the provider keys again."
        ) from None


def require_services() -> None:
    """For the processes that serve. They start without Redis, as they would go on without it."""
    if settings.DATABASE_URL and not settings.REDIS_URL:
        raise Refused(
            "TURNOUT_DATABASE_URL is set, but TURNOUT_REDIS_URL is not. Team mode needs both: "
            "without Redis, processes would not share jobs, budgets or rate limits."
        )
    if settings.REDIS_URL and (fault := store.redis_fault()):
        host = urlsplit(settings.REDIS_URL).netloc.rpartition("@")[2]
        logger.warning(
            "Redis at %s cannot be used (%s). Jobs wait for it. Check TURNOUT_REDIS_URL.", host, fault
        )
