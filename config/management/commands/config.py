import json
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from accounts.audit import Actor
from config.commands import TurnoutCommand
from core.errors import Refused
from core.uploads import parse_json
from routing.configuration import versions


class Command(TurnoutCommand):
    help = "Print the configuration as JSON, or replace it. A running server follows within a second."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("export", help="print the current configuration, with keys masked")
        apply = actions.add_parser("apply", help="check a file and store it as the next version")
        apply.add_argument("file", help="a whole configuration in JSON, or - for standard input")
        apply.add_argument("--note", default="", help="the reason, for the history")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "export":
            self.stdout.write(json.dumps(versions.export(), indent=2, ensure_ascii=False))
            return
        document = _read(options["file"])
        version = versions.apply(Actor.command_line(), document, source="command", note=options["note"])
        self.stdout.write(f"Version {version.number} of the configuration is in force.")


def _read(file: str) -> object:
    try:
        return parse_json(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes())
    except OSError as error:
        raise Refused(f"{file} cannot be read: {error.strerror}.") from None
