from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.serializers.json import DjangoJSONEncoder
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone


class Role(models.TextChoices):
    OWNER = "owner", "Owner"
    ADMIN = "admin", "Admin"
    READ_ONLY = "read-only", "Read-only"


class MemberManager(BaseUserManager["Member"]):
    def current(self) -> models.QuerySet["Member"]:
        return self.filter(is_active=True)


class Member(AbstractBaseUser):
    """A removed member keeps an inactive row, so that their reviews and changes keep their author."""

    email = models.EmailField(unique=True)
    role = models.CharField(max_length=10, choices=Role, default=Role.READ_ONLY)
    is_reviewer = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)
    # Who they are to the single sign-on provider, from their first sign-in through it.
    sso_issuer = models.TextField(blank=True, default="")
    sso_subject = models.TextField(blank=True, default="")
    created_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar[MemberManager] = MemberManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"

    @property
    def is_owner(self) -> bool:
        return self.role == Role.OWNER

    @property
    def can_manage(self) -> bool:
        return self.role in (Role.OWNER, Role.ADMIN)

    @property
    def can_review(self) -> bool:
        return self.can_manage or self.is_reviewer

    @property
    def reviews_blind(self) -> bool:
        return self.is_reviewer and not self.can_manage


class SignInLink(models.Model):
    """Lets its holder choose a password, once. Without a member, it makes the first owner."""

    digest = models.CharField(max_length=64, unique=True)
    member = models.ForeignKey(Member, models.CASCADE, null=True, related_name="links")
    # Whoever issued a link has seen it, so it ends when they stop being an owner.
    issued_by = models.ForeignKey(Member, models.CASCADE, null=True, related_name="issued_links")
    expires_at = models.DateTimeField()


class Credential(models.Model):
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    prefix = models.CharField(max_length=20)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class ApiToken(Credential):
    """Calls the admin API with whatever role its member has at the time."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    last_used_at = models.DateTimeField(null=True, blank=True)


class GatewayKey(Credential):
    local_only = models.BooleanField(default=False)
    requests_per_minute = models.PositiveBigIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1)]
    )
    tokens_per_minute = models.PositiveBigIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1)]
    )
    created_by = models.CharField(max_length=300, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(revoked_at=None), name="one_live_key_per_name"
            )
        ]


class AuditEntry(models.Model):
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=300)
    # The name of the API token that the actor used, if any.
    token = models.CharField(max_length=100, blank=True)
    action = models.CharField(max_length=100)
    target = models.TextField(blank=True)
    detail = models.JSONField(default=dict, encoder=DjangoJSONEncoder)

    class Meta:
        indexes = [models.Index(fields=["action", "-id"]), models.Index(fields=["actor", "-id"])]
