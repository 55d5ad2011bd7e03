"""Admin API tokens. Each belongs to a member, and can do what that member can."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts import credentials
from accounts.audit import Actor, record
from accounts.models import ApiToken, Member
from accounts.validation import check_fields
from core.errors import NotFound

# Noting every use would turn each read into a write.
LAST_USE_PRECISION = timedelta(minutes=1)


def live_tokens() -> QuerySet[ApiToken]:
    return ApiToken.objects.filter(revoked_at=None, member__is_active=True).select_related("member")


def visible_to(member: Member) -> QuerySet[ApiToken]:
    """Owners see and may revoke everyone's tokens, others their own."""
    tokens = live_tokens().order_by("-id")
    return tokens if member.is_owner else tokens.filter(member=member)


@transaction.atomic
def create_token(actor: Actor, member: Member, name: str) -> tuple[ApiToken, str]:
    secret = credentials.generate("turnout-api-")
    token = ApiToken(member=member, name=name.strip(), **credentials.stored_form(secret))
    check_fields(token, "name")
    token.save()
    record(actor, "token.create", token.name, member=member.email)
    return token, secret


@transaction.atomic
def revoke_token(actor: Actor, asker: Member, token_id: int) -> ApiToken:
    token = visible_to(asker).filter(pk=token_id).first()
    if token is None:
        raise NotFound("There is no such token, or it has been revoked.")
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    record(actor, "token.revoke", token.name, member=token.member.email)
    return token


def authenticate(secret: str) -> ApiToken | None:
    token = live_tokens().filter(digest=credentials.digest(secret)).first()
    now = timezone.now()
    if token and (token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION):
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token
