from typing import Any

from django.conf import settings

from accounts import members, tokens
from accounts.audit import Actor
from accounts.links import IssuedLink
from accounts.models import Member, Role
from config.commands import TurnoutCommand
from config.installation import last_address


class Command(TurnoutCommand):
    help = "Adds, lists, changes and removes members, and prints their sign-in links and API tokens."

    def add_arguments(self, parser: Any) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="add a member and print a one-time sign-in link")
        link = verbs.add_parser("link", help="print a new sign-in link, which also resets a password")
        token = verbs.add_parser("token", help="print a new admin API token")
        change = verbs.add_parser("change", help="change a member's role")
        remove = verbs.add_parser("remove", help="remove a member")
        verbs.add_parser("list", help="list the members")
        for verb in (add, link, token, change, remove):
            verb.add_argument("email")
        for verb in (add, change):
            verb.add_argument("--role", choices=Role.values, required=True)
            verb.add_argument(
                "--reviewer", action="store_true", help="may read transcripts and write reviews"
            )
        token.add_argument("--name", default="command line", help="shown in the portal and the audit log")

    def handle(self, *, verb: str, email: str = "", **options: Any) -> None:
        actor = Actor.command_line()
        match verb:
            case "add":
                self._print(members.invite(actor, email, options["role"], is_reviewer=options["reviewer"]))
            case "link":
                self._print(members.renew_link(actor, members.by_email(email).pk))
            case "token":
                self.stdout.write(tokens.create_token(actor, members.by_email(email), options["name"])[1])
            case "change":
                member = members.by_email(email)
                members.change_member(actor, member.pk, role=options["role"], is_reviewer=options["reviewer"])
            case "remove":
                members.remove_member(actor, members.by_email(email).pk)
            case "list":
                for member in Member.objects.current().order_by("email"):
                    self.stdout.write(
                        f"{member.email}\t{member.role}" + ("\treviewer" if member.is_reviewer else "")
                    )

    def _print(self, link: IssuedLink) -> None:
        self.stdout.write((settings.PUBLIC_URL or last_address()) + link.path)
