import sys
from argparse import ArgumentParser
from typing import Any

from accounts.audit import Actor
from config.commands import TurnoutCommand
from graders.agents import find_agent
from graders.exporting import EXPORTS, export


class Command(TurnoutCommand):
    help = "Print an agent's conversations with their outcomes and reviews (JSON Lines), or only those (CSV)."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("kind", choices=list(EXPORTS))
        parser.add_argument("agent", help="the agent's name")

    def handle(self, *args: Any, kind: str, agent: str, **options: Any) -> None:
        sys.stdout.buffer.writelines(export(Actor.command_line(), find_agent(agent), kind).chunks)
