"""One-time links: the first owner's, invitations and password resets. Each ends in choosing a password."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone

from accounts import credentials, passwords
from accounts.audit import Actor, record
from accounts.models import Member, Role, SignInLink
from accounts.validation import clean_email
from core.errors import NotFound

INVITATION_LASTS = timedelta(days=7)
RESET_LASTS = timedelta(days=1)
SPENT = "This link has been used, has expired or was replaced by a newer one."


@dataclass(frozen=True)
class IssuedLink:
    member: Member | None
    path: str
    expires_at: datetime

    def url(self, request: HttpRequest) -> str:
        return (settings.PUBLIC_URL or f"{request.scheme}://{request.get_host()}") + self.path


def issue(member: Member | None, lasts: timedelta, issued_by: int | None = None) -> IssuedLink:
    secret = credentials.generate()
    now = timezone.now()
    SignInLink.objects.filter(expires_at__lt=now).delete()
    SignInLink.objects.create(
        digest=credentials.digest(secret), member=member, issued_by_id=issued_by, expires_at=now + lasts
    )
    return IssuedLink(member, f"/welcome/{secret}", now + lasts)


def needs_first_owner() -> bool:
    return not Member.objects.current().filter(role=Role.OWNER, last_login__isnull=False).exists()


@transaction.atomic
def first_owner_link() -> str | None:
    """A path that replaces any earlier one, or None once an owner has signed in."""
    SignInLink.objects.filter(member=None).delete()
    return issue(None, RESET_LASTS).path if needs_first_owner() else None


def find(secret: str) -> SignInLink:
    """Looking a link up does not use it, since chat and mail programs open links to preview them."""
    live = SignInLink.objects.filter(expires_at__gt=timezone.now()).select_related("member")
    link = live.filter(digest=credentials.digest(secret)).first()
    if link is None or not (link.member.is_active if link.member else needs_first_owner()):
        raise NotFound(SPENT)
    return link


@transaction.atomic
def redeem(secret: str, password: str, email: str = "") -> Member:
    """Uses the link up and sets the password. `email` is for the first owner's link, which names nobody."""
    link = find(secret)
    # Of two requests at once, only one deletes the row.
    if not SignInLink.objects.filter(pk=link.pk).delete()[0]:
        raise NotFound(SPENT)
    member = link.member
    if member is None:
        member, _ = Member.objects.update_or_create(
            email=clean_email(email), defaults={"role": Role.OWNER, "is_active": True}
        )
    passwords.store(member, password)
    action = "member.reset-password" if member.last_login else "member.join"
    record(Actor.of(member), action, member.email, role=member.role)
    return member
