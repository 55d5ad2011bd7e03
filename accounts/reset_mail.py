"""Password reset by email, for installations that have a mail server."""

from datetime import timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction

from accounts import links
from accounts.audit import Actor, record
from accounts.models import Member
from accounts.validation import clean_email
from core import jobs

JOB = "password-reset-mail"
ANONYMOUS = Actor.system("sign-in page")


def is_available() -> bool:
    # A link built from the request's Host header could be made to point anywhere.
    return bool(settings.EMAIL_HOST and settings.PUBLIC_URL)


def request_reset(email: str) -> None:
    """Does the same for any address, so that neither its answer nor its time tells who is a member."""
    jobs.start(JOB, ANONYMOUS.name, {"email": clean_email(email)})


def send(email: str) -> None:
    member = Member.objects.current().filter(email=email).first()
    if member is None:
        return
    with transaction.atomic():
        link = links.issue(member, timedelta(hours=1))
        record(ANONYMOUS, "member.mail-link", member.email)
    send_mail(
        "Reset your Turnout password",
        f"Choose a new password here. The link works once, within an hour.\n\n{settings.PUBLIC_URL}{link.path}\n\n"
        "If you did not ask for this, ignore it: your password stays as it is.\n",
        None,
        [member.email],
    )
