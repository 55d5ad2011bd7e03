"""Inviting, changing and removing members."""

from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from accounts import links
from accounts.audit import Actor, record
from accounts.models import Member, Role
from accounts.validation import check_fields, clean_email
from core.errors import Conflict, Invalid, NotFound


def by_email(email: str) -> Member:
    member = Member.objects.current().filter(email=clean_email(email)).first()
    if member is None:
        raise NotFound(f"{email} is not a member.")
    return member


@transaction.atomic
def invite(actor: Actor, email: str, role: str, *, is_reviewer: bool = False) -> links.IssuedLink:
    member, _ = Member.objects.select_for_update().get_or_create(
        email=clean_email(email), defaults={"is_active": False}
    )
    if member.is_active:
        raise Invalid({"email": f"{member.email} is already a member."})
    member.role, member.is_reviewer, member.is_active, member.last_login = role, is_reviewer, True, None
    check_fields(member, "role")
    member.set_unusable_password()
    member.save()
    record(actor, "member.invite", member.email, role=role, is_reviewer=is_reviewer)
    return links.issue(member, links.INVITATION_LASTS, actor.member_id)


@transaction.atomic
def renew_link(actor: Actor, member_id: int) -> links.IssuedLink:
    """A new invitation or password reset link, in place of any earlier one."""
    member = _locked(member_id)
    member.links.all().delete()
    _forget_single_sign_on(member)
    record(actor, "member.issue-link", member.email)
    return links.issue(
        member, links.RESET_LASTS if member.last_login else links.INVITATION_LASTS, actor.member_id
    )


@transaction.atomic
def change_member(actor: Actor, member_id: int, **settings: Any) -> Member:
    """Takes `role`, `is_reviewer` or both."""
    member = _locked(member_id)
    changed = {name: value for name, value in settings.items() if value != getattr(member, name)}
    if "role" in changed and member.is_owner:
        _step_down(member)
    if changed:
        for name, value in changed.items():
            setattr(member, name, value)
        check_fields(member, "role")
        member.save(update_fields=["role", "is_reviewer"])
        record(actor, "member.change", member.email, **changed)
    return member


@transaction.atomic
def remove_member(actor: Actor, member_id: int) -> Member:
    """Nothing they held works again, even if they are invited back. Gateway keys are the team's, and stay."""
    member = _locked(member_id)
    if member.is_owner:
        _step_down(member)
    member.is_active = False
    member.set_unusable_password()
    member.save(update_fields=["is_active", "password"])
    member.links.all().delete()
    _forget_single_sign_on(member)
    member.tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
    record(actor, "member.remove", member.email)
    return member


def _forget_single_sign_on(member: Member) -> None:
    member.sso_issuer = member.sso_subject = ""
    member.save(update_fields=["sso_issuer", "sso_subject"])


def _locked(member_id: int) -> Member:
    # With all owners locked too, two of them cannot each remove the other.
    rows = Member.objects.current().filter(Q(pk=member_id) | Q(role=Role.OWNER)).order_by("pk")
    member = {row.pk: row for row in rows.select_for_update()}.get(member_id)
    if member is None:
        raise NotFound("There is no such member.")
    return member


def _step_down(owner: Member) -> None:
    others = Member.objects.current().filter(role=Role.OWNER).exclude(pk=owner.pk)
    if not others.exists():
        raise Conflict(f"{owner.email} is the last owner. Make someone else an owner first.")
    # Their invitations end with their role, so someone they invited could never get in.
    if not others.exclude(last_login=None, password__startswith="!", links__issued_by=owner).exists():
        raise Conflict(f"{owner.email} is the last owner until another one accepts their invitation.")
    owner.issued_links.all().delete()
