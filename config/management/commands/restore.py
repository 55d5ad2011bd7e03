import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from accounts.audit import Actor
from config.backup.restoring import restore
from config.commands import TurnoutCommand
from config.installation import place
from core.errors import Refused


class Command(TurnoutCommand):
    help = "Restore a backup into a new installation, on either database and from any earlier release."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="what `turnout backup` wrote, or - for standard input")

    def handle(self, *args: Any, file: str, **options: Any) -> None:
        try:
            source = sys.stdin.buffer if file == "-" else Path(file).open("rb")  # noqa: SIM115
        except OSError as error:
            raise Refused(f"{file} cannot be read: {error.strerror}.") from None
        with source:
            done = restore(Actor.command_line(), source)
        self.stdout.write(f"Restored {done.rows:,} rows, as of {done.made_at[:19]} UTC, into {place()}.")
        if done.replaced_nuls:
            self.stdout.write(
                f"PostgreSQL cannot store U+0000, so it became U+FFFD in {done.replaced_nuls:,} values."
            )
