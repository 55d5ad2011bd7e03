import os
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from config import preflight
from config.backup.writing import write_backup
from config.commands import TurnoutCommand
from core.errors import Refused


class Command(TurnoutCommand):
    help = "Write the whole installation, with its secrets, to one file. Turnout may be running."
    # A backup is wanted most before an upgrade, when the database is older than the code.
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="a new file, such as turnout.jsonl.gz, or - for standard output")

    def handle(self, *args: Any, file: str, **options: Any) -> None:
        preflight.require_installation()
        preflight.require_secret_key()
        try:
            if file == "-":
                write_backup(sys.stdout.buffer)
            else:
                rows = _write_whole(Path(file))
                self.stdout.write(f"Wrote {rows:,} rows to {file}. It holds your secrets: keep it safe.")
        except OSError as error:
            raise Refused(f"{file} cannot be written: {error.strerror}.") from None


def _write_whole(path: Path) -> int:
    """Only its owner can read the file, and it gets its name once it is complete."""
    if path.exists():
        raise Refused(f"{path} exists already. Give the backup a new name.")
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as target:
            rows = write_backup(target)
            target.flush()
            os.fsync(handle)
        Path(draft).rename(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    return rows
