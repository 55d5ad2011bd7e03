from django.core.exceptions import ValidationError
from django.db.models import Model

from accounts.models import Member
from core.errors import Invalid


def check_fields(row: Model, *names: str) -> None:
    """Raises `Invalid` unless the named fields pass their model's validators and are printable."""
    try:
        row.clean_fields(exclude=[field.name for field in row._meta.fields if field.name not in names])
    except ValidationError as error:
        raise Invalid({name: " ".join(why) for name, why in error.message_dict.items()}) from None
    for name in names:
        if not str(getattr(row, name)).isprintable():
            raise Invalid({name: "Use printable characters only."})


def clean_email(email: str) -> str:
    """Addresses are stored and compared in lower case."""
    member = Member(email=email.strip().lower())
    check_fields(member, "email")
    return member.email
