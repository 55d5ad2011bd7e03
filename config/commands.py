"""The base of Turnout's management commands."""

import sys
from argparse import SUPPRESS
from typing import Any

from django.core.management.base import BaseCommand
from django.db import OperationalError

from config import preflight
from core.errors import Invalid, Refused


class TurnoutCommand(BaseCommand):
    """Write `handle` as usual. A `Refused` that leaves it becomes a plain message and exit status 1."""

    needs_database = True
    is_service = False
    requires_system_checks: Any = []

    def add_base_argument(self, parser: Any, *args: Any, **kwargs: Any) -> None:
        """Django's own options still work, but stay out of `--help`."""
        parser.add_argument(*args, **{**kwargs, "help": SUPPRESS})

    def execute(self, *args: Any, **options: Any) -> Any:
        if self.is_service:
            preflight.require_services()
        if self.needs_database:
            preflight.require_database()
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
