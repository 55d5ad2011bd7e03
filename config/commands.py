"""The base of Turnout's management commands."""

import sys
from argparse import SUPPRESS
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from core.errors import Invalid, Refused


class TurnoutCommand(BaseCommand):
    """Write `handle` as usual. A `Refused` that leaves it becomes a plain message and exit status 1."""

    needs_database = True
    requires_system_checks: Any = []

    def add_base_argument(self, parser: Any, *args: Any, **kwargs: Any) -> None:
        """Django's own options still work, but stay out of `--help`."""
        parser.add_argument(*args, **{**kwargs, "help": SUPPRESS})

    def execute(self, *args: Any, **options: Any) -> Any:
        if self.needs_database:
            _require_database()
        return super().execute(*args, **options)

    def run_from_argv(self, argv: list[str]) -> None:
        try:
            super().run_from_argv(argv)
        except Invalid as error:
            sys.exit("\n".join(f"{place}: {why}" if place else why for place, why in error.problems.items()))
        except Refused as error:
            sys.exit(str(error))
        except OperationalError as error:
            sys.exit(f"The database cannot be used: {error}")
        except KeyboardInterrupt:
            sys.exit(130)


def has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _require_database() -> None:
    # Connecting to SQLite would create an empty file.
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        raise Refused(
            f"There is no installation in {settings.DATA_DIR}. "
            "Run `turnout init` to make one, or set TURNOUT_DATA_DIR to where yours is."
        )
    if has_pending_migrations():
        raise Refused("The database is not set up for this version of Turnout. Run `turnout init` first.")
