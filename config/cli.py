"""The `turnout` command."""

import os
import sys
from difflib import get_close_matches
from importlib import metadata

from config import demo
from config.supervisor import end_with_supervisor

USAGE = """\
Turnout sends each prompt to the cheapest model that can do the job.

  turnout serve [--host H] [--port P]     Run the gateway, the portal and the background work
  turnout demo [--port P]                 Look round a throwaway installation, full of synthetic data
  turnout init                            Make or upgrade the installation, and start nothing
  turnout member add EMAIL --role ROLE    Print a one-time sign-in link (owner, admin or read-only)
  turnout member token EMAIL              Print a new admin API token
  turnout key add NAME                    Print a new gateway key
  turnout config export                   Print the configuration as JSON
  turnout config apply FILE               Check a configuration and put it in force
  turnout evaluate [FILE] [--calibrate]   Route labelled prompts and report the accuracy
  turnout agent add NAME                  Add an application to review and grade
  turnout import KIND AGENT FILE          Import its conversations, reviews or outcomes
  turnout export KIND AGENT               Print them again
  turnout backup FILE                     Write the whole installation to a file
  turnout restore FILE                    Restore it into a new installation

  turnout web | worker | beat             Run one part of `serve` alone
  turnout help COMMAND                    Show a command's options
  turnout --version

The installation lives in TURNOUT_DATA_DIR (default: ~/.turnout)."""


def main() -> None:
    end_with_supervisor()
    arguments = sys.argv[1:]
    if arguments in ([], ["help"], ["--help"], ["-h"]):
        print(USAGE)
    elif arguments in (["--version"], ["version"]):
        print(f"turnout {_version()}")
    elif arguments[0] == "demo":
        with demo.set_apart():
            _run(arguments)
    else:
        _run(arguments)


def _version() -> str:
    try:
        return metadata.version("turnout")
    except metadata.PackageNotFoundError:
        return "(a checkout that is not installed)"


def _run(arguments: list[str]) -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line, get_commands

    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    if not os.environ.get("TURNOUT_DATABASE_URL"):
        # REST framework imports the PostgreSQL driver whenever it can, which takes 9 MB in each process.
        sys.modules.setdefault("psycopg", None)  # type: ignore[arg-type]
    try:
        django.setup()
    except OSError as error:
        sys.exit(f"Turnout cannot use {error.filename}: {error.strerror}. Check TURNOUT_DATA_DIR.")
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    commands = get_commands()
    if arguments[0] != "help" and arguments[0] not in commands:
        ours = [name for name, app in commands.items() if app == "config"]
        guess = "".join(f" Did you mean {name}?" for name in get_close_matches(arguments[0], ours, n=1))
        sys.exit(f"There is no command {arguments[0]!r}.{guess} `turnout help` lists them.")
    execute_from_command_line(["turnout", *arguments])
