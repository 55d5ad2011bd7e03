"""Signing in through an OpenID Connect provider. It proves who someone is; only an owner makes them a member."""

import logging
from collections.abc import Mapping
from typing import Any

from allauth.account.utils import perform_login
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest

from accounts.audit import Actor, record
from accounts.models import Member
from core.errors import Refused

logger = logging.getLogger(__name__)

FAILED = "Single sign-on did not complete. Try again; if it keeps failing, the server's log says why."


@transaction.atomic
def member_for(issuer: str, claims: Mapping[str, Any]) -> Member:
    """An address counts once, to find the invited member. From then on they are known by the provider's id."""
    identity = {"sso_issuer": issuer, "sso_subject": str(claims["sub"])}
    if known := Member.objects.current().filter(**identity).first():
        return known
    email = str(claims.get("email") or "")
    # Some providers send the word. Lowering the case of other scripts could turn one address into another.
    if claims.get("email_verified") not in (True, "true") or not (email.isascii() and email.isprintable()):
        raise Refused("Your provider has not verified your email address, so it cannot sign you in here.")
    member = Member.objects.current().select_for_update().filter(email=email.lower()).first()
    if member is None:
        raise Refused(f"{email} is not a member. Ask an owner to invite you.")
    if member.sso_issuer == issuer and member.sso_subject != identity["sso_subject"]:
        raise Refused(f"{email} belongs to another account at your provider. Ask an owner for a new link.")
    member.sso_issuer, member.sso_subject = identity.values()
    member.save(update_fields=list(identity))
    # Their invitation would otherwise still let its holder choose a password.
    member.links.all().delete()
    record(Actor.of(member), "member.link-sso", member.email, issuer=issuer, role=member.role)
    return member


class Adapter(DefaultSocialAccountAdapter):
    """allauth speaks the protocol. Its own sign-up and account linking are never reached."""

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        token, profile = (sociallogin.account.extra_data.get(part) or {} for part in ("id_token", "userinfo"))
        if not token.get("sub") or profile.get("sub") != token["sub"]:
            logger.warning("Single sign-on failed: the ID token is missing, or is not that of the profile")
            raise Refused(FAILED)
        # An address and the word that it is verified must come from the same place.
        member = member_for(settings.OIDC_ISSUER, profile if "email_verified" in profile else token)
        raise ImmediateHttpResponse(
            perform_login(request, member, redirect_url=sociallogin.state.get("next"))
        )

    def on_authentication_error(
        self, request: HttpRequest, provider: Any, exception: Exception | None = None, **_: Any
    ) -> None:
        cause = exception or request.GET.get("error") or "this browser did not start it, or took too long"
        logger.warning("Single sign-on failed: %.200r", str(cause))
        raise Refused(FAILED)
