import shutil
import sys
import tempfile
from argparse import ArgumentParser
from typing import IO, Any

from django.conf import settings

from accounts.audit import Actor
from config.commands import TurnoutCommand
from core.errors import Refused
from graders.agents import find_agent
from graders.importing.fields import KINDS, options_for
from graders.importing.running import RefusedRow, import_file


class Command(TurnoutCommand):
    help = "Import an agent's conversations, reviews or outcomes. Running it again changes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        kinds = parser.add_subparsers(dest="kind", required=True)
        for kind in KINDS:
            one = kinds.add_parser(
                kind, help=f"import {kind}", epilog="A field is a dotted path: info.task.id"
            )
            one.add_argument("agent", help="the agent's name")
            one.add_argument(
                "file", help="a JSON array, JSON Lines or CSV of any size, or - for standard input"
            )
            for option in options_for(kind):
                one.add_argument(f"--{option.name.replace('_', '-')}", metavar="TEXT", help=option.help)

    def handle(self, *args: Any, kind: str, agent: str, file: str, **options: Any) -> None:
        found = find_agent(agent)
        with _open(file) as source:
            report = import_file(Actor.command_line(), found, kind, source, options, self._show)
        counts = {name: getattr(report, name) for name in ("created", "extended", "updated", "unchanged")}
        counts["refused"] = report.refused_count
        self.stdout.write(", ".join(f"{count:,} {name}" for name, count in counts.items()) + ".")
        for note in report.notes:
            self.stdout.write(note)
        if report.refused_count:
            raise Refused("Correct the refused rows and import the file again.")

    def _show(self, refused: list[RefusedRow]) -> None:
        for row in refused:
            self.stderr.write(f"line {row.line}{f' ({row.id})' if row.id else ''}: {row.cause}")


def _open(name: str) -> IO[bytes]:
    try:
        source = sys.stdin.buffer if name == "-" else open(name, "rb")  # noqa: PTH123, SIM115
    except OSError as error:
        raise Refused(f"{name} cannot be read: {error.strerror}.") from None
    if source.seekable():
        return source
    copy = tempfile.TemporaryFile(dir=settings.DATA_DIR)  # noqa: SIM115 (the caller closes it)
    with source:
        shutil.copyfileobj(source, copy)
    copy.seek(0)
    return copy
