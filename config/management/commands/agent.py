from argparse import ArgumentParser
from typing import Any

from accounts.audit import Actor
from config.commands import TurnoutCommand
from graders.agents import create_agent


class Command(TurnoutCommand):
    help = "Add an application whose conversations are reviewed and graded."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(dest="action", required=True).add_parser("add", help="add an agent")
        add.add_argument("name")
        for result in ("good", "bad"):
            meaning = f"declare an outcome where yes is {result}; may be repeated"
            add.add_argument(f"--{result}", action="append", default=[], metavar="KEY", help=meaning)
        add.add_argument(
            "--held-out-share", type=float, default=0.5, metavar="SHARE", help="from 0 to 1 (0.5)"
        )
        add.add_argument(
            "--split-key", default="", metavar="KEY", help="keep equal values of it in one split"
        )

    def handle(self, *args: Any, name: str, good: list[str], bad: list[str], **options: Any) -> None:
        create_agent(
            Actor.command_line(),
            name,
            outcomes=[{"key": key, "good": True} for key in good]
            + [{"key": key, "good": False} for key in bad],
            held_out_share=options["held_out_share"],
            split_key=options["split_key"],
        )
        self.stdout.write(f"Added the agent {name}.")
