from typing import Any

from accounts import keys
from accounts.audit import Actor
from config.commands import TurnoutCommand
from core.errors import NotFound


class Command(TurnoutCommand):
    help = "Adds, lists and revokes the keys that clients send to the model endpoints."

    def add_arguments(self, parser: Any) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="create a key and print it")
        add.add_argument("name")
        add.add_argument("--local-only", action="store_true", help="keep its requests on local models")
        add.add_argument("--requests-per-minute", type=int, metavar="N")
        add.add_argument("--tokens-per-minute", type=int, metavar="N")
        verbs.add_parser("revoke", help="revoke a key").add_argument("name")
        verbs.add_parser("list", help="list the keys in use")

    def handle(self, *, verb: str, name: str = "", **options: Any) -> None:
        actor = Actor.command_line()
        match verb:
            case "add":
                _, secret = keys.create_key(
                    actor, name, **{setting: options[setting] for setting in keys.SETTINGS}
                )
                self.stdout.write(secret)
            case "revoke":
                key = keys.live_keys().filter(name=name).first()
                if key is None:
                    raise NotFound(f"No key named “{name}” is in use.")
                keys.revoke_key(actor, key.pk)
            case "list":
                for key in keys.live_keys().order_by("name"):
                    self.stdout.write(
                        f"{key.name}\t{key.prefix}…" + ("\tlocal-only" if key.local_only else "")
                    )
