from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from accounts.audit import Actor, record
from accounts.models import Member
from core.errors import Invalid


def store(member: Member, password: str) -> None:
    """Sessions are tied to the password's hash, so this ends them. It ends the member's unused links too."""
    try:
        validate_password(password, member)
    except ValidationError as error:
        raise Invalid({"password": " ".join(error.messages)}) from None
    member.set_password(password)
    member.save(update_fields=["password"])
    member.links.all().delete()


def change_password(actor: Actor, member: Member, current_password: str, password: str) -> None:
    if not member.check_password(current_password):
        raise Invalid({"current_password": "This is not your current password."})
    with transaction.atomic():
        store(member, password)
        record(actor, "member.change-password", member.email)
